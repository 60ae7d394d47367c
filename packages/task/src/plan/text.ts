import type { Demand } from "./demand.ts";
import type { Filter } from "./filter.ts";
import type { Formula } from "./moves.ts";

/**
 * A call on a part of a record, with constants for its other arguments. Paths name its result as if that were a field,
 * by the call's JSON, so `Number(line.split(",")[2])` is at `["split",","]`, `2`, `["Number"]`.
 */
export type Derivation =
  | readonly [call: "Number" | "parseInt" | "parseIntOrHex" | "parseFloat" | "Date" | "JSON.parse"]
  | readonly [call: "trim" | "trimStart" | "trimEnd" | "toLowerCase" | "toUpperCase"]
  | readonly [call: "startsWith" | "endsWith" | "includes" | "split", text: string]
  /** At each character that a pattern matches, or with `takesRuns` at each run of them. */
  | readonly [call: "splitAtAny", character: string, flags: string, takesRuns: boolean]
  | readonly [call: "slice" | "substring", start: number, end?: number]
  | readonly [call: "at", index: number]
  /** The items of all the arrays, which `map` and `filter` take for their records. */
  | readonly [call: "items"]
  | readonly [call: "map" | "filter", each: TextLayout];

export const derivedName = (derivation: Derivation): string => JSON.stringify(derivation);
export const isDerived = (name: string): boolean => name.startsWith('["');

/** How a value is made of a record, with no call of the user's function. */
export type TextLayout =
  | Formula
  /** An array, or with `names` an object. */
  | { readonly items: readonly TextLayout[]; readonly names?: readonly string[] };

/** A pure step on lines of text, or on what earlier steps made of them, in a form that can run on their bytes. */
export interface TextStep {
  /** Whether `layout` is the new record, says which records to keep, or is an array of new records. */
  readonly kind: "map" | "filter" | "flatMap";
  readonly layout: TextLayout;
  /** The records for which the function might throw, or do anything but what the layout says. */
  readonly hazards: Filter;
  /** What is used of its records. */
  readonly used: Demand;
  /** What is used of each result of `JSON.parse`, by the JSON of its path. */
  readonly parsed: Readonly<Record<string, Demand>>;
}
