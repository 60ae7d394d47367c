import * as Data from "effect/Data";

interface Explained {
  readonly message: string;
  readonly cause?: unknown;
}

/** A setting is unknown or has a bad value. */
export class ConfigError extends Data.TaggedError("ConfigError")<Explained> {}

/** An operator or action was used in a way that cannot work. */
export class UsageError extends Data.TaggedError("UsageError")<Explained> {}

/** A function captures something that cannot travel to executors. */
export class CaptureError extends Data.TaggedError("CaptureError")<Explained & { readonly variable: string }> {}

/** A file or folder is missing, unreadable or in the way. */
export class FileError extends Data.TaggedError("FileError")<Explained & { readonly path: string }> {}

/** A database cannot be reached, or refuses the driver. `code` is the SQLSTATE, if the server gave one. */
export class DatabaseError extends Data.TaggedError("DatabaseError")<
  Explained & { readonly code: string | undefined }
> {}

/** A task ran out of attempts. `cause` is what it threw. */
export class TaskFailedError extends Data.TaggedError("TaskFailedError")<
  Explained & { readonly stageId: number; readonly partition: number; readonly attempts: number }
> {}

/** The scheduler gave up on a job for a reason other than one task's error. */
export class JobAbortedError extends Data.TaggedError("JobAbortedError")<
  Explained & {
    /** Its results so far cannot be trusted, but running it again from the start may work. */ readonly needsRerun?: boolean;
  }
> {}

export class JobCancelledError extends Data.TaggedError("JobCancelledError")<Explained> {}

/** The cluster cannot be reached, or cannot run the application. */
export class ClusterError extends Data.TaggedError("ClusterError")<Explained> {}

/** A peer could not be reached (`unreachable`), or its handler failed. */
export class TransportError extends Data.TaggedError("TransportError")<Explained & { readonly unreachable: boolean }> {}

/** An executor could not store or read a block or a map output. */
export class StorageError extends Data.TaggedError("StorageError")<Explained> {}

/** Stops a state machine whose books do not add up, before it can give a wrong result. It is on in production. */
export function invariant(holds: unknown, rule: string): asserts holds {
  if (!holds) throw new Error(`This is a bug in Hibana, which broke its rule that ${rule}.`);
}

/** Every way in which an action can fail. */
export type HibanaError =
  | ConfigError
  | UsageError
  | CaptureError
  | FileError
  | DatabaseError
  | TaskFailedError
  | JobAbortedError
  | JobCancelledError
  | ClusterError;
