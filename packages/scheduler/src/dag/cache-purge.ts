import { invariant } from "@hibana/core";
import type { SchedulerContext } from "../machine.ts";
import type { TaskSchedulerMachine } from "../tasks/task-scheduler.ts";

/** Drops cached partitions that a rollback has made stale, once no killed task can write another. */
export class CachePurge {
  private readonly rddIds = new Set<number>();
  /** Tasks from this id on were launched after the rollback. */
  private firstSafeTaskId = 0;
  private dropsUnderWay = 0;
  private readonly tasks: TaskSchedulerMachine;
  private readonly context: SchedulerContext;

  constructor(tasks: TaskSchedulerMachine, context: SchedulerContext) {
    this.tasks = tasks;
    this.context = context;
  }

  /** While this holds, the cache may give stale partitions to a stage. */
  get isActive(): boolean {
    return this.rddIds.size > 0 || this.dropsUnderWay > 0;
  }

  add(rddIds: readonly number[]): void {
    for (const rddId of rddIds) this.rddIds.add(rddId);
    if (rddIds.length > 0) this.firstSafeTaskId = this.tasks.nextTaskId;
  }

  advance(): void {
    if (this.rddIds.size === 0) return;
    if (this.tasks.attempts.values().some(({ killed, launch }) => killed && launch.taskId < this.firstSafeTaskId))
      return;
    this.context.command({ _tag: "DropBlocks", rddIds: [...this.rddIds] });
    this.rddIds.clear();
    this.dropsUnderWay++;
  }

  dropped(): void {
    invariant(this.dropsUnderWay > 0, "a drop is confirmed once");
    this.dropsUnderWay--;
  }
}
