import { openedFunctions } from "./refilling.ts";

/** Property names that lead to a part of a function's arguments. `null` stands for any name. */
export type PartPath = readonly (string | null)[];

/**
 * Whether the function only reads properties of this part of its arguments, and only during the call. The caller may
 * then fill one object again for each call, and the function cannot tell.
 */
export function onlyBorrows(fn: object, path: readonly string[]): boolean {
  const covers = (escaping: PartPath): boolean =>
    escaping.length <= path.length && escaping.every((name, depth) => name === null || name === path[depth]);
  return openedFunctions.get(fn)?.code.escaping.some(covers) === false;
}
