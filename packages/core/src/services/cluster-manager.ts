import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type * as Queue from "effect/Queue";
import type { ClusterError } from "../errors.ts";

export interface ExecutorInfo {
  readonly id: string;
  readonly host: string;
  readonly rack?: string | undefined;
  /** Task slots. A manager that grants them one at a time may start from zero. */
  readonly cores: number;
  readonly memoryBytes: number;
}

export type ClusterEvent =
  /** The executor answers on the transport from now on. Ids are never reused. */
  | { readonly _tag: "ExecutorAdded"; readonly executor: ExecutorInfo }
  | { readonly _tag: "ExecutorResized"; readonly executorId: string; readonly cores: number }
  | {
      readonly _tag: "ExecutorLost";
      readonly executorId: string;
      readonly reason: string;
      /** False for preemption, release and loss of the host: its tasks then keep their attempts. */
      readonly causedByApplication: boolean;
      /** Whether something else goes on serving its shuffle files. It may be sent again, as false, when that stops. */
      readonly shuffleFilesSurvive: boolean;
    }
  /** Why no executor has come yet, for the user. */
  | { readonly _tag: "Waiting"; readonly reason: string }
  /** No executor will ever come. Running and later jobs fail with this. */
  | { readonly _tag: "Failed"; readonly error: ClusterError };

export interface Demand {
  /** Tasks that could start now if there were free slots. */
  readonly pendingTasks: number;
  /** Running tasks by executor id, with those that queue there. */
  readonly runningTasks: ReadonlyMap<string, number>;
  /** For a manager that lends cores: each executor's tasks that have one, and how many resizes have been acted on. */
  readonly startedTasks?: ReadonlyMap<string, number>;
  readonly resizes?: ReadonlyMap<string, number>;
  /** Pending tasks by the host that they prefer. */
  readonly preferredHosts: ReadonlyMap<string, number>;
  /** Set under dynamic allocation. */
  readonly targetExecutors: number | undefined;
}

/** Finds executors for one application. Tasks then go to them over the `Transport`. */
export class ClusterManager extends Context.Tag("hibana/ClusterManager")<
  ClusterManager,
  {
    /** The task scheduler is its only reader. */
    readonly events: Queue.Dequeue<ClusterEvent>;
    /** The usual number of partitions: about the cores that the application will have. */
    readonly defaultParallelism: Effect.Effect<number>;
    /** Called when the demand has changed, at most once for each round of scheduling. */
    setDemand(demand: Demand): Effect.Effect<void>;
    /** Ends these executors. Each is then reported lost. */
    releaseExecutors(executorIds: readonly string[]): Effect.Effect<void>;
  }
>() {}
