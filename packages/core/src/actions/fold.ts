import type { Shipment } from "@hibana/closure";
import { copyValue } from "@hibana/records";
import { type Callback, Leaders, type Maybe, synchronousResult } from "@hibana/task";
import * as Effect from "effect/Effect";
import { runJob, sink } from "../driver/jobs.ts";
import {
  attempt,
  checkCount,
  checkSynchronous,
  matchesSnapshot,
  now,
  type Origin,
  snapshot,
} from "../driver/origin.ts";
import { Dataset, operator } from "../lineage/dataset.ts";
import { partitionwise } from "../lineage/narrow.ts";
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
  const merging = { zero: [], step: merge };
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
    const partials = runJob<Maybe>({ origin, dataset: level.dataset, sink: sink("fold", undefined, level.args) });
    return Effect.flatMap(partials, (results) => {
      const startsWithZero = depth === undefined || results.length === 0;
      const values = [startsWithZero ? copyValue(start) : [], ...results].flat(1) as unknown[];
      if (values.length > 1 && !matchesSnapshot(merging, later)) return mergeInTask(origin, dataset, values, later);
      const both = (total: unknown, value: unknown): unknown =>
        synchronousResult(operation, (merge as Callback)(total, value));
      return attempt(origin, () => values.slice(1).reduce(both, onlyValue(values)));
    }) as Work<Result>;
  });
}

/** For a function whose captured variables have changed since the call: only its snapshot still has the old values. */
function mergeInTask(origin: Origin, { driver }: Dataset, values: unknown[], args: Shipment): Work<unknown> {
  return parallelize(driver, values, 1)
    .resolve()
    .pipe(
      Effect.flatMap((dataset) => runJob<Maybe>({ origin, dataset, sink: sink("fold", undefined, args) })),
      Effect.map(([[result]]) => result),
    );
}

/** Each partition's fold, gathered into fewer partitions. */
function narrowed(origin: Origin, parent: Dataset, args: Shipment, count: number): Dataset {
  const folded = Dataset.resolved(
    parent.driver,
    origin,
    partitionwise([parent], operator("foldPartition", undefined, args)),
  );
  return Dataset.resolved(parent.driver, origin, dealOut(origin, folded, "neighbours", count, operator("passThrough")));
}

export function leaders<T, Result>(
  operation: string,
  dataset: Dataset,
  options: { readonly count: number; readonly ascending: boolean },
  keyOf: unknown,
  finish: (records: T[]) => Result,
): Action<Result> {
  const args = now(() => (keyOf === undefined ? undefined : snapshot(checkSynchronous(operation, keyOf))));
  return action(operation, dataset, (origin) => {
    const partitions = checkCount("the number of records", options.count, 0) === 0 ? [] : undefined;
    const job = runJob<[unknown, T][]>({ origin, dataset, partitions, sink: sink("leaders", options, args()) });
    return Effect.flatMap(job, (results) =>
      attempt(origin, () => {
        const best = new Leaders(options);
        for (const [key, record] of results.flat()) best.offer(key, record);
        return finish(best.ranked().map(([, record]) => record as T));
      }),
    );
  });
}
