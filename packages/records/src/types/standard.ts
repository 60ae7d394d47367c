import { KeyMap } from "../keys/key-map.ts";
import { preciseDate } from "../precise-date.ts";
import type { Foreign, LibraryType } from "./value-type.ts";

const url: LibraryType = {
  name: "URL",
  isImmutable: false,
  recognizes: (prototype) => prototype === URL.prototype,
  builtIn: () => URL,
  split: (value) => [value.href],
  join: (href) => new URL(href),
  order: (value) => value.href,
};

const keyMap: LibraryType = {
  name: "KeyMap",
  isImmutable: false,
  recognizes: (prototype) => prototype === KeyMap.prototype,
  builtIn: () => KeyMap,
  split: (value) => [new Map(value)],
  join: (entries) => new KeyMap(entries),
};

/** Polyfills bear the same tags as the runtime's own classes. */
function temporalType(className: string, order: LibraryType["order"]): LibraryType {
  const name = `Temporal.${className}`;
  return {
    name,
    isImmutable: true,
    recognizes: (prototype) => Object.getOwnPropertyDescriptor(prototype, Symbol.toStringTag)?.value === name,
    builtIn: () => (globalThis as Foreign).Temporal?.[className],
    split: (value) => [value.toString()],
    join: (text, _, home) => home.from(text),
    order,
  };
}

function byInstant({ epochMilliseconds, epochNanoseconds }: Foreign): Date {
  return preciseDate(epochMilliseconds, Number(epochNanoseconds - BigInt(epochMilliseconds) * 1_000_000n));
}

function byDay(value: Foreign): number {
  const { year, month, day } = value.calendarId === "iso8601" ? value : value.withCalendar("iso8601");
  return (year * 16 + month) * 32 + day;
}

function byTime({ hour, minute, second, millisecond, microsecond, nanosecond }: Foreign): number {
  return ((hour * 60 + minute) * 60 + second) * 1e9 + millisecond * 1e6 + microsecond * 1e3 + nanosecond;
}

const CALENDAR_UNITS = ["years", "months", "weeks"];
const NANOS_PER_UNIT = {
  days: 864e11,
  hours: 36e11,
  minutes: 6e10,
  seconds: 1e9,
  milliseconds: 1e6,
  microseconds: 1e3,
  nanoseconds: 1,
};
const DURATION_UNITS = [...CALENDAR_UNITS, ...Object.keys(NANOS_PER_UNIT)];

function nanosIn(duration: Foreign): bigint {
  return Object.entries(NANOS_PER_UNIT).reduce((sum, [unit, size]) => sum + BigInt(duration[unit]) * BigInt(size), 0n);
}

function byLength(duration: Foreign): bigint {
  if (CALENDAR_UNITS.every((unit) => duration[unit] === 0)) return nanosIn(duration);
  throw new RangeError(`The duration ${duration} has no fixed length. Order by its total({ unit, relativeTo }).`);
}

/** A duration's text would turn 1,500 milliseconds into seconds. */
const duration: LibraryType = {
  ...temporalType("Duration", byLength),
  split: (value) => [
    [...CALENDAR_UNITS.map((unit) => value[unit]), nanosIn(value)],
    DURATION_UNITS.map((unit) => value[unit]),
  ],
  join: (_, counts, home) => new home(...counts),
};

export const STANDARD_TYPES: readonly LibraryType[] = [
  url,
  keyMap,
  duration,
  ...["Instant", "ZonedDateTime"].map((name) => ({ ...temporalType(name, byInstant), scalar: byInstant })),
  temporalType("PlainDate", byDay),
  temporalType("PlainTime", byTime),
  temporalType("PlainDateTime", (value) => [byDay(value), byTime(value)]),
  temporalType("PlainYearMonth", (value) => byDay(value.toPlainDate({ day: 1 }))),
  temporalType("PlainMonthDay", (value) => [value.monthCode, value.day]),
];
