import { Buffer } from "node:buffer";
import { ship, UnshippableError } from "@hibana/closure";
import { preview } from "@hibana/records";
import { orElse } from "@hibana/runtime";
import { type ErrorReport, reviveError, type Snapshot } from "@hibana/task";
import * as Effect from "effect/Effect";
import { CaptureError, type HibanaError, TaskFailedError, UsageError } from "../errors.ts";
import { userLine } from "./call-site.ts";

/** An operator or action, and the line that called it. */
export interface Origin {
  /** Such as `map` or `count`. */
  readonly operation: string;
  /** The user's `file:line`. */
  readonly callSite: string;
}

export type Work<Value> = Effect.Effect<Value, HibanaError>;

export function explain({ operation, callSite }: Origin, cause: unknown): HibanaError {
  const message = `${operation} at ${callSite}: ${cause instanceof Error ? cause.message : preview(cause)}`;
  if (cause instanceof UnshippableError) return new CaptureError({ message, variable: cause.variable });
  return cause instanceof Misuse ? new UsageError({ message }) : new UsageError({ message, cause });
}

/** A bad argument. It reaches the user as a `UsageError` that names the call. */
export class Misuse extends Error {}

/** Runs code on the driver that may throw: a check of arguments, or a function of the user's. */
export function attempt<Value>(origin: Origin, work: () => Value): Work<Value> {
  return Effect.try({ try: work, catch: (cause) => explain(origin, cause) });
}

export function attemptAfter<In, Out>(origin: Origin, first: Work<In>, work: (input: In) => Out): Work<Out> {
  return Effect.flatMap(first, (input) => attempt(origin, () => work(input)));
}

/** Does the work now, but keeps any error for when the result is needed, so that only actions ever fail. */
export function now<Value>(work: () => Value): () => Value {
  try {
    const value = work();
    return () => value;
  } catch (error) {
    return () => {
      throw error;
    };
  }
}

export function snapshot<Value>(value: Value): Snapshot<Value> {
  const { shipment, ...facts } = ship(value);
  return { ...shipment, ...facts };
}

/** Shared variables are known by number, so one of another context would be taken for one of this. */
export function checkOwner(driver: object, args: Snapshot | undefined): void {
  if (args?.handles?.some((handle) => handle.belongsTo?.(driver) === false)) {
    throw new Misuse("the function uses a broadcast or an accumulator of another context.");
  }
}

/**
 * Whether the value, with all that it captures, is still what was shipped. Only then may the driver call it itself.
 * Shared variables never count as the same, as the driver's own do not behave like a task's.
 */
export function matchesSnapshot(value: unknown, { handles, bytes }: Snapshot): boolean {
  return orElse(() => !handles?.length && Buffer.compare(ship(value).shipment.bytes, bytes) === 0, false);
}

/** Gives a task's failure the user's own error as its cause, and names the line that threw. */
export function withUserCause(origin: Origin, error: HibanaError): HibanaError {
  if (error._tag !== "TaskFailedError") return error;
  const report = error.cause as ErrorReport;
  const cause = reviveError(report);
  if (report.fault === "unshippable") {
    const { variable } = cause as UnshippableError;
    return new CaptureError({ message: `${origin.operation} at ${origin.callSite}: ${report.message}`, variable });
  }
  const line = userLine(report.stack);
  const message = line === undefined ? error.message : `${error.message}\nIt was thrown at ${line}.`;
  const { stageId, partition, attempts } = error;
  return new TaskFailedError({ message, cause, stageId, partition, attempts });
}
