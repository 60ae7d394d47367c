import { nanosOf, preciseDate } from "@hibana/records";
import { PermanentError } from "@hibana/task";

// Decimals and timestamps, between their stored integers, text and values, with no digit lost on the way.

export const MILLIS_PER_DAY = 86_400_000;
export const NANOS_PER_DAY = 86_400_000_000_000n;
export const NANOS_PER_TICK = { MILLIS: 1_000_000n, MICROS: 1000n, NANOS: 1n };
export const JULIAN_DAY_OF_EPOCH = 2_440_588;
/** The last time that a `Date` holds. It stands for the infinity of DuckDB and PostgreSQL, which is the largest integer. */
export const LAST_MILLIS = 8.64e15;
/** A number keeps every decimal of up to 15 digits. */
export const SHORT_DECIMAL = 1e15;
/** The powers of ten that a number holds exactly, so that a division by one rounds only once. */
export const MAX_EXACT_SCALE = 22;

const NANOS_PER_400_YEARS = 146_097n * NANOS_PER_DAY;
const ISO_TIME = /^([+-]?\d{4,6}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d)?)(?:\.(\d{1,9}))?(Z|[+-]\d\d(?::?\d\d)?)?)?$/;

export function decimalText(unscaled: bigint, scale: number): string {
  const digits = String(unscaled < 0n ? -unscaled : unscaled).padStart(scale + 1, "0");
  const text = scale === 0 ? digits : `${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
  return unscaled < 0n ? `-${text}` : text;
}

/** Gives `undefined` for text that is no number, or that the precision and scale could not hold exactly. */
export function unscaledDecimal(text: string, precision: number, scale: number): bigint | undefined {
  const [, sign, whole, fraction = "", exponent = "0"] =
    /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d{1,3}))?$/i.exec(text) ?? [];
  if (whole === undefined) return undefined;
  const shift = BigInt(scale - fraction.length + Number(exponent));
  const digits = BigInt(whole + fraction);
  if (shift < 0n && digits % 10n ** -shift !== 0n) return undefined;
  const unscaled = shift < 0n ? digits / 10n ** -shift : digits * 10n ** shift;
  if (unscaled >= 10n ** BigInt(precision)) return undefined;
  return sign === "-" ? -unscaled : unscaled;
}

/** The number that prints as the decimal. Where there is none, the error ends in `remedy`. */
export function decimalNumber(unscaled: bigint, scale: number, column: string, remedy = AS_TEXT): number {
  const digits = String(unscaled);
  const number = Number(`${digits}e-${scale}`);
  if (/^-?\d{1,15}0*$/.test(digits) || unscaledDecimal(String(number), digits.length, scale) === unscaled)
    return number;
  throw new PermanentError(
    `The column "${column}" holds ${decimalText(unscaled, scale)}, which has more digits than a number can hold. ${remedy}`,
  );
}

const AS_TEXT = 'Read it with `decimals: "string"`, which gives exact text.';

function floorDivide(dividend: bigint, divisor: bigint): bigint {
  return dividend / divisor - (dividend % divisor < 0n ? 1n : 0n);
}

/** An invalid `Date` if the time is out of range. */
export function dateOfNanos(nanos: bigint): Date {
  const millis = floorDivide(nanos, NANOS_PER_TICK.MILLIS);
  return preciseDate(Number(millis), Number(nanos - millis * NANOS_PER_TICK.MILLIS));
}

/** ISO 8601 with 3, 6 or 9 digits of a second, even for a year that no `Date` holds. */
export function textOfNanos(nanos: bigint): string {
  const eras = floorDivide(nanos, NANOS_PER_400_YEARS);
  const rest = nanos - eras * NANOS_PER_400_YEARS;
  const text = new Date(Number(rest / NANOS_PER_TICK.MILLIS)).toISOString();
  const year = Number(text.slice(0, 4)) + 400 * Number(eras);
  const sign = year < 0 ? "-" : year > 9999 ? "+" : "";
  const finer = String(rest % NANOS_PER_TICK.MILLIS).padStart(6, "0");
  return `${sign}${String(Math.abs(year)).padStart(sign ? 6 : 4, "0")}${text.slice(4, -1)}${finer.replace(/(000)+$/, "")}Z`;
}

/** Takes a `Date` or ISO 8601 text, which is in UTC unless it says otherwise. */
export function epochNanos(value: unknown): bigint | undefined {
  if (value instanceof Date) {
    if (Number.isNaN(value.getTime())) return undefined;
    return BigInt(value.getTime()) * NANOS_PER_TICK.MILLIS + BigInt(nanosOf(value));
  }
  const [, day, time = "00:00", fraction = "", zone = "Z"] = (typeof value === "string" && ISO_TIME.exec(value)) || [];
  if (!day) return undefined;
  // The calendar repeats every 400 years, so any year can be parsed as a near one.
  const year = Number(day.slice(0, -6));
  const eras = Math.floor(year / 400) - 5;
  const near = `${year - 400 * eras}${day.slice(-6)}`;
  // Date would take 30 February for a day in March.
  if (new Date(`${near}T00:00Z`).getUTCDate() !== Number(near.slice(-2))) return undefined;
  // PostgreSQL and DuckDB write +01, and strftime +0100.
  const offset = zone === "Z" ? zone : `${zone.slice(0, 3)}:${zone.slice(3).slice(-2) || "00"}`;
  const seconds = epochNanos(new Date(`${near}T${time}${offset}`));
  if (seconds === undefined) return undefined;
  return seconds + BigInt(eras) * NANOS_PER_400_YEARS + BigInt(fraction.padEnd(9, "0"));
}

export function timestampText(date: Date): string {
  return nanosOf(date) === 0 ? date.toISOString() : textOfNanos(epochNanos(date) as bigint);
}

export function parseTimestamp(text: string): Date | undefined {
  const nanos = epochNanos(text);
  return nanos === undefined ? undefined : dateOfNanos(nanos);
}
