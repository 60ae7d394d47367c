/** One attempt at one partition. It is small: the code and lineage are in the stage's plan. */
export interface TaskLaunch {
  /** Unique in the application. */
  readonly taskId: number;
  readonly stageId: number;
  readonly stageAttempt: number;
  readonly partition: number;
  /** 0 for a partition's first attempt in this stage attempt. */
  readonly attemptNumber: number;
  /** The map-output epoch at launch. */
  readonly epoch: number;
  /** The shared object that holds the `StagePlan`. */
  readonly planKey: string;
}

const NO_METRICS = {
  runMs: 0,
  inputBytes: 0,
  inputRecords: 0,
  /** Rows that a reader passed over unread, because no filter could have let them through. */
  skippedRecords: 0,
  outputBytes: 0,
  outputRecords: 0,
  shuffleReadBytes: 0,
  shuffleReadRecords: 0,
  shuffleWriteBytes: 0,
  shuffleWriteRecords: 0,
  fetchWaitMs: 0,
  spilledBytes: 0,
  peakMemoryBytes: 0,
};

export type TaskMetrics = typeof NO_METRICS;

export function emptyMetrics(): TaskMetrics {
  return { ...NO_METRICS };
}

/** Something thrown, as plain data. */
export interface ErrorReport {
  readonly name: string;
  readonly message: string;
  readonly stack: string;
  /** Set for the engine's own errors that the driver treats apart from others. */
  readonly fault?: "blockLost" | "unshippable" | undefined;
  /** The error's class, own fields and cause, or the thrown value if it was no error, encoded as a record. */
  readonly details?: Uint8Array | undefined;
}

export interface ShuffleBlockOrigin {
  readonly shuffleId: number;
  /** Absent when the driver knew of no location. */
  readonly map?: { readonly mapIndex: number; readonly mapId: number; readonly executorId: string } | undefined;
  /** Whether the holder itself could not be reached, as opposed to one block being missing or damaged. */
  readonly unreachable: boolean;
}

/** Digests of a map task's records, with and without their order. They show whether a second run has given others. */
export interface MapPrint {
  readonly ordered: number;
  readonly unordered: number;
}

/**
 * What a map task digests: nothing if it is proven to repeat itself, and the input of a map-side combine if the
 * combining functions are.
 */
export type PrintScope = "nothing" | "input" | "output";

export type TaskOutcome =
  | {
      readonly _tag: "Succeeded";
      /** A result task's encoded value. */
      readonly result?: Uint8Array | undefined;
      /** A map task's bytes for each reducer. */
      readonly mapSizes?: Float64Array | undefined;
      readonly mapPrint?: MapPrint | undefined;
      readonly accumulators?: Uint8Array | undefined;
    }
  /** `retryable` is false when another attempt would only fail the same way. */
  | { readonly _tag: "Failed"; readonly error: ErrorReport; readonly retryable: boolean }
  | { readonly _tag: "FetchFailed"; readonly origin: ShuffleBlockOrigin; readonly message: string }
  | { readonly _tag: "CommitDenied" }
  | { readonly _tag: "Killed" };

export interface TaskReport {
  readonly taskId: number;
  readonly outcome: TaskOutcome;
  readonly metrics: TaskMetrics;
}
