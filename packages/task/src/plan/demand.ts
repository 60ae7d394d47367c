/**
 * The parts of a value that a job uses: all of it, or some fields and the parts of those. A field that is not named may
 * be left out of a plain object. Any other value, such as `null`, a string or a `Date`, is needed as it is.
 */
export type Demand = true | { readonly [field: string]: Demand };

/** In a demand on an array, it stands for every item. */
export const EACH = "[]";

/** Field names from a record down to one of its values. */
export type FieldPath = readonly string[];

/** What is needed of one field, or `undefined` if it may be left out. */
export function demandOf(demand: Demand, field: string): Demand | undefined {
  if (demand === true) return true;
  return Object.hasOwn(demand, field) ? demand[field] : undefined;
}
