import { isObject, knownOrigin } from "./origins.ts";
import type { Handover, IdentityTest } from "./transform/identity.ts";

// A package's code is not traced, but these share one vocabulary. lodash/fp takes its arguments in another order.
const UTILITY_LIBRARY = /\/node_modules\/(lodash(-es)?|underscore|es-toolkit)\/(?!fp\b)/;
const COMPARES_VALUES = /^eq$/;
const SEARCHES_FIRST = /^(includes?|contains|indexOf|lastIndexOf|without|pull)$/;
const COMPARES_LISTS = /^(difference|intersection|pullAll)$/;

/** The identity tests that a utility library's function makes between one of its arguments and the others. */
export function testsInLibrary(holder: unknown, { callee, position, from }: Handover): IdentityTest[] {
  const name = callee.at(-1) ?? "";
  const ofMembers = COMPARES_LISTS.test(name) || (SEARCHES_FIRST.test(name) && position === 0);
  if (!ofMembers && !SEARCHES_FIRST.test(name) && !COMPARES_VALUES.test(name)) return [];
  if (!isObject(holder) || !UTILITY_LIBRARY.test(knownOrigin(holder)?.ref?.module ?? "")) return [];
  // Every argument is compared with the first.
  return (position === 0 ? [...from.keys()] : [0]).map((argument) => ({ argument, path: [], ofMembers }));
}
