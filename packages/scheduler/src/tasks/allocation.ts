import type { SchedulerContext } from "../machine.ts";
import type { Executor } from "./executors.ts";
import type { TaskSchedulerMachine } from "./task-scheduler.ts";

/** Dynamic allocation: asks for 1, 2, 4… more executors while tasks wait, and releases those that idle. */
export class DynamicAllocation {
  target: number;
  private readonly min: number;
  private readonly max: number;
  private increment = 1;
  private backlogSince: number | undefined;
  /** The initial executors are kept on order until there has been work, or time for them to idle. */
  private startedAt: number | undefined;
  private coresPerExecutor = 1;
  private readonly tasks: TaskSchedulerMachine;
  private readonly context: SchedulerContext;

  constructor(tasks: TaskSchedulerMachine, context: SchedulerContext) {
    const { settings } = context;
    this.tasks = tasks;
    this.context = context;
    this.max = settings.get("dynamicAllocation.maxExecutors") ?? Infinity;
    this.min = settings.get("dynamicAllocation.minExecutors");
    this.target = this.clamp(settings.get("dynamicAllocation.initialExecutors"));
  }

  /** Whether time alone may yet change something. */
  get isSettled(): boolean {
    return this.target <= this.min && this.tasks.executors.byId.size <= this.min;
  }

  /** `isNeeded` tells of executors that hold output which running jobs may read. */
  review(isNeeded: (executor: Executor) => boolean): void {
    const staying = this.tasks.executors.staying();
    for (const { cores } of staying) this.coresPerExecutor = Math.max(this.coresPerExecutor, cores);
    const target = this.nextTarget(staying.length);
    if (target !== this.target) this.context.publish({ _tag: "ExecutorTargetChanged", target });
    this.target = target;
    const surplus = staying.length - target;
    if (surplus <= 0) return;
    const idle = staying.values().filter((executor) => this.hasIdledOut(executor) && !isNeeded(executor));
    this.tasks.releaseExecutors(idle.take(surplus).toArray());
  }

  private nextTarget(live: number): number {
    const { settings, now } = this.context;
    const { pending, running } = this.tasks.pools.root;
    this.startedAt = this.tasks.nextTaskId + pending > 0 ? -Infinity : (this.startedAt ?? now);
    if (now - this.startedAt < settings.get("dynamicAllocation.executorIdleTimeout")) return this.target;

    const needsFresh = this.tasks.sets.values().some((set) => !set.zombie && set.unschedulableSince !== undefined);
    const needed = this.clamp(
      Math.max(Math.ceil((pending + running) / this.coresPerExecutor), needsFresh ? live + 1 : 0),
    );
    if (pending === 0 || needed <= this.target) {
      this.backlogSince = undefined;
      this.increment = 1;
      return Math.min(this.target, needed);
    }
    this.backlogSince ??= now;
    // With nothing on order, waiting cannot clear the backlog.
    const isDue =
      this.target === 0 || now - this.backlogSince >= settings.get("dynamicAllocation.schedulerBacklogTimeout");
    if (!isDue) return this.target;
    const target = Math.min(needed, Math.max(this.target, live) + this.increment);
    this.backlogSince = now;
    this.increment *= 2;
    return target;
  }

  private hasIdledOut(executor: Executor): boolean {
    const { settings, surroundings, now } = this.context;
    if (executor.load > 0) return false;
    const timeout = surroundings.holdsBlocks(executor.id)
      ? (settings.get("dynamicAllocation.cachedExecutorIdleTimeout") ?? Infinity)
      : settings.get("dynamicAllocation.executorIdleTimeout");
    return now - executor.idleSince >= timeout;
  }

  private clamp(count: number): number {
    return Math.min(this.max, Math.max(this.min, count));
  }
}
