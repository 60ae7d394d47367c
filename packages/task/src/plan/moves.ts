import type { FieldPath } from "./demand.ts";

/** Where each part of a step's record comes from: its input record, as it is, or its function's own work. */
export type Layout =
  | { readonly from: FieldPath }
  /** An array, or with `names` an object. */
  | { readonly items: readonly Layout[]; readonly names?: readonly string[] }
  | "computed";

/** What the planner knows of a pure step, so that parts which it only moves can stay in their columns. */
export interface Moves {
  readonly layout: Layout;
  /** Set if its function cannot throw where all of these paths are there. */
  readonly followed: readonly FieldPath[] | undefined;
}
