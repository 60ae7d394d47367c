import { type Foreign, hasOwn, type LibraryType } from "./value-type.ts";

const byInstant = (value: Foreign): Date => new Date(value.valueOf());

/** Plugins add fields of their own, so all are kept. */
const dayjs: LibraryType = {
  name: "dayjs",
  keepsFields: true,
  isImmutable: true,
  recognizes: (prototype) => hasOwn(prototype, "$utils", "isSame", "startOf"),
  split: (value) => [value.valueOf(), { ...value }],
  join: (_, fields, home) => Object.assign(Object.create(home.prototype), fields),
  order: byInstant,
  scalar: byInstant,
};

const dayjsDuration: LibraryType = {
  name: "dayjs.duration",
  keepsFields: true,
  isImmutable: true,
  recognizes: (prototype) => hasOwn(prototype, "calMilliseconds", "parseFromMilliseconds"),
  canMake: (exported) => typeof exported.isDayjs === "function",
  split: (value) => [value.asMilliseconds(), { ...value }],
  join: (_, fields, home) => Object.assign(home.duration(0), fields),
  order: (value) => value.asMilliseconds(),
};

/** What luxon's `equals` compares of a locale, and then the rest. Its other fields are caches. */
function splitLocale({ loc }: Foreign): [unknown[], unknown[]] {
  return [
    [loc.locale, loc.numberingSystem, loc.outputCalendar],
    [loc.weekSettings, loc.specifiedLocale],
  ];
}

function withLocale(make: (options: object) => Foreign, identity: unknown[], detail: unknown[]): object {
  const [locale, numberingSystem, outputCalendar] = identity;
  const [weekSettings, specifiedLocale] = detail;
  const value = make({ locale, numberingSystem, outputCalendar, weekSettings });
  // Whether the locale was chosen or is the system's decides the language of `toFormat`.
  value.loc.specifiedLocale = specifiedLocale;
  return value;
}

function zoneName({ zone, offset }: Foreign): string | number {
  if (zone.type === "iana") return zone.name;
  if (zone.type === "system") return "system";
  if (zone.type === "fixed") return offset;
  throw new TypeError("Its zone is of a class of its own. Use an IANA zone or a fixed offset.");
}

function luxonType(name: string, valid: Pick<LibraryType, "split" | "join" | "order" | "scalar">): LibraryType {
  return {
    name: `luxon.${name}`,
    isImmutable: true,
    recognizes: (prototype) =>
      hasOwn(prototype, "constructor", "invalidExplanation") && hasOwn(prototype.constructor, `is${name}`),
    split: (value, home) =>
      value.isValid ? valid.split(value, home) : [null, [value.invalidReason, value.invalidExplanation]],
    join: (identity, detail, home) => (identity ? valid.join(identity, detail, home) : home.invalid(...detail)),
    order: valid.order,
    scalar: valid.scalar,
  };
}

const luxonDateTime = luxonType("DateTime", {
  split(value) {
    const [locale, rest] = splitLocale(value);
    return [[value.valueOf(), zoneName(value), locale], rest];
  },
  join: ([millis, zone, locale], rest, home) =>
    withLocale((options) => home.fromMillis(millis, { ...options, zone }), locale, rest),
  order: byInstant,
  scalar: byInstant,
});

const luxonDuration = luxonType("Duration", {
  split(value, home) {
    const [locale, rest] = splitLocale(value);
    const { conversionAccuracy, matrix } = value;
    const units = value.toObject();
    const isUsual = matrix === home.fromObject({}, { conversionAccuracy }).matrix;
    const nonZero = Object.fromEntries(Object.entries(units).filter(([, count]) => count !== 0));
    return [
      [nonZero, locale],
      [units, { conversionAccuracy, matrix: isUsual ? undefined : matrix }, rest],
    ];
  },
  join: ([, locale], [units, conversion, rest], home) =>
    withLocale((options) => home.fromObject(units, { ...options, ...conversion }), locale, rest),
  order: (value) => value.valueOf(),
});

const luxonInterval = luxonType("Interval", {
  split: (value) => [[value.start, value.end]],
  join: ([start, end], _, home) => home.fromDateTimes(start, end),
  order: (value) => [value.start, value.end],
});

export const DATE_TYPES: readonly LibraryType[] = [dayjs, dayjsDuration, luxonDateTime, luxonDuration, luxonInterval];
