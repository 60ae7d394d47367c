import { Column, fromValues, Kind } from "@hibana/records";
import { PermanentError } from "@hibana/task";
import {
  dateOfNanos,
  JULIAN_DAY_OF_EPOCH,
  LAST_MILLIS,
  MILLIS_PER_DAY,
  NANOS_PER_DAY,
  NANOS_PER_TICK,
  textOfNanos,
} from "./exact.ts";
import type { Convert, Reading } from "./from-stored.ts";
import { FIRST_GREGORIAN_DAY, isJulian, rebaseNanos } from "./julian.ts";
import type { Leaf } from "./schema.ts";
import { familyOf, type Type, unitOf } from "./types.ts";

/** Fills in each time's milliseconds and further nanoseconds. It need be exact only within the range of a `Date`. */
type Split = (view: DataView, from: number, millis: Float64Array, nanos: Int32Array) => void;

const splitDays: Split = (view, from, millis) => {
  for (let i = 0; i < millis.length; i++) millis[i] = view.getInt32((from + i) * 4, true) * MILLIS_PER_DAY;
};

/** Says whether all were below 2 ** 52, for which one division is exact. In microseconds, that is until the year 2112. */
function splitShortTicks(
  view: DataView,
  from: number,
  perMilli: number,
  millis: Float64Array,
  nanos: Int32Array,
): boolean {
  const nanosPerTick = (1e6 / perMilli) | 0;
  let large = 0;
  for (let i = 0, at = from * 8; i < millis.length; i++, at += 8) {
    const high = view.getInt32(at + 4, true);
    const ticks = high * 2 ** 32 + view.getUint32(at, true);
    const whole = Math.floor(ticks / perMilli);
    large |= high ^ (high >> 31);
    millis[i] = whole;
    nanos[i] = Math.imul(ticks - whole * perMilli, nanosPerTick);
  }
  return large < 1 << 20;
}

/** A long division in two halves, which spares a bigint. */
function splitTicks(nanosPerTick: number): Split {
  const perMilli = 1e6 / nanosPerTick;
  return (view, from, millis, nanos) => {
    if (nanosPerTick > 1 && splitShortTicks(view, from, perMilli, millis, nanos)) return;
    for (let i = 0, at = from * 8; i < millis.length; i++, at += 8) {
      const high = view.getInt32(at + 4, true);
      const upper = Math.floor(high / perMilli);
      const rest = (high - upper * perMilli) * 2 ** 32 + view.getUint32(at, true);
      const lower = Math.floor(rest / perMilli);
      millis[i] = upper * 2 ** 32 + lower;
      nanos[i] = (rest - lower * perMilli) * nanosPerTick;
    }
  };
}

const splitInt96: Split = (view, from, millis, nanos) => {
  for (let i = 0, at = from * 12; i < millis.length; i++, at += 12) {
    const ofDay = view.getInt32(at + 4, true) * 2 ** 32 + view.getUint32(at, true);
    const whole = Math.floor(ofDay / 1e6);
    millis[i] = (view.getInt32(at + 8, true) - JULIAN_DAY_OF_EPOCH) * MILLIS_PER_DAY + whole;
    nanos[i] = ofDay - whole * 1e6;
  }
};

function areDates(millis: Float64Array, earliest: number): boolean {
  for (let i = 0; i < millis.length; i++) if (!(millis[i] >= earliest && millis[i] <= LAST_MILLIS)) return false;
  return true;
}

function areZeros(nanos: Int32Array): boolean {
  for (let i = 0; i < nanos.length; i++) if (nanos[i] !== 0) return false;
  return true;
}

/** A stored time in nanoseconds, or an infinity. */
function exactTime(view: DataView, index: number, { stored: { physical }, type }: Leaf): bigint | number {
  if (physical === "INT32") {
    const days = view.getInt32(index * 4, true);
    return Math.abs(days) >= 2 ** 31 - 1 ? days * Infinity : BigInt(days) * NANOS_PER_DAY;
  }
  if (physical === "INT96") {
    const days = view.getInt32(index * 12 + 8, true) - JULIAN_DAY_OF_EPOCH;
    const nanos = BigInt(days) * NANOS_PER_DAY + view.getBigInt64(index * 12, true);
    // Spark counts in microseconds, and lets them wrap around in both directions.
    return BigInt.asIntN(64, nanos / 1000n) * 1000n + (nanos % 1000n);
  }
  const ticks = view.getBigInt64(index * 8, true);
  const isInfinite = unitOf(type) !== "NANOS" && (ticks < 0n ? -ticks : ticks) >= 2n ** 63n - 1n;
  return isInfinite ? Number(ticks) * Infinity : ticks * NANOS_PER_TICK[unitOf(type)];
}

export function checkedDate(nanos: bigint, column: string, remedy = AS_TEXT): Date {
  const date = dateOfNanos(nanos);
  if (!Number.isNaN(date.getTime())) return date;
  throw new PermanentError(`The column "${column}" holds ${textOfNanos(nanos)}, which no Date can hold. ${remedy}`);
}

const AS_TEXT = 'Read it with `timestamps: "string"`.';

export function timeConverter(leaf: Leaf, wanted: Type, asText: boolean, reading: Reading, path: string): Convert {
  const { physical } = leaf.stored;
  const isOldCalendar = isJulian(reading.metadata, physical === "INT96");
  const isDay = physical === "INT32";
  function valueAt(view: DataView, index: number): unknown {
    const stored = exactTime(view, index, leaf);
    if (typeof stored === "number")
      return asText ? String(stored).toLowerCase() : new Date(Math.sign(stored) * LAST_MILLIS);
    const nanos = isOldCalendar ? rebaseNanos(stored) : stored;
    if (asText) return isDay && familyOf(wanted) === "text" ? textOfNanos(nanos).split("T")[0] : textOfNanos(nanos);
    const date = checkedDate(nanos, path, isDay ? 'Leave it out with "columns".' : undefined);
    return reading.timestamps === "date" ? new Date(date.getTime()) : date;
  }
  const exactly: Convert = ({ view }, from, to) =>
    fromValues(Array.from({ length: to - from }, (_, i) => valueAt(view, from + i)));
  if (asText) return exactly;
  const ticks = splitTicks(Number(NANOS_PER_TICK[unitOf(leaf.type)]));
  const split = isDay ? splitDays : physical === "INT96" ? splitInt96 : ticks;
  const earliest = isOldCalendar ? FIRST_GREGORIAN_DAY * MILLIS_PER_DAY : -LAST_MILLIS;
  // Once a column has had further digits it keeps that form, so that its loop is compiled once.
  let isPrecise = false;
  return (stored, from, to, memory) => {
    const length = to - from;
    const [millis, nanos] = [memory.array(Float64Array, length), memory.array(Int32Array, isDay ? 0 : length)];
    split(stored.view, from, millis, nanos);
    if (!areDates(millis, earliest)) return exactly(stored, from, to, memory);
    const dates = new Column(Kind.date, length, millis);
    isPrecise ||= reading.timestamps !== "date" && !areZeros(nanos);
    if (!isPrecise) return dates;
    return new Column(Kind.preciseDate, length, new Uint8Array(0), [dates, new Column(Kind.number, length, nanos)]);
  };
}
