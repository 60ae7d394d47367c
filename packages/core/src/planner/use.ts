import { type Demand, EACH, type FieldPath } from "@hibana/task";

/** A `Demand` that remembers, for each value that is needed whole, the line and the reason. */
export type Use = string | ReadonlyMap<string, Use>;

/** Only that the value is there, and its kind. A primitive is always given whole. */
export const PRESENCE: Use = new Map();

/** Marks a value that must be a pair. Anything else fails with a message that shows all of it. */
export const PAIR = "[pair]";

export const isWhole = (use: Use | undefined): use is string => typeof use === "string";

export const isIndex = (name: string): boolean => /^\d+$/.test(name);

export function partOf(use: Use, name: string): Use | undefined {
  return isWhole(use) ? use : use.get(name);
}

export function useAt(path: FieldPath, use: Use): Use {
  return path.reduceRight<Use>((inner, name) => new Map([[name, inner]]), use);
}

export function merge(a: Use | undefined, b: Use): Use;
export function merge(a: Use | undefined, b: Use | undefined): Use | undefined;
export function merge(a: Use | undefined, b: Use | undefined): Use | undefined {
  if (a === undefined || b === undefined) return a ?? b;
  if (isWhole(a) || b === PRESENCE) return a;
  if (isWhole(b)) return b;
  const merged = new Map(a);
  for (const [name, inner] of b) merged.set(name, merge(a.get(name), inner));
  return merged;
}

export function covers(have: Use | undefined, want: Use): boolean {
  if (have === undefined || isWhole(have) || isWhole(want)) return isWhole(have);
  return want.entries().every(([name, inner]) => covers(have.get(name), inner));
}

/** What is used of an array's item at an index, or at any. */
export function itemUse(use: Use, index?: number): Use | undefined {
  if (isWhole(use)) return use;
  if (index !== undefined) return merge(use.get(String(index)), use.get(EACH));
  let item: Use | undefined;
  for (const [name, inner] of use) if (name === EACH || isIndex(name)) item = merge(item, inner);
  return item;
}

export function pairUse(key: Use | undefined, value: Use | undefined): Use {
  const parts = Object.entries({ 0: key, 1: value, [PAIR]: PRESENCE });
  return new Map(parts.filter((part): part is [string, Use] => part[1] !== undefined));
}

/** The same use of an array whose items have changed places. */
export function inAnyOrder(use: Use, [name, ...rest]: FieldPath): Use {
  if (isWhole(use)) return use;
  if (name === undefined) return merge(use, useAt([EACH], itemUse(use) ?? PRESENCE));
  const leadsThere = (key: string): boolean => key === name || [key, name].every((one) => one === EACH || isIndex(one));
  return new Map(use.entries().map(([key, inner]) => [key, leadsThere(key) ? inAnyOrder(inner, rest) : inner]));
}

/** `isPair` says that the value has been checked to be one. */
export function toDemand(use: Use, isPair = false): Demand {
  if (isWhole(use) || (use.has(PAIR) && !isPair)) return true;
  const fields = use.entries().filter(([name]) => name !== PAIR);
  return Object.fromEntries(fields.map(([name, inner]) => [name, toDemand(inner)]));
}
