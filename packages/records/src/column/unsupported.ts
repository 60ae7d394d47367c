import { classIdFor } from "../classes.ts";
import { typedArrayNames } from "./typed-arrays.ts";

export const MAX_DEPTH = 1000;

const SUPPORTED =
  "Records may hold primitives, arrays, plain objects, Date, Map, Set, typed arrays and instances of your own classes.";

/** A record holds something that cannot be stored or sent. */
export class UnsupportedValueError extends Error {
  override name = "UnsupportedValueError";
}

function* partsOf(value: object): Generator<[step: string, part: unknown]> {
  const prototype = Object.getPrototypeOf(value);
  if (prototype === Date.prototype || typedArrayNames.has(prototype)) return;
  if (prototype === Array.prototype || prototype === Set.prototype || prototype === Map.prototype) {
    let index = 0;
    for (const item of value as Iterable<unknown>) {
      if (typeof item === "object" || typeof item === "function" || typeof item === "symbol") {
        yield [Array.isArray(value) ? `[${index}]` : `<entry ${index}>`, item];
      }
      index++;
    }
    return;
  }
  classIdFor(prototype);
  for (const [name, field] of Object.entries(value)) {
    yield [/^[A-Za-z_$][\w$]*$/.test(name) ? `.${name}` : `[${JSON.stringify(name)}]`, field];
  }
}

/** Throws an error that names the path to the first value that cannot be encoded. Slow, so only asked on suspicion. */
export function assertSupported(values: readonly unknown[], root: string): void {
  const path = [root];
  const ancestors = new Set<object>();
  const refuse = (problem: string, advice = SUPPORTED): never => {
    const shown = path.length > 12 ? [...path.slice(0, 12), "…"] : path;
    throw new UnsupportedValueError(`${shown.join("")} ${problem}. ${advice}`);
  };
  const visit = (value: unknown): void => {
    if (typeof value === "function" || typeof value === "symbol") refuse(`is a ${typeof value}`);
    if (typeof value !== "object" || value === null) return;
    if (ancestors.has(value)) refuse("refers back to a value that contains it", "Records cannot be circular.");
    if (path.length > MAX_DEPTH) refuse(`is nested more than ${MAX_DEPTH} levels deep`, "Flatten it into an array.");
    let parts: [string, unknown][] = [];
    try {
      parts = [...partsOf(value)];
    } catch (error) {
      const advice = `${error instanceof Error ? error.message : error}\n${SUPPORTED}`;
      refuse(`is an instance of ${value.constructor?.name || "an unnamed class"}`, advice);
    }
    ancestors.add(value);
    for (const [step, part] of parts) {
      path.push(step);
      visit(part);
      path.pop();
    }
    ancestors.delete(value);
  };
  for (const value of values) visit(value);
}
