// A model of values' equality and order that shares no code with the engine.
import { nanosOf } from "@hibana/records";
import { registerType } from "hibana";

export class Point {
  constructor(x, y) {
    this.x = x;
    this.y = y;
  }
}

export class Color {
  static Red = new Color("red");
  static Blue = new Color("blue");
  static None = { name: "none" };
  constructor(name) {
    this.name = name;
  }
}

export class Money {
  #cents;
  constructor(cents) {
    this.#cents = cents;
  }
  get cents() {
    return this.#cents;
  }
}
registerType(Money, {
  encode: (money) => money.cents,
  decode: (cents) => new Money(cents),
  order: (money) => money.cents,
});

const text = JSON.stringify;

/** For a value of a special type: its text as a key, what else it has, and a plain value in the same order. */
function special(value) {
  const constant = ["Red", "Blue", "None"].find((name) => value === Color[name]);
  if (constant) return [`Color.${constant}`, ""];
  if (value instanceof Money) return [`Money(${value.cents})`, "", value.cents];
  if (value instanceof URL) return [`URL(${value})`, "", value.href];
  if (value.toExponential) {
    const library = value.toStringTag ?? (value._isBigNumber ? "BigNumber" : "Big");
    const digits = value.toExponential();
    return [`${library}(${digits})`, `${value.s} ${value.div(3)}`, Number(digits) + (digits.length > 20 ? 1e-9 : 0)];
  }
  if (value.isSame) return [`dayjs(${+value})`, value.format(), value.toDate()];
  if (value.isLuxonDateTime) return [`luxon(${+value} ${value.zoneName})`, value.toISO(), value.toJSDate()];
  const tag = value[Symbol.toStringTag];
  if (tag === "Temporal.Instant") return [`${value}`, "", new Date(value.epochMilliseconds)];
  return undefined;
}

function describe(value, leaf, isExact) {
  const inner = (item) => describe(item, leaf, isExact);
  if (typeof value !== "object" || value === null) return leaf(value);
  const [key, detail] = special(value) ?? [];
  if (key) return isExact ? key + detail : key;
  const isList = Array.isArray(value) || ArrayBuffer.isView(value);
  const fields = Reflect.ownKeys(value)
    .filter((name) => !(isList && /^(\d+|length)$/.test(String(name))))
    .map((name) => `${text(String(name))}${{}.propertyIsEnumerable.call(value, name) ? ":" : "~"}${inner(value[name])}`)
    .sort();
  if (Array.isArray(value)) return `[${value.map(inner)}${value.length}${fields}]`;
  if (value instanceof Date) return `Date(${value.getTime()} ${nanosOf(value)}${fields})`;
  if (ArrayBuffer.isView(value)) return `${value.constructor.name}(${Array.from(value, inner)}${fields})`;
  if (value instanceof Map) return `Map(${[...value].map(inner).sort()}${fields})`;
  if (value instanceof Set) return `Set(${[...value].map(inner).sort()}${fields})`;
  return `${value instanceof Point ? "Point" : ""}{${fields}}`;
}

/** The same text for values of the same type and value. */
export function exactly(value) {
  const leafText = (leaf) => {
    if (typeof leaf === "string") return text(leaf);
    return Object.is(leaf, -0) ? "-0" : `${leaf}${typeof leaf === "bigint" ? "n" : ""}`;
  };
  return describe(value, leafText, true);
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
  if (Array.isArray(value)) return Array.from(value, orderable);
  return KINDS.includes(kindOf(standIn(value))) ? value : asKey(value);
}

/** The plain value whose place in the order it takes. */
export function standIn(value) {
  if (Array.isArray(value)) return value.map(standIn);
  return (typeof value === "object" && value !== null ? special(value)?.[2] : undefined) ?? value;
}

export function compare(first, second) {
  const [a, b] = [standIn(first), standIn(second)];
  if (kindOf(a) !== kindOf(b)) return KINDS.indexOf(kindOf(a)) - KINDS.indexOf(kindOf(b));
  if (Array.isArray(a)) {
    const orders = a.slice(0, b.length).map((item, index) => compare(item, b[index]));
    return orders.find((order) => order !== 0) ?? a.length - b.length;
  }
  if (Number.isNaN(a) || Number.isNaN(b)) return Number.isNaN(a) - Number.isNaN(b);
  return a < b ? -1 : a > b ? 1 : a instanceof Date ? nanosOf(a) - nanosOf(b) : 0;
}

/** A small number that equal keys share. */
export function digit(value) {
  let hash = 7;
  for (const character of asKey(value)) hash = (hash * 31 + character.codePointAt(0)) % 9973;
  return hash;
}
