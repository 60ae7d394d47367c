import type { SchedulerContext } from "../machine.ts";
import type { Placement } from "./attempt.ts";
import type { Executor } from "./executors.ts";
import { type Admission, type PendingTasks, WAITING_LEVELS, type WaitingLevel } from "./pending-tasks.ts";

/** A near core frees up about once for each task's length, so a wait of more than a few is wasted. */
const WAIT_IN_TASK_LENGTHS = 2;
const SHORTEST_WAIT_MS = 10;

/** Delay scheduling for one task set: it refuses distant cores for a while, in the hope of a near one. */
export class DelayScheduling {
  /** When it will accept a more distant core than the one that it last refused. */
  relaxesAt = Infinity;
  private refusingSince: number | undefined;
  /** Once it has had to give way, near launches no longer restart its clock: cores would idle all over again. */
  private gaveWay = false;
  private readonly tasks: PendingTasks;
  private readonly context: SchedulerContext;

  constructor(tasks: PendingTasks, context: SchedulerContext) {
    this.tasks = tasks;
    this.context = context;
  }

  /** The nearest placement that is allowed now. `typicalMs` is how long the set's tasks take, if that is known. */
  place(candidates: ReadonlySet<Executor>, admission: Admission, typicalMs: number): Placement | undefined {
    const { tasks, context } = this;
    this.relaxesAt = Infinity;
    if (!tasks.isLocated) return tasks.find("none", candidates, admission);

    const start = this.refusingSince ?? context.now;
    let deadline = start;
    for (const level of WAITING_LEVELS) {
      const near = tasks.find(level, candidates, admission);
      if (near) return this.accept(near, deadline > start);
      if (tasks.couldRunAt(level)) deadline += this.waitAt(level, typicalMs);
      const mustWait = context.now < deadline;
      const indifferent = mustWait || level === "node" ? tasks.find("none", candidates, admission) : undefined;
      if (indifferent) return indifferent;
      if (!mustWait) continue;
      if (candidates === this.context.executors.free) [this.refusingSince, this.relaxesAt] = [start, deadline];
      return undefined;
    }
    const anywhere = tasks.find("any", candidates, admission);
    return anywhere && this.accept(anywhere, deadline > start);
  }

  private accept(placement: Placement, waited: boolean): Placement {
    this.gaveWay ||= waited;
    const { executor } = placement;
    const { free } = this.context.executors;
    const takesLastCore = free.size === 1 && executor.load === executor.cores - 1;
    if (takesLastCore && !this.gaveWay) this.refusingSince = undefined;
    return placement;
  }

  private waitAt(level: WaitingLevel, typicalMs: number): number {
    const { settings } = this.context;
    const longest = settings.get(`locality.wait.${level}`);
    return Math.min(longest, Math.max(SHORTEST_WAIT_MS, WAIT_IN_TASK_LENGTHS * typicalMs));
  }
}
