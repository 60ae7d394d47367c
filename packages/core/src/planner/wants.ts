import { type Comparison, type Compute, EACH, type Filter, type Needs } from "@hibana/task";
import type { Origin } from "../driver/origin.ts";
import { ALWAYS, and, or } from "./callbacks/conditions.ts";
import { mapConditions, termAt, whenPasses } from "./callbacks/paths.ts";
import { flowOf } from "./flows.ts";
import { isIndex, isWhole, merge, PAIR, PRESENCE, partOf, toDemand, type Use } from "./use.ts";

export interface Compared extends Comparison {
  /** Whether a cache or a shuffle lies between it and the source, which may then not be read at all. */
  readonly isRemote?: boolean;
}

/** What the rest of a job wants of a dataset. */
export interface Wanted {
  readonly use: Use;
  /** The records that could be noticed. */
  readonly rows: Filter;
  readonly comparisons: readonly Compared[];
}

export function mergeWanted(a: Wanted | undefined, b: Wanted): Wanted {
  if (!a) return b;
  const all = [...a.comparisons, ...b.comparisons];
  const comparisons = [...new Map(all.map((one) => [JSON.stringify([one.where, one.path]), one])).values()];
  return { use: merge(a.use, b.use), rows: or(a.rows, b.rows), comparisons };
}

/** What is wanted of records that are kept for others: all of them, with this much of each. */
export function stored({ comparisons }: Wanted, use: Use): Wanted {
  return { use, rows: ALWAYS, comparisons: comparisons.map((one) => ({ ...one, isRemote: true })) };
}

/** What an operator or a sink wants of each of its inputs. */
export function wantedOfInputs(call: Compute, inputs: number, origin: Origin, wanted: Wanted): Wanted[] {
  const flow = flowOf(call, inputs, origin);
  const { result, rows: own } = flow;
  const uses = flow.needs(wanted.use);
  const indexed = own && or(own.hazards, and(own.passes, whenPasses(result, wanted.rows)));
  const rows = indexed ? mapConditions(indexed, (one) => ({ ...one, path: one.path.slice(1) })) : ALWAYS;
  const later = wanted.comparisons.flatMap((comparison) => {
    const term = termAt(result, comparison.path);
    return term.is === "input" ? [{ ...comparison, path: term.path }] : [];
  });
  return Array.from({ length: inputs }, (_, index) => ({
    use: partOf(uses, String(index)) ?? PRESENCE,
    rows,
    // An operator that skips rows and has several inputs is a union, and treats them all as its first.
    comparisons: [...flow.comparisons, ...later]
      .filter(({ path }) => own || path[0] === String(index))
      .map((comparison) => ({ ...comparison, path: comparison.path.slice(1) })),
  }));
}

/** Whether a path leads through structs alone, so that a file's columns could speak of it. */
export function isColumnPath(path: readonly string[]): boolean {
  return path.every(
    (name, depth) => !name.startsWith("[") && !isIndex(name) && !(depth > 0 && /^(length|size)$/.test(name)),
  );
}

/** A source gives an array whole, and likewise an object where an array was expected, for the error to show. */
export function sourceUse(use: Use): Use {
  if (isWhole(use)) return use;
  if (use.has(EACH) || use.has(PAIR)) return "it is used as an array";
  return new Map(use.entries().map(([name, inner]) => [name, sourceUse(inner)]));
}

export function needsOf({ use, rows }: Wanted): Needs {
  const filter = mapConditions(rows, (condition) => (isColumnPath(condition.path) ? condition : ALWAYS));
  return { fields: toDemand(sourceUse(use)), filter: filter === ALWAYS ? undefined : filter };
}
