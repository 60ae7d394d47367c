import { SHORT_DECIMAL } from "@hibana/io/parquet/exact";
import { valueTypeOf } from "@hibana/records";
import type { Encode } from "./encode.ts";
import type { Output } from "./output.ts";
import { NUMERIC_NEGATIVE, NUMERIC_SIGNS, type TypeOfKind } from "./types.ts";

const DECIMAL = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d{1,4}))?$/i;
const MAX_SCALE = 16_383;
const MAX_WHOLE_DIGITS = 131_072;
const MAX_QUICK_SCALE = 12;

/** Writes a numeric's head, and gives the place of its groups of four digits. */
function head(out: Output, groups: number, wholeGroups: number, sign: number, scale: number): number {
  const at = out.field(8 + 2 * groups);
  out.view.setUint16(at, groups);
  out.view.setInt16(at + 2, wholeGroups - 1);
  out.view.setUint16(at + 4, sign);
  out.view.setUint16(at + 6, scale);
  return at + 8;
}

function fromText(out: Output, text: string, maxWhole: number, maxScale: number): boolean {
  if (Object.hasOwn(NUMERIC_SIGNS, text)) return head(out, 0, 1, NUMERIC_SIGNS[text as "NaN"], 0) > 0;
  const [, sign, whole, fraction = "", exponent = "0"] = DECIMAL.exec(text) ?? [];
  if (whole === undefined) return false;
  const scale = fraction.length - Number(exponent);
  const written = (whole + fraction).replace(/^0+/, "");
  const wholeDigits = written.length - scale;
  const digits = written.slice(0, [...written].findLastIndex((digit) => digit !== "0") + 1);
  if (digits && (wholeDigits > maxWhole || digits.length - wholeDigits > maxScale)) return false;
  const wholeGroups = digits ? Math.ceil(wholeDigits / 4) : 1;
  const groups = (digits && "0".repeat(4 * wholeGroups - wholeDigits) + digits).match(/.{1,4}/g) ?? [];
  const shown = Math.max(0, Math.min(scale, maxScale));
  const at = head(out, groups.length, wholeGroups, sign === "-" ? NUMERIC_NEGATIVE : 0, shown);
  for (const [index, group] of groups.entries()) out.view.setUint16(at + 2 * index, Number(group.padEnd(4, "0")));
  return true;
}

function setGroups(out: Output, at: number, count: number, value: number): void {
  for (let index = count - 1, rest = value; index >= 0; index--) {
    const above = Math.floor(rest / 10_000);
    out.view.setUint16(at + 2 * index, rest - above * 10_000);
    rest = above;
  }
}

/** Takes numbers, bigints, their text, and the values of decimal libraries. */
export function encodeNumeric(limits: TypeOfKind<"numeric">["limits"]): Encode {
  const [precision, scale] = limits ?? [MAX_WHOLE_DIGITS + MAX_SCALE, MAX_SCALE];
  const factor = scale >= 0 && scale <= MAX_QUICK_SCALE ? 10 ** scale : Number.NaN;
  const limit = Math.min(10 ** precision, SHORT_DECIMAL);
  const fractionGroups = Math.ceil(scale / 4);
  const padding = 10 ** (4 * fractionGroups - scale);
  return (out, value) => {
    const size = typeof value === "number" ? Math.abs(value) : Number.NaN;
    const unscaled = Math.round(size * factor);
    if (!(unscaled < limit && unscaled / factor === size)) {
      const isDecimal = typeof value !== "object" || valueTypeOf(Object.getPrototypeOf(value)) !== undefined;
      return isDecimal && fromText(out, String(value), precision - scale, scale);
    }
    const whole = Math.floor(size);
    const wholeGroups = whole < 1e4 ? 1 : whole < 1e8 ? 2 : 4;
    const at = head(
      out,
      wholeGroups + fractionGroups,
      wholeGroups,
      (value as number) < 0 ? NUMERIC_NEGATIVE : 0,
      scale,
    );
    setGroups(out, at, wholeGroups, whole);
    setGroups(out, at + 2 * wholeGroups, fractionGroups, (unscaled - whole * factor) * padding);
    return true;
  };
}
