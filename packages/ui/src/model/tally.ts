import type { EventOf } from "@hibana/core";
import { emptyMetrics, type TaskMetrics } from "@hibana/task";
import { noTasks, type StageSummary, type TaskCounts } from "./run.ts";
import { addMetrics } from "./tasks.ts";

interface Owner {
  readonly tasks: TaskCounts;
  readonly totals: TaskMetrics;
}

/** What one executor has lately done for one stage. A task is counted once here, not three times over. */
export class Tally {
  readonly executorId: string;
  readonly stage: StageSummary | undefined;
  /** The executor's place among the stage's. */
  readonly position: number;
  isEmpty = true;
  private tasks = noTasks();
  private totals = emptyMetrics();

  constructor(executorId: string, stage: StageSummary | undefined) {
    this.executorId = executorId;
    this.stage = stage;
    this.position = stage ? stage.executorIds.push(executorId) - 1 : -1;
  }

  start(): void {
    this.tasks.running++;
  }

  end({ status, metrics }: EventOf<"TaskEnded">): void {
    const { tasks } = this;
    if (metrics) addMetrics(this.totals, metrics);
    tasks.running--;
    if (status === "succeeded") tasks.succeeded++;
    else if (status === "killed" || status === "commitDenied") tasks.killed++;
    else tasks.failed++;
  }

  /** Adds it all to the stage and to these others, and starts again from nothing. */
  emptyInto(app: Owner, executor: Owner | undefined): void {
    for (const owner of [app, executor, this.stage]) {
      if (!owner) continue;
      addCounts(owner.tasks, this.tasks);
      addMetrics(owner.totals, this.totals);
    }
    this.tasks = noTasks();
    this.totals = emptyMetrics();
    this.isEmpty = true;
  }
}

export function addCounts(sum: TaskCounts, more: TaskCounts): void {
  sum.running += more.running;
  sum.succeeded += more.succeeded;
  sum.failed += more.failed;
  sum.killed += more.killed;
}
