import type { Conf } from "@hibana/core";
import type { Erratic } from "./datasets.ts";

/**
 * A dataset in a simulated application. `parent` and `other` count backwards from the dataset before it and wrap round,
 * so any numbers are valid, and stay so while a scenario shrinks. The first dataset must be a source.
 */
export type DatasetSpec = {
  readonly cached?: boolean;
  /** How long a task takes in a stage that ends with this dataset. The default is 20. */
  readonly taskMs?: number;
} & (
  | {
      readonly kind: "source";
      readonly partitions: number;
      /** Records in each partition. The default is 3. */
      readonly records?: number;
      /** Partition `i` prefers host `hosts[i % hosts.length]`. */
      readonly hosts?: readonly number[];
    }
  | { readonly kind: "map"; readonly parent: number }
  | { readonly kind: "union"; readonly parent: number; readonly other: number }
  /**
   * An indeterminate shuffle routes records differently on every attempt, as round robin over unordered input does. The
   * scheduler is not told of an `undeclared` one, as with keys from `Math.random()`, nor of a `reordered` one.
   */
  | {
      readonly kind: "shuffle";
      readonly parent: number;
      readonly partitions: number;
      readonly indeterminate?: Erratic;
    }
  | { readonly kind: "join"; readonly parent: number; readonly other: number; readonly partitions: number }
  /** Shuffles the even and the odd partitions apart and unites them: right only if both halves saw the same parent. */
  | { readonly kind: "diamond"; readonly parent: number; readonly partitions: number }
  /** A join in which each partition is cut along `parent`'s maps into `pieces`, which all read `other`'s. */
  | {
      readonly kind: "split";
      readonly parent: number;
      readonly other: number;
      readonly partitions: number;
      readonly pieces: number;
    }
  /** Each partition of `parent` meets all of a shuffle of `other`, which an executor keeps for the stage's later tasks. */
  | {
      readonly kind: "broadcast";
      readonly parent: number;
      readonly other: number;
      readonly partitions: number;
      readonly indeterminate?: Erratic;
    }
  /** A shuffle by way of `mergers` tasks, which each write `width` reducers and make no print. */
  | {
      readonly kind: "merged";
      readonly parent: number;
      readonly mergers: number;
      readonly width: number;
      readonly indeterminate?: Erratic;
    }
);

export interface JobSpec {
  /** Virtual milliseconds from the start. */
  readonly at: number;
  /** Counts backwards from the last dataset. */
  readonly dataset: number;
  readonly pool?: string | undefined;
  /** Runs only this many partitions, as `take` does. */
  readonly firstPartitions?: number | undefined;
  /** Its tasks commit output files. */
  readonly saves?: boolean;
}

/** A place for one executor. One that is lost is replaced under a new id. */
export interface ExecutorSpec {
  /** Hosts 0 and 1 share a rack, as do 2 and 3, and so on. */
  readonly host: number;
  readonly cores: number;
}

/** `executor` and `job` are positions, which wrap round. */
export type Fault = { readonly at: number } & (
  | { readonly kind: "cancelJob"; readonly job: number }
  | { readonly kind: "delayMessages"; readonly forMs: number; readonly upToMs: number }
  | { readonly kind: "duplicateMessages"; readonly forMs: number }
  | ({ readonly executor: number } & ExecutorFault)
);

export type ExecutorFault =
  | {
      readonly kind: "crash";
      readonly noticedAfterMs: number;
      readonly blamed: boolean;
      readonly filesSurvive: boolean;
    }
  /** Messages to and from it are dropped until it is given up for lost. It lives on, and later ones get through. */
  | { readonly kind: "dropMessages"; readonly forMs: number }
  /** Other executors cannot fetch from it. */
  | { readonly kind: "refuseFetches"; readonly forMs: number }
  | { readonly kind: "straggle"; readonly forMs: number; readonly factor: number }
  | { readonly kind: "resize"; readonly forMs: number; readonly cores: number }
  /** Its next tasks throw, after they have committed. */
  | { readonly kind: "failTasks"; readonly count: number }
  | { readonly kind: "loseMapOutputs"; readonly count: number }
  | { readonly kind: "loseCachedBlocks"; readonly count: number };

/** Everything about one run. It is plain data, and the same scenario always runs the same way. */
export interface Scenario {
  readonly datasets: readonly DatasetSpec[];
  readonly jobs: readonly JobSpec[];
  readonly executors: readonly ExecutorSpec[];
  readonly faults?: readonly Fault[];
  readonly conf?: Conf;
  /** Decides the jitter in task times and message delays. */
  readonly seed?: number;
}
