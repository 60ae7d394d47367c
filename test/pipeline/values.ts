// Awkward values, and a model of their equality and order that shares no code with the engine.
import * as fc from "fast-check";

export class Point {
  constructor(x, y) {
    this.x = x;
    this.y = y;
  }
}

const text = JSON.stringify;

function describe(value, leaf) {
  const inner = (item) => describe(item, leaf);
  if (typeof value !== "object" || value === null) return leaf(value);
  if (Array.isArray(value)) return `[${value.map(inner)}]`;
  if (value instanceof Date) return `Date(${value.getTime()})`;
  if (ArrayBuffer.isView(value)) return `${value.constructor.name}(${Array.from(value, inner)})`;
  if (value instanceof Map) return `Map(${[...value].map(inner).sort()})`;
  if (value instanceof Set) return `Set(${[...value].map(inner).sort()})`;
  const fields = Object.entries(value).map(([name, field]) => `${text(name)}:${inner(field)}`);
  return `${value instanceof Point ? "Point" : ""}{${fields.sort()}}`;
}

/** The same text for values of the same type and value. */
export function exactly(value) {
  return describe(value, (leaf) => {
    if (typeof leaf === "string") return text(leaf);
    return Object.is(leaf, -0) ? "-0" : `${leaf}${typeof leaf === "bigint" ? "n" : ""}`;
  });
}

/** The same text for values that are equal as keys. */
export function asKey(value) {
  return describe(value, (leaf) => {
    if (typeof leaf === "string") return text(leaf);
    return String(Number.isInteger(leaf) ? BigInt(leaf) : leaf);
  });
}

const KINDS = ["undefined", "null", "boolean", "number", "date", "string", "array"];

function kindOf(value) {
  if (value === null) return "null";
  if (value instanceof Date) return "date";
  if (Array.isArray(value)) return "array";
  return typeof value === "bigint" ? "number" : typeof value;
}

/** The value with whatever has no documented order replaced by text. */
export function orderable(value) {
  if (Array.isArray(value)) return value.map(orderable);
  return KINDS.includes(kindOf(value)) ? value : asKey(value);
}

export function compare(a, b) {
  if (kindOf(a) !== kindOf(b)) return KINDS.indexOf(kindOf(a)) - KINDS.indexOf(kindOf(b));
  if (Array.isArray(a)) {
    const orders = a.slice(0, b.length).map((item, index) => compare(item, b[index]));
    return orders.find((order) => order !== 0) ?? a.length - b.length;
  }
  if (Number.isNaN(a) || Number.isNaN(b)) return Number.isNaN(a) - Number.isNaN(b);
  return a < b ? -1 : a > b ? 1 : 0;
}

/** A small number that equal keys share. */
export function digit(value) {
  let hash = 7;
  for (const character of asKey(value)) hash = (hash * 31 + character.codePointAt(0)) % 9973;
  return hash;
}

const numbers = [0, -0, 1, -1, 0.5, NaN, Infinity, -Infinity, 2 ** 31, 2 ** 53, 1e300, 5e-324];
const bigints = [0n, 1n, -1n, 2n ** 53n, 2n ** 53n + 1n, 2n ** 63n, -(2n ** 70n)];
const strings = ["", "1", "a", "a\0", "__proto__", "constructor", "é", "火花", "🎆", "\ud800", "\udfff", "\uffff"];

const leaf = fc.oneof(
  fc.constantFrom(...numbers),
  fc.constantFrom(...bigints),
  fc.constantFrom(...strings, "long ".repeat(40)),
  fc.constantFrom(undefined, null, true, false),
  fc.constantFrom(0, 1, -1e12).map((time) => new Date(time)),
);

const { value } = fc.letrec((tie) => ({
  value: fc.oneof({ maxDepth: 2 }, { arbitrary: leaf, weight: 2 }, tie("compound")),
  compound: fc.oneof(
    fc.array(tie("value"), { maxLength: 3 }),
    fc
      .array(fc.tuple(fc.constantFrom("a", "b", "__proto__", "名"), tie("value")), { maxLength: 3 })
      .map(Object.fromEntries),
    fc.tuple(leaf, leaf).map(([x, y]) => new Point(x, y)),
    fc.subarray(["a", 1, null]).map((items) => new Set(items)),
    fc.array(fc.tuple(fc.constantFrom("a", 1), leaf), { maxLength: 2 }).map((entries) => new Map(entries)),
    fc.tuple(fc.constantFrom(Uint8Array, Float64Array), fc.subarray([1, 2])).map(([Type, items]) => Type.from(items)),
  ),
}));

/** A value that is equal as a key, but made differently. */
function twin(item) {
  if (Array.isArray(item)) return item.map(twin);
  if (Number.isInteger(item)) return BigInt(item);
  if (item === null || typeof item !== "object" || Object.getPrototypeOf(item) !== Object.prototype) return item;
  return Object.fromEntries(Object.entries(item).reverse());
}

const RUNS = {
  integers: (i) => [i % 700, i],
  bigints: (i) => [BigInt(i % 700), i / 2],
  words: (i) => [`w${i % 500}`, `語${i}`],
  objects: (i) => [[i % 40, `k${i % 30}`], i % 997 === 0 ? { id: null } : { id: i, tags: ["x"] }],
};

/** Long runs of one shape fill whole batches, and the next run changes the shape part-way through a partition. */
const run = fc.record({ shape: fc.constantFrom(...Object.keys(RUNS)), length: fc.integer({ min: 1025, max: 1300 }) });
const few = fc.array(fc.tuple(value, value, fc.boolean()), { maxLength: 10 });

/** Describes some pairs, briefly enough to be read when a property fails. */
export const dataset = fc.record({
  parts: fc.array(fc.oneof({ arbitrary: few, weight: 6 }, run), { maxLength: 3 }),
  numPartitions: fc.integer({ min: 1, max: 5 }),
});

export function recordsIn({ parts }) {
  return parts.flatMap((part) =>
    Array.isArray(part)
      ? part.flatMap(([key, item, hasTwin]) => [[key, item], ...(hasTwin ? [[twin(key), item]] : [])])
      : Array.from({ length: part.length }, (_, index) => RUNS[part.shape](index)),
  );
}
