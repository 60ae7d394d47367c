import { open, prepare } from "@hibana/closure";
import { copyValue } from "@hibana/records";
import { type FoldArgs, Leaders, type Maybe, operator, type Snapshot, sink, synchronousResult } from "@hibana/task";
import * as Effect from "effect/Effect";
import { checkCount, checkSynchronous, checkUnary } from "../driver/checks.ts";
import { runJob, runJobThen } from "../driver/jobs.ts";
import { attempt, matchesSnapshot, now, type Origin, snapshot, type Work } from "../driver/origin.ts";
import { Dataset } from "../lineage/dataset.ts";
import { inner } from "../lineage/narrow.ts";
import { dealOut } from "../lineage/shuffled.ts";
import { parallelize } from "../lineage/sources.ts";
import { type Action, action } from "./action.ts";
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
export function fold<Result>(operation: string, dataset: Dataset, folding: Folding): Action<Result> {
  const { zero, step, merge, depth } = folding;
  const merging = { zero: [], step: merge } as FoldArgs;
  const taken = now(() => {
    const first = snapshot({ zero, step: checkSynchronous(operation, step) });
    checkSynchronous(operation, merge);
    return { first, later: snapshot(merging), start: copyValue(zero) };
  });
  return action(operation, dataset, ({ origin }) => {
    const { first, later, start } = taken();
    const levels = depth === undefined ? 1 : checkCount("the depth", depth, 1);
    const fanIn = Math.max(2, Math.ceil(dataset.numPartitions ** (1 / levels)));
    let level = { dataset, args: first };
    const fewer = (): number => Math.ceil(level.dataset.numPartitions / fanIn);
    while (level.dataset.numPartitions > fanIn + fewer()) {
      const folded = inner(origin, level.dataset, operator("foldPartition", undefined, level.args));
      const gathered = dealOut(origin, folded, "neighbours", fewer());
      level = { dataset: Dataset.resolved(dataset.driver, origin, gathered), args: later };
    }
    // Each partition starts from the zero, which would show unless it is neutral.
    const blindness = { ignores: zero.length === 0 ? "cuts" : undefined, merge: later } as const;
    const partials = runJob({
      origin,
      dataset: level.dataset,
      sink: sink("fold", undefined, level.args),
      ...blindness,
    });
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
  return Effect.flatMap(parallelize(driver, values, 1).resolve(), (dataset) =>
    runJobThen({ origin, dataset, sink: sink("fold", undefined, args) }, ([[result]]) => result),
  );
}

export function leaders<T, Result>(
  operation: string,
  dataset: Dataset,
  options: { readonly count: number; readonly ascending: boolean },
  keyOf: unknown,
  finish: (records: T[]) => Result,
): Action<Result> {
  const args = now(() => (keyOf === undefined ? undefined : snapshot(checkUnary(operation, keyOf, true))));
  return action(operation, dataset, (target) => {
    const partitions = checkCount("the number of records", options.count, 0) === 0 ? [] : undefined;
    return runJobThen({ ...target, partitions, ignores: "cuts", sink: sink("leaders", options, args()) }, (results) => {
      const best = new Leaders(options);
      for (const [key, record] of results.flat()) best.offer(key, record);
      return finish(best.ranked().map(([, record]) => record as T));
    });
  });
}
