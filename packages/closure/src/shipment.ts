import type { ModuleRef } from "./modules.ts";

/** A snapshot of functions and data, as plain data that any thread on Bun or Deno can open. */
export interface Shipment {
  readonly bytes: Uint8Array;
  /** What it takes by reference. */
  readonly modules: readonly ModuleRef[];
}

export const shipAs: unique symbol = Symbol.for("hibana.shipAs");

/** A handle that arrives as `factory(...args)` and may be mutated there, or that says why it cannot travel. */
export interface Shippable {
  [shipAs](): { factory: ModuleRef; args: readonly unknown[] } | { refuse: string; remedy: string };
}
