import type { Code } from "./code.ts";
import { type Origin, valueAt } from "./origins.ts";

/** What a shipment holds, for code that reasons about its functions and never calls them. */
export class Inspected {
  value: unknown;
  /** Each function that came as code, with what it captured. */
  readonly functions: Map<object, { readonly code: Code; readonly values: readonly unknown[] }> = new Map();
  /** What a thread has its own of: modules' exports, globals, and stand-ins for shared variables and settings. */
  readonly foreign: Set<unknown> = new Set();
  readonly broadcasts: Set<object> = new Set();

  /** Stands in for a handle, which is not revived, or gives what a reference names. */
  outsider(origin: string, isHandle: boolean): object {
    const named = isHandle ? undefined : valueAt(origin);
    const object = Object(named) === named ? (named as object) : {};
    this.foreign.add(object);
    if (isHandle && (JSON.parse(origin) as Origin).ref?.export === "reviveBroadcast") this.broadcasts.add(object);
    return object;
  }
}
