import { ClusterError } from "@hibana/core";
import type { SchedulerContext } from "../machine.ts";

const LONGEST_SILENCE_MS = 60_000;

/** Tells the user why tasks wait when no executor has a core. */
export class ResourceWatch {
  /** The latest word from the cluster manager. */
  reason = "the cluster manager has not granted an executor yet";
  private waitingSince: number | undefined;
  private warnAt = 0;
  private readonly context: SchedulerContext;

  constructor(context: SchedulerContext) {
    this.context = context;
  }

  /** Returns the error for the waiting jobs once they have waited too long. */
  review(isWaiting: boolean): ClusterError | undefined {
    const { settings, now } = this.context;
    if (!isWaiting) {
      this.waitingSince = undefined;
      return undefined;
    }
    if (this.waitingSince === undefined) {
      this.waitingSince = now;
      this.warnAt = now + settings.get("scheduler.resourceWarningDelay");
    }
    const waitedMs = now - this.waitingSince;
    const message = `Tasks have waited ${Math.round(waitedMs / 1000)} s for an executor: ${this.reason}`;
    if (waitedMs >= (settings.get("scheduler.resourceTimeout") ?? Infinity)) {
      this.waitingSince = undefined;
      return new ClusterError({ message: `${message}\nThe limit is scheduler.resourceTimeout.` });
    }
    if (now >= this.warnAt) {
      this.warnAt = now + Math.min(LONGEST_SILENCE_MS, Math.max(1000, 2 * waitedMs));
      this.context.command({ _tag: "Warn", message });
      this.context.publish({ _tag: "ResourcesAwaited", reason: this.reason });
    }
    return undefined;
  }
}
