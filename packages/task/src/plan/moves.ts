import type { Demand, FieldPath } from "./demand.ts";
import type { Constant, Filter } from "./filter.ts";

/** How to get a value from a step's input record with no call of the step's function. */
export type Formula =
  /** A part of the record, as it is. A path through a missing value gives `undefined`. */
  | { readonly from: FieldPath }
  | { readonly constant: Constant | ReadonlySet<Constant> }
  /** An expression of the planner's own making, such as `$0 * $1`, and its operands. */
  | { readonly formula: string; readonly of: readonly Formula[] };

/** Where each part of a step's record comes from. */
export type Layout =
  | Formula
  /** An array, or with `names` an object. */
  | { readonly items: readonly Layout[]; readonly names?: readonly string[] }
  /** An object with the fields of several. */
  | { readonly spreads: readonly { readonly of: Layout; readonly except: readonly string[] }[] }
  /** Only a call of the function can tell. */
  | "computed";

/** The arrays and objects of a literal, without what they hold. */
export type Shape = "computed" | { readonly items: readonly Shape[]; readonly names?: readonly string[] };

/** What the planner knows of a pure step, so that it can work on columns. */
export interface Moves {
  /** Absent if the step's records might not survive being put in columns, or there may be several for one. */
  readonly layout?: Layout | undefined;
  /** The records that it keeps, exactly. */
  readonly test?: Formula | undefined;
  /** Holds at least for the records that it keeps. */
  readonly passes: Filter;
  /** The records for which it might throw. */
  readonly hazards: Filter;
}

/** What the planner knows of a pure function that returns one of its two arguments. Formulas see those as a pair. */
export interface Choice {
  /** The fields that are used of its results. */
  readonly fields: Demand;
  /** Those that it reads itself. */
  readonly reads: Demand;
  readonly result?: Formula | undefined;
  readonly hazards: Filter;
}
