import { emptyMetrics, type TaskLaunch, type TaskOutcome, type TaskReport } from "@hibana/task";
import type { Simulation } from "./simulation.ts";
import { failure, startTask, type TaskRun } from "./task-run.ts";

/** How long a killed task takes to stop. It may finish first. */
const KILL_MS = 10;
/** Reports are held this long while tasks are queued, so that they go in batches. */
const BATCH_MS = 2;

/** An executor that keeps the real one's promises: tasks start in order, and each is reported once. */
export class SimulatedExecutor {
  readonly id: string;
  cores: number;
  alive = true;
  /** Whether the driver has been told that it is gone. */
  givenUp = false;
  servesFetches = true;
  slowdown = 1;
  failuresToCome = 0;
  /** Map output by task id, and then by reducer. */
  readonly files = new Map<number, readonly (readonly number[])[]>();
  readonly cache = new Map<string, readonly number[]>();
  /** What it has read of shuffles that every task of a stage reads whole, by plan and shuffle. */
  readonly kept = new Map<string, readonly number[]>();
  private queue: TaskLaunch[] = [];
  private readonly running = new Map<number, TaskRun>();
  private readonly received = new WeakSet<readonly TaskLaunch[]>();
  private readonly reports: TaskReport[] = [];
  private readonly world: Simulation;

  constructor(id: string, cores: number, world: Simulation) {
    this.id = id;
    this.cores = cores;
    this.world = world;
  }

  launch(tasks: readonly TaskLaunch[], mayBeRepeated: boolean): void {
    if (this.received.has(tasks)) return;
    if (mayBeRepeated) this.received.add(tasks);
    for (const task of tasks) this.queue.push(task);
    this.startTasks();
  }

  recall(taskIds: readonly number[]): void {
    const recalled = this.queue.filter(({ taskId }) => taskIds.includes(taskId));
    this.queue = this.queue.filter(({ taskId }) => !taskIds.includes(taskId));
    for (const { taskId } of recalled) this.report(taskId, { _tag: "Killed" }, 0);
  }

  kill(taskIds: readonly number[]): void {
    this.recall(taskIds);
    this.world.clock.after(KILL_MS, () => {
      for (const taskId of taskIds) this.end(taskId, () => ({ _tag: "Killed" }), KILL_MS);
    });
  }

  resize(cores: number): void {
    this.cores = cores;
    this.startTasks();
  }

  cacheBlock(key: string, records: readonly number[]): void {
    this.cache.set(key, records);
    if (!this.givenUp && !this.world.network.cutOff.has(this.id)) this.world.blocks.add(key, this.id);
  }

  private startTasks(): void {
    const { clock } = this.world;
    while (this.alive && this.running.size < this.cores && this.queue.length > 0) {
      const launch = this.queue.shift() as TaskLaunch;
      const run = startTask(launch, this, this.world);
      const runMs = run.taskMs * this.slowdown * (0.75 + clock.random() / 2);
      this.running.set(launch.taskId, run);
      clock.after(runMs, () => this.end(launch.taskId, () => this.finish(run), runMs));
    }
  }

  private finish(run: TaskRun): TaskOutcome {
    const outcome = run.finish();
    if (outcome._tag !== "Succeeded" || this.failuresToCome === 0) return outcome;
    this.failuresToCome--;
    return failure("an injected failure");
  }

  private end(taskId: number, conclude: () => TaskOutcome, runMs: number): void {
    if (!this.alive || !this.running.delete(taskId)) return;
    this.report(taskId, conclude(), runMs);
    this.startTasks();
  }

  private report(taskId: number, outcome: TaskOutcome, runMs: number): void {
    const metrics = emptyMetrics();
    metrics.runMs = runMs;
    this.reports.push({ taskId, outcome, metrics });
    if (this.queue.length === 0) this.flush();
    else if (this.reports.length === 1) this.world.clock.after(BATCH_MS, () => this.flush());
  }

  private flush(): void {
    if (!this.alive || this.reports.length === 0) return;
    const reports = this.reports.splice(0);
    this.world.network.send(this.id, () => this.world.dispatch({ _tag: "TasksEnded", executorId: this.id, reports }));
  }
}
