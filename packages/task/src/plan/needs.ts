import { PermanentError } from "../failures.ts";
import type { Demand, FieldPath } from "./demand.ts";
import { type Filter, typeOfValue, type ValueType } from "./filter.ts";

/** What a job uses of a source. The source may ignore it, and give more. */
export interface Needs {
  readonly fields: Demand;
  readonly filter?: Filter | undefined;
}

export const EVERYTHING: Needs = { fields: true };

/** A field that the user's code compares with constants of one type, by `===` or `!==`. */
export interface Comparison {
  readonly path: FieldPath;
  readonly constant: boolean | number | bigint | string;
  /** The user's file and line. */
  readonly where: string;
}

const literal = (value: unknown): string =>
  typeof value === "bigint" ? `${value}n` : typeof value === "string" ? JSON.stringify(value) : String(value);

const CONVERSIONS = { boolean: "Boolean", number: "Number", bigint: "BigInt", string: "String" } as const;

function remedy({ path, constant }: Comparison, type: keyof typeof CONVERSIONS | "date"): string {
  const text = String(constant);
  const asDay = `toISOString().slice(0, ${text.length})`;
  if (type === "date") return `compare ${path.at(-1)}.${typeof constant === "string" ? asDay : "getTime()"} instead`;
  const spelled = {
    string: text,
    bigint: /^-?\d+$/.test(text) ? BigInt(text) : undefined,
    number: text.trim() !== "" && !Number.isNaN(Number(text)) ? Number(text) : undefined,
    boolean: { true: true, false: false, 1: true, 0: false }[text],
  }[type];
  const fixes = spelled === undefined ? [] : [`compare with ${literal(spelled)}`];
  const conversion = CONVERSIONS[typeof constant as keyof typeof CONVERSIONS];
  if (typeof constant !== "boolean") fixes.push(`convert the field with ${conversion}(${path.at(-1)})`);
  return fixes.join(", or ") || `compare with a ${type}`;
}

/** In the message of each such mistake. */
export const NEVER_EQUAL = "so it is never ===";

/** Throws for a comparison that no value of its column could ever satisfy. */
export function checkComparisons(
  comparisons: readonly Comparison[],
  typeAt: (path: FieldPath) => ValueType | undefined,
  source: string,
): void {
  for (const comparison of comparisons) {
    const { path, constant, where } = comparison;
    const type = typeAt(path);
    if (!type || !(type === "date" || Object.hasOwn(CONVERSIONS, type)) || type === typeOfValue(constant)) continue;
    const mistake = `"${path.join(".")}" is a ${type} in ${source}, ${NEVER_EQUAL} the ${typeof constant} ${literal(constant)}`;
    throw new PermanentError(`${where}: ${mistake}. To fix it, ${remedy(comparison, type as "string")}.`);
  }
}
