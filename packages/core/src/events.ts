import type { TaskLaunch, TaskMetrics } from "@hibana/task";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Runtime from "effect/Runtime";
import type { RddNode } from "./graph.ts";
import type { ExecutorInfo } from "./services/cluster-manager.ts";
import type { SchedulingMode } from "./services/scheduling.ts";

/** One dataset in a stage. */
export interface RddInfo extends Pick<RddNode, "id" | "operation" | "callSite" | "name" | "numPartitions" | "level"> {
  /** Whether every partition is in the cache, in which case its ancestors are not listed. */
  readonly cached: boolean;
  /** What the planner has it read, skip or shuffle, in words. */
  readonly notes?: readonly string[] | undefined;
  /** Narrow parents are in the same stage, and shuffled ones end a parent stage. */
  readonly parentIds: readonly number[];
}

export interface StageInfo {
  /** A shuffle keeps its stage id from job to job. */
  readonly stageId: number;
  /** The shuffle that it writes, or `undefined` for a job's last stage. */
  readonly shuffleId: number | undefined;
  readonly operation: string;
  readonly callSite: string;
  readonly numPartitions: number;
  readonly parentIds: readonly number[];
  /** The stage's own dataset comes first. */
  readonly rdds: readonly RddInfo[];
  /** Whether its output exists already. It then lists only its own dataset, and no parents. */
  readonly skipped: boolean;
}

/** How near a task runs to its data. `none` means that it had no preference. */
export type Locality = "process" | "node" | "none" | "rack" | "any";

export interface TaskInfo extends Omit<TaskLaunch, "epoch" | "planKey"> {
  readonly executorId: string;
  readonly host: string;
  readonly locality: Locality;
  readonly speculative: boolean;
  /** When it was sent to the executor, where a short task may queue. */
  readonly launchTime: number;
  /** When it got a core, as far as the driver can tell. */
  readonly startTime: number;
}

export type TaskStatus = "succeeded" | "failed" | "fetchFailed" | "commitDenied" | "killed" | "executorLost";

export type EndStatus = "succeeded" | "failed" | "cancelled";

export interface EventError {
  /** Empty if what was thrown was not an error. */
  readonly name: string;
  readonly message: string;
  readonly stack?: string | undefined;
  /** Its first few other properties, as text. */
  readonly fields?: Readonly<Record<string, string>> | undefined;
  readonly cause?: EventError | undefined;
}

/** Each event's fields, by its tag. */
interface EventFields {
  ApplicationStarted: unknown;
  JobStarted: {
    jobId: number;
    operation: string;
    callSite: string;
    pool: string | undefined;
    group: string | undefined;
    /** In order of id, so the job's own stage is last. A failure may bring in more, through `StageSubmitted`. */
    stages: readonly StageInfo[];
  };
  JobEnded: { jobId: number; status: EndStatus; error: EventError | undefined };
  /** The error that the program gets. It follows the `JobEnded` of any job that it comes from. */
  ActionFailed: { operation: string; callSite: string; group: string | undefined; error: EventError };
  StageSubmitted: {
    stage: StageInfo;
    stageAttempt: number;
    /** Every job that needs it. */
    jobIds: readonly number[];
    pool: string;
    /** Only the missing partitions run. */
    numTasks: number;
  };
  /** One for each `StageSubmitted`. Killed tasks may end after it. */
  StageEnded: { stageId: number; stageAttempt: number; status: EndStatus; reason: string | undefined };
  TaskStarted: { task: TaskInfo };
  /** One for each `TaskStarted`. A task that was lost with its executor has no metrics. */
  TaskEnded: { task: TaskInfo; status: TaskStatus; metrics: TaskMetrics | undefined; error: EventError | undefined };
  /** A copy of a persisted partition was stored or moved. With a `tier` of `null`, the executor no longer has it. */
  BlockUpdated: {
    rddId: number;
    partition: number;
    executorId: string;
    tier: "memory" | "disk" | "offHeap" | null;
    bytes: number;
  };
  ExecutorAdded: { executor: ExecutorInfo };
  ExecutorResized: { executorId: string; cores: number };
  ExecutorRemoved: { executorId: string; reason: string };
  /** It gets no tasks of this stage, or with no `stageId` none at all until `until`. */
  ExecutorExcluded: { executorId: string; stageId: number | undefined; until: number | undefined };
  /** What its tasks wrote to standard output and standard error. */
  ExecutorPrinted: { executorId: string; text: string };
  /** Dynamic allocation wants this many executors. */
  ExecutorTargetChanged: { target: number };
  /** Sent before the first stage that runs in the pool, and again if the pool has stood empty since. */
  PoolActivated: { name: string; parent: string | undefined; mode: SchedulingMode; weight: number; minShare: number };
  /** Tasks are waiting and no executor has a core for them. */
  ResourcesAwaited: { reason: string };
}

/** What listeners hear. It is plain data, and `time` is in milliseconds since 1970. */
export type HibanaEvent = {
  [Tag in keyof EventFields]: { readonly _tag: Tag; readonly time: number } & Readonly<EventFields[Tag]>;
}[keyof EventFields];

export type EventOf<Tag extends HibanaEvent["_tag"]> = Extract<HibanaEvent, { readonly _tag: Tag }>;

export type Listener = (event: HibanaEvent) => void;

export class EventBus extends Context.Tag("hibana/EventBus")<
  EventBus,
  {
    /** Lets a publisher skip building events that nobody would hear. */
    readonly hasListeners: () => boolean;
    publish(event: HibanaEvent): void;
    /** Returns the function that removes the listener. */
    subscribe(listener: Listener): () => void;
  }
>() {
  static readonly layer: Layer.Layer<EventBus> = Layer.effect(
    EventBus,
    Effect.map(Effect.runtime<never>(), (runtime) => {
      const listeners = new Set<Listener>();
      return {
        hasListeners: () => listeners.size > 0,
        publish(event) {
          for (const listener of listeners) {
            try {
              listener(event);
            } catch (error) {
              Runtime.runFork(runtime, Effect.logError("a listener threw, and the job goes on:", error));
            }
          }
        },
        subscribe(listener) {
          listeners.add(listener);
          return () => void listeners.delete(listener);
        },
      };
    }),
  );
}
