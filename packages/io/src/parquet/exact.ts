// Decimals and fine timestamps travel as text, since neither a number nor a Date could hold them.

export const MILLIS_PER_DAY = 86_400_000;
export const NANOS_PER_DAY = 86_400_000_000_000n;
const NANOS_PER_MILLI = 1_000_000n;
const ISO_TIME = /^([+-]?\d{4,6}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d)?)(?:\.(\d{1,9}))?(Z|[+-]\d\d:\d\d)?)?$/;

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

export function timestampValue(nanos: bigint, form: "exact" | "date" | "string"): Date | string {
  const rest = ((nanos % NANOS_PER_MILLI) + NANOS_PER_MILLI) % NANOS_PER_MILLI;
  const date = new Date(Number((nanos - rest) / NANOS_PER_MILLI));
  // DuckDB and PostgreSQL store infinity as the largest value.
  if (Number.isNaN(date.getTime())) return form === "date" ? date : nanos > 0n ? "infinity" : "-infinity";
  if (form === "date" || (form === "exact" && rest === 0n)) return date;
  return `${date.toISOString().slice(0, -1)}${String(rest)
    .padStart(6, "0")
    .replace(/(000)+$/, "")}Z`;
}

/** Takes a `Date` or ISO 8601 text, which is in UTC unless it says otherwise. */
export function nanosOf(value: unknown): bigint | undefined {
  if (value instanceof Date)
    return Number.isNaN(value.getTime()) ? undefined : BigInt(value.getTime()) * NANOS_PER_MILLI;
  const [, day, time = "00:00", fraction = "", zone = "Z"] = (typeof value === "string" && ISO_TIME.exec(value)) || [];
  // Date would take 30 February for a day in March.
  if (!day || !new Date(`${day}T00:00Z`).toJSON()?.startsWith(day)) return undefined;
  const seconds = nanosOf(new Date(`${day}T${time}${zone}`));
  return seconds === undefined ? undefined : seconds + BigInt(fraction.padEnd(9, "0"));
}
