import { cached } from "@hibana/runtime";
import type { Shipment } from "./shipment.ts";
import { uniqueId } from "./symbols.ts";
import { WeakValues } from "./weak-values.ts";

/** A class as it was at one snapshot. Whatever may make or hold records of that version keeps it alive. */
export interface ClassVersion {
  readonly prototype: object;
  readonly shipment: Shipment;
  /** The handles that it captures. */
  readonly handles: readonly object[];
  /** Its static members, by path. */
  readonly members: ReadonlyMap<string, object>;
}

/** The versions that this thread has shipped, by id. */
export const classVersions: WeakValues<ClassVersion> = new WeakValues();

const families = new WeakMap<object, string>();
const originals = new WeakValues<object>();

/** The part of an id that stands for the class itself. */
export function familyIn(id: string): string {
  return id.split("@")[0];
}

export function familyFor(prototype: object): string {
  return cached(families, prototype, () => {
    const family = uniqueId();
    originals.set(family, prototype);
    return family;
  });
}

/** The prototype that this thread shipped under the id. It outlives its versions. */
export function originalOf(id: string): object | undefined {
  return originals.get(familyIn(id));
}
