import { open, prepare } from "@hibana/closure";
import { copyValue } from "@hibana/records";
import { type FoldArgs, Leaders, type Maybe, operator, type Snapshot, sink, synchronousResult } from "@hibana/task";
import * as Effect from "effect/Effect";
import { runJob } from "../driver/jobs.ts";
import {
  attempt,
  checkCount,
  checkSynchronous,
  checkUnary,
  matchesSnapshot,
  now,
  type Origin,
  snapshot,
} from "../driver/origin.ts";
import { Dataset } from "../lineage/dataset.ts";
import { inner } from "../lineage/narrow.ts";
import { dealOut } from "../lineage/shuffled.ts";
import { parallelize } from "../lineage/sources.ts";
import { type Action, action, type Work } from "./action.ts";
import { onlyValue } from "./gather.ts";

export interface Folding {
  /** Starts each partition, and the final merge. Without one, an empty dataset is an error. */
  readonly zero: Maybe;
  readonly step: unknown;
  readonly merge: unknown;
  /** Levels of merging in a tree, whose merges do not start from the zero. All but the last run on executors. */
  readonly depth?: number;
}

/** Results are merged in partition order, so the function need only be associative. */
export function fold<Result>(
  operation: string,
  dataset: Dataset,
  { zero, step, merge, depth }: Folding,
): Action<Result> {
  const merging = { zero: [], step: merge } as FoldArgs;
  const taken = now(() => {
    const first = snapshot({ zero, step: checkSynchronous(operation, step) });
    checkSynchronous(operation, merge);
    return { first, later: snapshot(merging), start: copyValue(zero) };
  });
  return action(operation, dataset, (origin) => {
    const { first, later, start } = taken();
    const levels = depth === undefined ? 1 : checkCount("the depth", depth, 1);
    const fanIn = Math.max(2, Math.ceil(dataset.numPartitions ** (1 / levels)));
    let level = { dataset, args: first };
    for (
      let count = dataset.numPartitions;
      count > fanIn + Math.ceil(count / fanIn);
      count = Math.ceil(count / fanIn)
    ) {
      level = { dataset: narrowed(origin, level.dataset, level.args, Math.ceil(count / fanIn)), args: later };
    }
    const partials = runJob({ origin, dataset: level.dataset, sink: sink("fold", undefined, level.args) });
    return Effect.flatMap(partials, (results) => {
      const startsWithZero = depth === undefined || results.length === 0;
      const values = [startsWithZero ? copyValue(start) : [], ...results].flat(1) as unknown[];
      if (values.length <= 1) return attempt(origin, () => onlyValue(values));
      return matchesSnapshot(merging, later)
        ? mergeHere(origin, values, later)
        : mergeInTask(origin, dataset, values, later);
    }) as Work<Result>;
  });
}

/** Calls a copy of the function, so that a change to what it captured is refused as it would be in a task. */
function mergeHere(origin: Origin, values: unknown[], args: Snapshot<FoldArgs>): Work<unknown> {
  const mergeAll = (): unknown => {
    const copy = open(args);
    const { step } = copy.value as FoldArgs;
    const result = values.reduce((total, value) => synchronousResult(origin.operation, step(total, value)));
    copy.assertUnchanged();
    return result;
  };
  const prepared = Effect.promise(() => prepare(args.modules));
  return Effect.zipRight(prepared, attempt(origin, mergeAll));
}

/** For a function that uses shared variables, or whose captured variables have changed since the call. */
function mergeInTask(origin: Origin, { driver }: Dataset, values: unknown[], args: Snapshot<FoldArgs>): Work<unknown> {
  return parallelize(driver, values, 1)
    .resolve()
    .pipe(
      Effect.flatMap((dataset) => runJob({ origin, dataset, sink: sink("fold", undefined, args) })),
      Effect.map(([[result]]) => result),
    );
}

/** Each partition's fold, gathered into fewer partitions. */
function narrowed(origin: Origin, parent: Dataset, args: Snapshot<FoldArgs>, count: number): Dataset {
  const folded = inner(origin, parent, operator("foldPartition", undefined, args));
  return Dataset.resolved(parent.driver, origin, dealOut(origin, folded, "neighbours", count));
}

export function leaders<T, Result>(
  operation: string,
  dataset: Dataset,
  options: { readonly count: number; readonly ascending: boolean },
  keyOf: unknown,
  finish: (records: T[]) => Result,
): Action<Result> {
  const args = now(() => (keyOf === undefined ? undefined : snapshot(checkUnary(operation, keyOf, true))));
  return action(operation, dataset, (origin) => {
    const partitions = checkCount("the number of records", options.count, 0) === 0 ? [] : undefined;
    const job = runJob({ origin, dataset, partitions, sink: sink("leaders", options, args()) });
    return Effect.flatMap(job, (results) =>
      attempt(origin, () => {
        const best = new Leaders(options);
        for (const [key, record] of results.flat()) best.offer(key, record);
        return finish(best.ranked().map(([, record]) => record as T));
      }),
    );
  });
}
