import type { Code } from "./code.ts";

/** What all the code of one shipment may do, going by its text. */
export class Reach {
  changesObjects = false;
  changesCaptures = false;
  /** Whether it has a place for what outlives a call and is not watched, as an `executorLocal` is. */
  keepsState = false;
  /** Whether it calls code whose text was not read, such as a package's. */
  callsUnknown = false;
  hasIrregularArrays = false;

  add(other: Partial<Reach>): void {
    this.changesObjects ||= other.changesObjects === true;
    this.changesCaptures ||= other.changesCaptures === true;
    this.hasIrregularArrays ||= other.hasIrregularArrays === true;
    this.keepsState ||= other.keepsState === true;
    this.callsUnknown ||= other.callsUnknown === true;
  }
}

/** Noted for each function that this thread has opened. */
export const openedFunctions: WeakMap<object, { readonly code: Code; readonly reach: Reach }> = new WeakMap();

/**
 * Whether an opened function might change an object after handing it over: its "results" in a later call, or the
 * "items" of a lazy iterable that it returns while that is being read. False only where the code proves it.
 */
export function mayRefill(fn: object, what: "results" | "items"): boolean {
  const opened = openedFunctions.get(fn);
  if (!opened) return what === "items";
  const { changesObjects, changesCaptures, keepsState, callsUnknown } = opened.reach;
  if (what === "results") return changesCaptures || (keepsState && (changesObjects || callsUnknown));
  return !opened.code.yieldsOnlyNew && (changesObjects || callsUnknown);
}
