import { setImmediate } from "node:timers";
import { runtime } from "@hibana/runtime";
import * as Cause from "effect/Cause";
import * as Runtime from "effect/Runtime";
import { failureReport, isHibanaError } from "./report.ts";

/** `isFatal` means that the program has no handler, so that the process ends with 1. */
type Witness = (error: unknown, isFatal: boolean) => void;

let witness: Witness;

function hear(thrown: unknown, isFatal: boolean): void {
  // `Effect.runPromise` wraps what it fails with.
  const error = Runtime.isFiberFailure(thrown) ? Cause.squash(thrown[Runtime.FiberFailureCauseId]) : thrown;
  const isReported = isFatal && isHibanaError(error);
  if (isReported) console.error(failureReport(error));
  witness(error, isFatal);
  if (isReported) process.exit(1);
}

function onUncaught(thrown: unknown): void {
  hear(thrown, process.listenerCount("uncaughtException") === 0);
}

/** To listen is to handle, so what is not reported here is rejected again with nobody listening. */
function onRejection(thrown: unknown): void {
  if (process.listenerCount("unhandledRejection") > 1) {
    hear(thrown, false);
    return;
  }
  onUncaught(thrown);
  process.off("unhandledRejection", onRejection);
  void Promise.reject(thrown);
  setImmediate(watchUncaught, witness);
}

/** Tells of each error that nothing catches. When one of Hibana's ends the process, a report replaces the runtime's dump. */
export function watchUncaught(listener: Witness): void {
  witness = listener;
  process.off("uncaughtExceptionMonitor", onUncaught).on("uncaughtExceptionMonitor", onUncaught);
  if (runtime.monitorsRejections) return;
  process.off("unhandledRejection", onRejection).prependListener("unhandledRejection", onRejection);
}
