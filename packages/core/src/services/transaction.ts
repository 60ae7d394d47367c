import type { SinkCall } from "@hibana/task";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { type HibanaError, JobCancelledError } from "../errors.ts";

/** Runs a sink on every partition, and gives one result for each. */
export type RunJob = <Result>(sink: SinkCall<Result>) => Effect.Effect<readonly Result[], HibanaError>;

/** A save in two phases. Files, `saveTo` and databases all are one. */
export interface Transaction<Result, Value> {
  /** Stages a partition where no reader sees it. It ends with `task.claimCommit()`. */
  readonly sink: SinkCall<Result>;
  /** Publishes what one attempt of each partition staged. */
  commit(results: readonly Result[]): Effect.Effect<Value, HibanaError>;
  /** Runs if the job or the commit fails or is cancelled. What must run in any case belongs to the scope. */
  abort?(error: HibanaError): Effect.Effect<void>;
}

export function transact<Result, Value>(
  runJob: RunJob,
  open: Effect.Effect<Transaction<Result, Value>, HibanaError, Scope.Scope>,
): Effect.Effect<Value, HibanaError> {
  const errorOf = (cause: Cause.Cause<HibanaError>): HibanaError =>
    Cause.isInterruptedOnly(cause)
      ? new JobCancelledError({ message: "The save was cancelled." })
      : (Cause.originalError(Cause.squash(cause)) as HibanaError);
  return Effect.scoped(
    Effect.flatMap(open, ({ sink, commit, abort }) =>
      Effect.onError(Effect.flatMap(runJob(sink), commit), (cause) => abort?.(errorOf(cause)) ?? Effect.void),
    ),
  );
}
