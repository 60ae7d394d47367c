import { nanosOf, scalarOf } from "@hibana/records";
import { PermanentError } from "./failures.ts";

const { rawJSON } = JSON as unknown as { rawJSON(text: string): unknown };

/** ISO 8601, with 6 or 9 digits of a second if the date has that many. */
function dateText(date: Date): string {
  const text = Number.isNaN(date.getTime()) ? String(date) : date.toISOString();
  const nanos = nanosOf(date);
  return nanos === 0 ? text : `${text.slice(0, -1)}${String(nanos).padStart(6, "0").replace(/000$/, "")}Z`;
}

/** Whether `JSON.stringify` alone would keep all of the value. */
function isPlain(value: unknown, depth: number): boolean {
  if (typeof value === "string" || typeof value === "boolean" || value === null || value === undefined) return true;
  if (typeof value === "number") return Math.abs(value) <= Number.MAX_SAFE_INTEGER;
  if (typeof value !== "object" || depth > 32) return false;
  if (Array.isArray(value)) return value.every((item) => isPlain(item, depth + 1));
  if (Object.getPrototypeOf(value) !== Object.prototype) return value instanceof Date && nanosOf(value) === 0;
  for (const name in value) if (!isPlain(value[name as keyof object], depth + 1)) return false;
  return true;
}

function replace(this: Record<string, unknown>, key: string, value: unknown): unknown {
  if (typeof value === "bigint") return rawJSON(String(value));
  if (typeof value === "number" && !Number.isFinite(value)) return String(value);
  // With an exponent, a large number is not read back as a bigint.
  if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER) return rawJSON(value.toExponential());
  if (typeof value === "function" || typeof value === "symbol" || value instanceof Promise) {
    throw new PermanentError(
      `${key ? `The field "${key}"` : "A record"} is a ${value.constructor.name}, which JSON cannot hold.`,
    );
  }
  if (value instanceof Map)
    return value.keys().every((name) => typeof name === "string") ? Object.fromEntries(value) : [...value];
  const original = this[key];
  if (original instanceof Date && nanosOf(original) > 0) return dateText(original);
  return original instanceof Set || ArrayBuffer.isView(original) ? [...(original as Iterable<unknown>)] : value;
}

/** Like `JSON.stringify`, but bigints, maps, sets, typed arrays and `NaN` keep their content. */
export function toJson(value: unknown): string {
  return (isPlain(value, 0) ? JSON.stringify(value) : JSON.stringify(value, replace)) ?? "null";
}

/** One value as text: a string as it is, a date in ISO 8601, and an object with no `toString` of its own as JSON. */
export function toText(value: unknown): string {
  if (typeof value !== "object" || value === null) return String(value);
  if (value instanceof Date) return dateText(value);
  // A dayjs value's own text has no milliseconds.
  if ("isSame" in value && scalarOf(value) !== value) return dateText(scalarOf(value) as Date);
  const describesItself = typeof value.toString === "function" && value.toString !== Object.prototype.toString;
  return describesItself && !(Symbol.iterator in value) && !(value instanceof Promise) ? String(value) : toJson(value);
}
