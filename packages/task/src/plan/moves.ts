import type { FieldPath } from "./demand.ts";
import type { Constant, Filter } from "./filter.ts";

/** Where each part of a step's record comes from. */
export type Layout =
  /** Its input record, as it is. */
  | { readonly from: FieldPath }
  /** An array, or with `names` an object. */
  | { readonly items: readonly Layout[]; readonly names?: readonly string[] }
  | { readonly constant: Constant }
  /** An expression of the planner's own making, such as `$0 * $1`, and its operands. */
  | { readonly formula: string; readonly of: readonly Layout[] }
  /** Only a call of the function can tell. */
  | "computed";

/** What the planner knows of a pure step, so that it can work on columns. */
export interface Moves {
  readonly layout: Layout;
  /** What a filter tests. */
  readonly test?: Layout | undefined;
  /** The records for which it might throw. */
  readonly hazards: Filter;
}
