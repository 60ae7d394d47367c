// Awkward values, and datasets of them.
import { preciseDate } from "@hibana/records";
import Big from "big.js";
import BigNumber from "bignumber.js";
import dayjs from "dayjs";
import Decimal from "decimal.js";
import * as fc from "fast-check";
import { DateTime } from "luxon";
import { Color, Money, Point } from "./values.ts";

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

const decimals = ["0", "-0", "1", "1.00", "9.5", "-20", "1e2", "0.1", "0.1000000000000000000000001"];
const times = [0, 1, -1e12, 1_710_054_000_000];
const zones = ["utc", "America/New_York", "UTC+5:30"];
const Rough = Decimal.clone({ precision: 3 });
const made = (inputs, make) => fc.constantFrom(...inputs).map(make);

const specialLeaf = fc.oneof(
  ...[Decimal, Rough, Big, BigNumber].map((Type) => made(decimals, (digits) => new Type(digits))),
  made(times, (time) => dayjs(time)),
  fc.tuple(made(times, Number), made(zones, String)).map(([time, zone]) => DateTime.fromMillis(time, { zone })),
  made(times, (time) => Temporal.Instant.fromEpochMilliseconds(time)),
  made([0, 1, 999_999], (nanos) => preciseDate(1, nanos)),
  made(["https://a.test/b/../c", "https://a.test/c", "file:///é"], (href) => new URL(href)),
  made([0n, 5n, -(2n ** 70n)], (cents) => new Money(cents)),
  fc.constantFrom(Color.Red, Color.Blue, Color.None),
  leaf.map((item) => Object.assign(new Array(4), { 1: item })),
  leaf.map((item) => Object.assign([1, 2], { unit: item })),
  leaf.map((item) => Object.assign(new Map([[1, 2]]), { unit: item })),
  leaf.map((item) => Object.defineProperty({ a: 1 }, "hidden", { value: item })),
  leaf.map((item) => ({ [Symbol.for("id")]: item })),
);

const valuesOver = (leaf) =>
  fc.letrec((tie) => ({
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
  })).value;

/** A value that is equal as a key, but made differently. */
function twin(item) {
  if (Array.isArray(item)) return item.map(twin);
  if (Number.isInteger(item)) return BigInt(item);
  if (
    item === null ||
    item === Color.None ||
    typeof item !== "object" ||
    Object.getPrototypeOf(item) !== Object.prototype
  )
    return item;
  return Object.fromEntries(Object.entries(item).reverse());
}

const RUNS = {
  integers: (i) => [i % 700, i],
  bigints: (i) => [BigInt(i % 700), i / 2],
  words: (i) => [`w${i % 500}`, `語${i}`],
  objects: (i) => [[i % 40, `k${i % 30}`], i % 997 === 0 ? { id: null } : { id: i, tags: ["x"] }],
};

const SPECIAL_RUNS = {
  money: (i) => [new Decimal(i % 90).div(4), new Money(BigInt(i))],
  days: (i) => [dayjs((i % 50) * 864e5), new Big(i)],
  colors: (i) => [i % 3 ? Color.Red : Color.Blue, { at: preciseDate(i % 7, i % 5), color: Color.None }],
};

/** Describes some pairs, briefly enough to be read when a property fails. */
function datasetsOf(value, runs) {
  // Long runs of one shape fill whole batches, and the next run changes the shape part-way through a partition.
  const run = fc.record({ shape: fc.constantFrom(...Object.keys(runs)), length: fc.integer({ min: 1025, max: 1300 }) });
  const few = fc.array(fc.tuple(value, value, fc.boolean()), { maxLength: 10 });
  return fc.record({
    parts: fc.array(fc.oneof({ arbitrary: few, weight: 6 }, run), { maxLength: 3 }),
    numPartitions: fc.integer({ min: 1, max: 5 }),
  });
}

export const plainDatasets = datasetsOf(valuesOver(leaf), RUNS);
export const specialDatasets = datasetsOf(
  valuesOver(fc.oneof(leaf, { arbitrary: specialLeaf, weight: 4 })),
  SPECIAL_RUNS,
);

export function recordsIn({ parts }) {
  return parts.flatMap((part) =>
    Array.isArray(part)
      ? part.flatMap(([key, item, hasTwin]) => [[key, item], ...(hasTwin ? [[twin(key), item]] : [])])
      : Array.from({ length: part.length }, (_, index) => (RUNS[part.shape] ?? SPECIAL_RUNS[part.shape])(index)),
  );
}
