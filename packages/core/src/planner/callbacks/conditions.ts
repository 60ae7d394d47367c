import type { Condition, Filter } from "@hibana/task";

// Each filter here holds at least whenever what it stands for does, so `ALWAYS` is never wrong.

export const ALWAYS: Filter = { is: "and", of: [] };
export const NEVER: Filter = { is: "or", of: [] };

/** A condition that has yet to be given its path. */
export type Test = Condition extends infer Each ? (Each extends unknown ? Omit<Each, "path"> : never) : never;

export const negated = (test: Test): Test => ({ ...test, not: !test.not });

const MAX_CONDITIONS = 400;
const sizes = new WeakMap<Filter, number>();

function joined(is: "and" | "or", parts: readonly Filter[]): Filter {
  const [neutral, decisive] = is === "and" ? [ALWAYS, NEVER] : [NEVER, ALWAYS];
  if (parts.includes(decisive)) return decisive;
  const of = [...new Set(parts.flatMap((part) => ("of" in part && part.is === is ? part.of : [part])))];
  if (of.length <= 1) return of[0] ?? neutral;
  const size = of.reduce((sum, part) => sum + (sizes.get(part) ?? 1), 0);
  if (size > MAX_CONDITIONS) return is === "and" ? parts[0] : ALWAYS;
  const filter: Filter = { is, of };
  sizes.set(filter, size);
  return filter;
}

export const and = (...parts: Filter[]): Filter => joined("and", parts);
export const or = (...parts: Filter[]): Filter => joined("or", parts);
