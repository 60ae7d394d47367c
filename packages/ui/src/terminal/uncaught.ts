import { setImmediate } from "node:timers";
import type { HibanaError } from "@hibana/core";
import { runtime } from "@hibana/runtime";
import * as Cause from "effect/Cause";
import * as Runtime from "effect/Runtime";
import { failureReport, isHibanaError } from "./report.ts";

/** `Effect.runPromise` wraps what it fails with. */
function ownErrorIn(thrown: unknown): HibanaError | undefined {
  const error = Runtime.isFiberFailure(thrown) ? Cause.squash(thrown[Runtime.FiberFailureCauseId]) : thrown;
  return isHibanaError(error) ? error : undefined;
}

function onUncaught(thrown: unknown): void {
  const error = ownErrorIn(thrown);
  if (!error || process.listenerCount("uncaughtException") > 0) return;
  console.error(failureReport(error));
  process.exit(1);
}

/** To listen is to handle, so what is not reported here is rejected again with nobody listening. */
function onRejection(thrown: unknown): void {
  if (process.listenerCount("unhandledRejection") > 1) return;
  onUncaught(thrown);
  process.off("unhandledRejection", onRejection);
  void Promise.reject(thrown);
  setImmediate(reportUncaughtFailures);
}

/** When one of Hibana's errors is about to end the process, prints the report in place of the runtime's dump. */
export function reportUncaughtFailures(): void {
  process.off("uncaughtExceptionMonitor", onUncaught).on("uncaughtExceptionMonitor", onUncaught);
  if (runtime.monitorsRejections) return;
  process.off("unhandledRejection", onRejection).prependListener("unhandledRejection", onRejection);
}
