import { decodeValue } from "@hibana/records";
import { type SinkCall, type Snapshot, sink } from "@hibana/task";
import * as Effect from "effect/Effect";
import * as FiberRef from "effect/FiberRef";
import type { HibanaError } from "../errors.ts";
import { runCheckpoints } from "../lineage/checkpoint.ts";
import type { Dataset } from "../lineage/dataset.ts";
import { checkNotAllSkipped } from "../lineage/empty-partitions.ts";
import type { Job } from "../services/scheduling.ts";
import { fiberScope } from "./job-scope.ts";
import { attempt, attemptAfter, checkOwner, type Origin, type Work, withUserCause } from "./origin.ts";

/** A resolved dataset, and the call that wants something of it. */
export interface Target {
  readonly origin: Origin;
  readonly dataset: Dataset;
}

export interface JobRequest<Result = unknown> extends Target {
  readonly sink: SinkCall<Result>;
  /** The default is all of them. */
  readonly partitions?: readonly number[] | undefined;
  /** See `Job.series`. */
  readonly series?: object;
  /** The job only measures records that another job will compute again, so its accumulator updates must not count. */
  readonly isRehearsal?: boolean;
  /** What the caller cannot notice, so that it may be given the results of other partitions than the dataset's. */
  readonly ignores?: "cuts" | "order" | undefined;
  /** For a fold, the function that merges its results. */
  readonly merge?: Snapshot;
}

export type RunPlan = <Result>(job: JobRequest<Result>) => Work<Result[]>;

type TaskUpdates = Parameters<Job["onAccumulators"]>;
type Update = readonly [accumulatorId: number, rddId: number, value: unknown];

/** The datasets whose work in the last stage is kept in a cache, and so will not be repeated. */
function keptByCache(root: Dataset): Set<number> {
  const inStage = new Set([root]);
  for (const dataset of inStage) for (const parent of dataset.narrowParents) inStage.add(parent);
  const kept = new Set([...inStage].filter((dataset) => dataset.level));
  for (const dataset of kept) for (const parent of dataset.narrowParents) kept.add(parent);
  return new Set(Array.from(kept, (dataset) => dataset.id));
}

/** Runs a sink on partitions of a dataset, and gives each one's result. */
export function runJob<Result>(request: JobRequest<Result>): Work<Result[]> {
  return Effect.zipRight(runCheckpoints(request.dataset, submit), submit(request));
}

/** `runJob`, and then a step on the driver that may throw. */
export function runJobThen<Result, Value>(
  request: JobRequest<Result>,
  finish: (results: Result[]) => Value,
): Work<Value> {
  return attemptAfter(request.origin, runJob(request), finish);
}

/** A job that reads no table never loads the planner. */
export const loadPlanner: Effect.Effect<typeof import("../planner/index.ts")> = Effect.promise(
  () => import("../planner/index.ts"),
);

function submit<Result>(request: JobRequest<Result>): Work<Result[]> {
  return Effect.tap(planAndRun(request), () => attempt(request.origin, () => checkNotAllSkipped(request.dataset)));
}

function planAndRun<Result>(request: JobRequest<Result>): Work<Result[]> {
  if (!request.dataset.isPlanned) return adaptAndRun(request);
  return Effect.flatMap(loadPlanner, ({ runPlanned }) => runPlanned(request, adaptAndRun));
}

const loadAdapter = Effect.promise(() => import("../adaptive/index.ts"));

function adaptAndRun<Result>(request: JobRequest<Result>): Work<Result[]> {
  const { isAdaptable, driver } = request.dataset;
  // A job of no partitions runs no stage, so nothing may be run to measure it.
  const isEmpty = request.partitions?.length === 0;
  if (!isAdaptable || isEmpty || !driver.settings.get("optimizer.enabled")) return runPlan(request);
  return Effect.flatMap(loadAdapter, ({ runAdapted }) => runAdapted(request, runPlan));
}

function runPlan<Result>(request: JobRequest<Result>): Work<Result[]> {
  return Effect.gen(function* () {
    const { origin, dataset } = request;
    const { driver } = dataset;
    yield* attempt(origin, () => checkOwner(driver, request.sink.args));
    const { pool, group } = yield* FiberRef.get(fiberScope);
    const partitions = request.partitions ?? Array.from({ length: dataset.numPartitions }, (_, index) => index);
    const results = new Array<Uint8Array>(partitions.length);
    // A sieve has a bound of its own, and is no result of the user's.
    const maxResultBytes = request.sink.kind === "keyHashes" ? 0 : driver.settings.get("driver.maxResultSize");
    let updates: TaskUpdates[] = [];
    const job = driver.services.dag.runJob({
      ...{ operation: origin.operation, callSite: origin.callSite, pool, group, series: request.series },
      ...{ rdd: dataset, partitions, sink: request.sink, maxResultBytes },
      onResult(index, result) {
        results[index] = result;
      },
      onAccumulators: (bytes, stage) => updates.push([bytes, stage]),
    });
    // Nobody has seen the results yet, so a job that only computes them can throw them away.
    const startsAgain = (error: HibanaError): boolean => {
      if (error._tag !== "JobAbortedError" || !error.needsRerun || request.sink.traits.effects === "outside")
        return false;
      updates = updates.filter(([, stage]) => stage === "map");
      return true;
    };
    yield* driver.backgroundDone;
    // Finished map tasks will not run again, so their updates count even if the job fails or is cancelled.
    const applied = attempt(origin, () => applyUpdates(request, updates.splice(0)));
    yield* driver.cleaner.around(job).pipe(
      Effect.retry({ while: startsAgain, times: driver.settings.get("stage.maxConsecutiveAttempts") - 1 }),
      Effect.mapError((error) => withUserCause(origin, error)),
      Effect.onError(() => Effect.ignore(applied)),
    );
    yield* applied;
    return yield* attempt(origin, () => results.map((result) => decodeValue(result) as Result));
  });
}

function applyUpdates({ dataset, isRehearsal }: JobRequest, updates: readonly TaskUpdates[]): void {
  const kept = isRehearsal && updates.length > 0 ? keptByCache(dataset) : undefined;
  for (const [bytes, stage] of updates) {
    for (const [id, rddId, value] of decodeValue(bytes) as Update[]) {
      if (!kept || stage === "map" || kept.has(rddId)) dataset.driver.accumulators.get(id)?.deref()?.add(value);
    }
  }
}

/** The frames of the given partitions, at most `limit` records from each. */
export function collectFrames(request: Omit<JobRequest, "sink">, limit?: number): Work<Uint8Array[]> {
  const maxBytes = request.dataset.driver.settings.get("driver.maxResultSize");
  const ignores = limit === undefined ? "cuts" : undefined;
  return runJobThen({ ...request, ignores, sink: sink("collect", { maxBytes, limit }) }, (all) => all.flat());
}
