import { MILLIS_PER_DAY, NANOS_PER_DAY } from "./exact.ts";
import { type FileMetaData, textOf } from "./thrift.ts";

// Spark 2, and later ones in LEGACY mode, count days before 15 October 1582 in the Julian calendar. Read as they are
// stored, the common placeholder 0001-01-01 would become 0000-12-30.

export const FIRST_GREGORIAN_DAY = -141_427;
/** 1 March of the year 0 in the Julian calendar. A leap day ends each four years from there. */
const JULIAN_ORIGIN = -719_470;

export function isJulian({ field_5: entries = [] }: FileMetaData, isInt96: boolean): boolean {
  const entry = (name: string): { field_2?: Uint8Array } | undefined =>
    entries.find(({ field_1: key }) => textOf(key) === `org.apache.spark.${name}`);
  const written = entry("version")?.field_2;
  const version = Number.parseFloat(written ? textOf(written) : "");
  return isInt96 ? version < 3.1 || !!entry("legacyINT96") : version < 3 || !!entry("legacyDateTime");
}

/** The day that has the same year, month and day in today's calendar. */
export function rebaseDays(days: number): number {
  if (days >= FIRST_GREGORIAN_DAY) return days;
  const year = Math.floor((4 * (days - JULIAN_ORIGIN) + 3) / 1461);
  const sinceMarch = days - JULIAN_ORIGIN - Math.floor((1461 * year) / 4);
  return new Date(0).setUTCFullYear(year, 2, 1 + sinceMarch) / MILLIS_PER_DAY;
}

export function rebaseNanos(nanos: bigint): bigint {
  const days = Number(nanos / NANOS_PER_DAY) - (nanos % NANOS_PER_DAY < 0n ? 1 : 0);
  return nanos + BigInt(rebaseDays(days) - days || 0) * NANOS_PER_DAY;
}
