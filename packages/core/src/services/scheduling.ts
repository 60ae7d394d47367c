import type { SinkCall } from "@hibana/task";
import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { Origin } from "../driver/origin.ts";
import type { HibanaError } from "../errors.ts";
import type { Location, RddNode } from "../graph.ts";
import type { ShuffleBlockLocation } from "../protocol.ts";
import type { ExecutorInfo } from "./cluster-manager.ts";

export interface Job extends Origin {
  readonly rdd: RddNode;
  /** Distinct partitions of `rdd`. */
  readonly partitions: readonly number[];
  readonly sink: SinkCall;
  readonly pool: string | undefined;
  readonly group: string | undefined;
  /** Shared by jobs that read one result part by part. One fails if what the earlier ones read has been rolled back. */
  readonly series?: object | undefined;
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
    /** Calls back once the attempt has ended, however it ends, and at once if it has already. */
    whenEnded(taskId: number, callback: () => void): void;
  }
>() {}

/** The driver's record of where map output is. */
export class MapOutputTracker extends Context.Tag("hibana/MapOutputTracker")<
  MapOutputTracker,
  {
    /** Rises whenever output is unregistered. */
    readonly epoch: Effect.Effect<number>;
    /** A reducer's non-empty blocks in order of map index, or `null` while any map output is missing. */
    blocks(shuffleId: number, reducer: number): Effect.Effect<readonly ShuffleBlockLocation[] | null>;
  }
>() {}

export type SchedulingMode = "FIFO" | "FAIR";

/** A pool as users define it. */
export interface PoolSpec {
  /** How it orders what is inside it. The default is FIFO. */
  readonly schedulingMode?: SchedulingMode | undefined;
  /** The default is 1. */
  readonly weight?: number | undefined;
  /** Cores that it gets before weights count. The default is 0. */
  readonly minShare?: number | undefined;
  readonly pools?: PoolSpecs | undefined;
}

/** Pools by name. Names are unique across all levels. */
export type PoolSpecs = Readonly<Record<string, PoolSpec>>;

/** A pool or a stage attempt that has tasks to launch. A pool's figures cover everything inside it. */
export interface Contender {
  readonly kind: "pool" | "stage";
  readonly name: string;
  readonly weight: number;
  readonly minShare: number;
  /** Tasks that were launched and have not ended, with those that queue on an executor. */
  readonly running: number;
  /** Tasks that wait to be launched. */
  readonly pending: number;
  /** For a pool, those of its earliest stage that has tasks to launch. */
  readonly jobId: number;
  readonly stageId: number;
  /** When it last launched a task or, if that is later, when it began to have tasks to launch. */
  readonly waitingSince: number;
}

/** Decides who gets the next free core. It must be a pure function, so that the simulator can replay it. */
export interface Policy {
  /** Orders two members of a pool that has this mode. Negative means that `a` goes first. */
  compare(a: Contender, b: Contender, mode: SchedulingMode, now: number): number;
}

export class SchedulingPolicy extends Context.Tag("hibana/SchedulingPolicy")<SchedulingPolicy, Policy>() {}
