import type { Compute } from "@hibana/task";
import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { HibanaError } from "../errors.ts";
import type { Location, RddNode } from "../graph.ts";
import type { ExecutorInfo } from "./cluster-manager.ts";

export interface Job {
  readonly rdd: RddNode;
  /** Distinct partitions of `rdd`. */
  readonly partitions: readonly number[];
  readonly sink: Compute;
  /** The action, such as `count`. */
  readonly operation: string;
  readonly callSite: string;
  readonly pool: string | undefined;
  readonly group: string | undefined;
  /** The most encoded result bytes to accept, or 0 for no limit. */
  readonly maxResultBytes: number;
  /** Called once for each partition, with its position in `partitions`. */
  onResult(index: number, result: Uint8Array): void;
  /** Called at most once for each result partition, and once ever for each map partition that this job ran. */
  onAccumulators(updates: Uint8Array, stage: "map" | "result"): void;
}

/** Cuts jobs into stages at their shuffles, and runs each stage once its parents' output exists. */
export class DagScheduler extends Context.Tag("hibana/DagScheduler")<
  DagScheduler,
  {
    /** Interrupting it cancels the job. */
    runJob(job: Job): Effect.Effect<void, HibanaError>;
    cancelJobGroup(group: string): Effect.Effect<void>;
    preferredLocations(rdd: RddNode, partition: number): Effect.Effect<readonly Location[]>;
    /** Forgets a shuffle that no job can reach any more. */
    removeShuffle(shuffleId: number): Effect.Effect<void>;
  }
>() {}

/** Places each stage's tasks on executors, and retries them. */
export class TaskScheduler extends Context.Tag("hibana/TaskScheduler")<
  TaskScheduler,
  {
    readonly executors: Effect.Effect<readonly ExecutorInfo[]>;
  }
>() {}
