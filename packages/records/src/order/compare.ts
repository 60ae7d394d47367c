import { preview } from "../batch.ts";
import { MAX_DEPTH, UnsupportedValueError } from "../column/unsupported.ts";
import { nanosOf } from "../precise-date.ts";
import { valueTypeOf } from "../types/registry.ts";
import { compareDigits, LongDecimal } from "./long-decimal.ts";

const Rank = { undefined: 0, null: 1, boolean: 2, number: 3, date: 4, string: 5, array: 6, other: 7 } as const;

function rankOf(value: unknown): number {
  if (value === undefined) return Rank.undefined;
  if (value === null) return Rank.null;
  if (typeof value === "number" || typeof value === "bigint") return Rank.number;
  if (typeof value === "string") return Rank.string;
  if (typeof value === "boolean") return Rank.boolean;
  if (Array.isArray(value) || ArrayBuffer.isView(value)) return Rank.array;
  if (value instanceof Date) return Rank.date;
  return value instanceof LongDecimal ? Rank.number : Rank.other;
}

function refuseKey(value: unknown): never {
  const names = Object.getPrototypeOf(value) === Object.prototype ? Object.keys(value as object).slice(0, 4) : [];
  const example = names.length > 0 ? `, such as [${names.join(", ")}]` : "";
  throw new UnsupportedValueError(
    `The sort key ${preview(value)} has no order. Use an array of its parts, the most significant first${example}, ` +
      "or give its class a numeric valueOf or an order in registerType.",
  );
}

/** What a value with no rank of its own is ordered as. */
function standIn(value: unknown): unknown {
  const order = valueTypeOf(Object.getPrototypeOf(value))?.order;
  const key = order ? order(value) : (value as Partial<object>).valueOf?.();
  return (order ? key !== value : typeof key === "number" || typeof key === "bigint") ? key : refuseKey(value);
}

/** A key in the same order that is quick to compare, and shares no array with this one. Throws if it has no order. */
export function sortKeyOf(value: unknown, depth = 0): unknown {
  const rank = rankOf(value);
  if (depth > MAX_DEPTH) refuseKey(value);
  if (rank === Rank.other) return sortKeyOf(standIn(value), depth + 1);
  return Array.isArray(value) ? value.map((item) => sortKeyOf(item, depth + 1)) : value;
}

function compareNumbers(a: number, b: number): number {
  if (a < b) return -1;
  if (a > b) return 1;
  return Number(Number.isNaN(a)) - Number(Number.isNaN(b));
}

function compareNumeric(a: number | LongDecimal, b: number | LongDecimal): number {
  if (typeof a !== "object" && typeof b !== "object") return compareNumbers(a, b);
  const nearest = (value: number | LongDecimal): number => (typeof value === "object" ? value.nearest : Number(value));
  return compareNumbers(nearest(a), nearest(b)) || compareDigits(a, b);
}

function compareItems(a: ArrayLike<unknown>, b: ArrayLike<unknown>): number {
  const shared = Math.min(a.length, b.length);
  for (let i = 0; i < shared; i++) {
    const order = compareValues(a[i], b[i]);
    if (order !== 0) return order;
  }
  return a.length - b.length;
}

function compareDates(a: Date, b: Date): number {
  return compareNumbers(a.getTime(), b.getTime()) || nanosOf(a) - nanosOf(b);
}

/**
 * The default order: `undefined`, `null`, booleans, numbers and bigints (`NaN` last), dates, strings and arrays. Another
 * object stands where its type's order or its numeric `valueOf` puts it, or is refused.
 */
export function compareValues(a: unknown, b: unknown): number {
  if (typeof a === "string" && typeof b === "string") return a < b ? -1 : a === b ? 0 : 1;
  if (typeof a === "number" && typeof b === "number") return compareNumbers(a, b);
  const rank = rankOf(a);
  const otherRank = rankOf(b);
  if (rank === Rank.other || otherRank === Rank.other) return compareValues(sortKeyOf(a), sortKeyOf(b));
  if (rank !== otherRank || rank <= Rank.null) return rank - otherRank;
  if (rank === Rank.date) return compareDates(a as Date, b as Date);
  if (rank === Rank.array) return compareItems(a as unknown[], b as unknown[]);
  return compareNumeric(a as number, b as number);
}
