import { append, tally } from "../collections.ts";
import type { SchedulerContext } from "../machine.ts";
import type { Executor } from "./executors.ts";
import type { Admission } from "./pending-tasks.ts";

/** Where one task set's tasks have failed, and so may not run. */
export class StageExclusions implements Admission {
  /** The tasks that failed on each executor. */
  private readonly failedTasks = new Map<Executor, Set<number>>();
  private readonly failuresOfTask = new Map<number, Executor[]>();
  private readonly barred = new Set<Executor>();
  private readonly barredOnHost = new Map<string, number>();
  private readonly stageId: number;
  private readonly application: ApplicationExclusions;
  private readonly context: SchedulerContext;

  constructor(stageId: number, application: ApplicationExclusions, context: SchedulerContext) {
    this.application = application;
    this.stageId = stageId;
    this.context = context;
  }

  taskFailed(index: number, executor: Executor): void {
    append(this.failuresOfTask, index, executor);
    const tasks = (this.failedTasks.get(executor) ?? new Set()).add(index);
    this.failedTasks.set(executor, tasks);
    const limit = this.context.settings.get("excludeOnFailure.stage.maxFailedTasksPerExecutor");
    if (tasks.size < limit || this.barred.has(executor)) return;
    this.barred.add(executor);
    tally(this.barredOnHost, executor.host, 1);
    this.context.publish({
      _tag: "ExecutorExcluded",
      executorId: executor.id,
      stageId: this.stageId,
      until: undefined,
    });
  }

  /** Only a stage that goes on to succeed shows that the executors were at fault, and not the code. */
  stageSucceeded(): void {
    for (const [executor, tasks] of this.failedTasks) this.application.blame(executor, tasks.size);
  }

  barsStage(executor: Executor): boolean {
    if (this.application.bars(executor)) return true;
    const limit = this.context.settings.get("excludeOnFailure.stage.maxFailedExecutorsPerNode");
    return this.barred.has(executor) || (this.barredOnHost.get(executor.host) ?? 0) >= limit;
  }

  barsTask(index: number, executor: Executor): boolean {
    const failures = this.failuresOfTask.get(index);
    if (!failures) return false;
    const { settings } = this.context;
    const onHost = failures.filter((other) => other.host === executor.host);
    const onExecutor = onHost.filter((other) => other === executor);
    return (
      onHost.length >= settings.get("excludeOnFailure.task.maxTaskAttemptsPerNode") ||
      onExecutor.length >= settings.get("excludeOnFailure.task.maxTaskAttemptsPerExecutor")
    );
  }
}

/** Executors and hosts that get no tasks at all for a while. */
export class ApplicationExclusions {
  /** When each of an executor's failures stops counting. */
  private readonly failures = new WeakMap<Executor, number[]>();
  private readonly executorsUntil = new Map<Executor, number>();
  private readonly hostsUntil = new Map<string, number>();
  private readonly context: SchedulerContext;

  constructor(context: SchedulerContext) {
    this.context = context;
  }

  blame(executor: Executor, failedTasks: number): void {
    const { settings, now } = this.context;
    const until = now + settings.get("excludeOnFailure.timeout");
    const recent = (this.failures.get(executor) ?? []).filter((expiry) => expiry > now);
    const failures = recent.concat(new Array(failedTasks).fill(until));
    this.failures.set(executor, failures);
    if (failures.length >= settings.get("excludeOnFailure.application.maxFailedTasksPerExecutor")) {
      this.exclude(executor, until);
    }
  }

  bars(executor: Executor): boolean {
    return Math.max(this.executorsUntil.get(executor) ?? 0, this.hostsUntil.get(executor.host) ?? 0) > this.context.now;
  }

  private exclude(executor: Executor, until: number): void {
    const { settings, now } = this.context;
    for (const [other, expiry] of this.executorsUntil) if (expiry <= now) this.executorsUntil.delete(other);
    this.executorsUntil.set(executor, until);
    this.context.publish({ _tag: "ExecutorExcluded", executorId: executor.id, stageId: undefined, until });
    const onHost = [...this.executorsUntil.keys()].filter((other) => other.host === executor.host);
    if (onHost.length >= settings.get("excludeOnFailure.application.maxFailedExecutorsPerNode")) {
      this.hostsUntil.set(executor.host, until);
    }
  }
}
