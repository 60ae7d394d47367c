import { copyValue } from "@hibana/records";
import { type Callback, Leaders, type Maybe } from "@hibana/task";
import * as Effect from "effect/Effect";
import { runJob, sink } from "../driver/jobs.ts";
import { attempt, checkCount, checkSynchronous, now, type Origin, snapshot } from "../driver/origin.ts";
import { Dataset, operator } from "../lineage/dataset.ts";
import { partitionwise } from "../lineage/narrow.ts";
import { dealOut } from "../lineage/shuffled.ts";
import { type Action, action } from "./action.ts";
import { onlyValue } from "./gather.ts";

export interface Folding {
  /** Starts each partition, and the final merge. Without one, an empty dataset is an error. */
  readonly zero: Maybe;
  readonly step: unknown;
  readonly merge: unknown;
  /** Levels of merging. All but the last run on executors. */
  readonly depth?: number;
}

/** Results are merged in partition order, so the function need only be associative. */
export function fold<Result>(
  operation: string,
  dataset: Dataset,
  { zero, step, merge, depth = 1 }: Folding,
): Action<Result> {
  const taken = now(() => {
    checkCount("the depth", depth, 1);
    const first = snapshot({ zero, step: checkSynchronous(operation, step) });
    checkSynchronous(operation, merge);
    return { first, later: depth > 1 ? snapshot({ zero: [], step: merge }) : first, start: copyValue(zero) };
  });
  return action(operation, dataset, (origin) => {
    const { first, later, start } = taken();
    const fanIn = Math.max(2, Math.ceil(dataset.numPartitions ** (1 / depth)));
    let level = { dataset, args: first };
    for (
      let count = dataset.numPartitions;
      count > fanIn + Math.ceil(count / fanIn);
      count = Math.ceil(count / fanIn)
    ) {
      level = { dataset: narrowed(origin, level.dataset, level.args, Math.ceil(count / fanIn)), args: later };
    }
    const partials = runJob<Maybe>({ origin, dataset: level.dataset, sink: sink("fold", undefined, level.args) });
    return Effect.flatMap(partials, (results) =>
      attempt(origin, () => {
        const values = [copyValue(start), ...results].flat(1) as unknown[];
        return values.slice(1).reduce((total, value) => (merge as Callback)(total, value), onlyValue(values)) as Result;
      }),
    );
  });
}

/** Each partition's fold, gathered into fewer partitions. */
function narrowed(origin: Origin, parent: Dataset, args: ReturnType<typeof snapshot>, count: number): Dataset {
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
