import { rmSync } from "node:fs";
import { askDriver, type Host, MayCommit } from "../contract/host.ts";
import { emptyMetrics, type TaskLaunch, type TaskMetrics } from "../contract/messages.ts";
import type { Task } from "../contract/operator.ts";
import type { ThreadPlugins } from "../contract/plugins.ts";
import { CommitDenied } from "../failures.ts";
import { taskScratchDir } from "../files/scratch.ts";
import type { TaskContext } from "../shared/task-context.ts";
import { collectIfDue } from "./collector.ts";

export class TaskKilled extends Error {
  override name = "TaskKilled";
}

/** One accumulator's total within one attempt, as added by one dataset's functions or (for -1) by the action's. */
export interface AccumulatorUpdate {
  readonly id: number;
  readonly rddId: number;
  value: unknown;
}

let running: Attempt | undefined;

/** The attempt that this thread is running, if it is running one. */
export function currentAttempt(): Attempt | undefined {
  return running;
}

export class Attempt implements Task {
  readonly launch: TaskLaunch;
  readonly host: Host;
  readonly plugins: ThreadPlugins;
  readonly metrics: TaskMetrics = emptyMetrics();
  readonly accumulatorUpdates: AccumulatorUpdate[] = [];
  inputFailure: Task["inputFailure"];
  /** Whether it has opened a function that is not proven to leave every object as it is. */
  mayChangeObjects = false;
  /** Made when a function first asks for it. */
  context: TaskContext | undefined;
  private readonly cleanUps: Array<() => unknown> = [];
  private controller: AbortController | undefined;
  private scratch: string | undefined;

  constructor(launch: TaskLaunch, host: Host, plugins: ThreadPlugins) {
    this.launch = launch;
    this.host = host;
    this.plugins = plugins;
    running = this;
  }

  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    return this.controller.signal;
  }

  abort(): void {
    this.controller ??= new AbortController();
    this.controller.abort(new TaskKilled("The task was cancelled"));
  }

  checkCancelled(): void {
    collectIfDue(this.metrics.peakMemoryBytes);
    if (this.host.isCancelled()) throw new TaskKilled("The task was cancelled");
  }

  defer(cleanUp: () => unknown): void {
    this.cleanUps.push(cleanUp);
  }

  scratchDir(): string {
    this.scratch ??= taskScratchDir(this.host.localDir, this.launch.taskId);
    return this.scratch;
  }

  claimCommit(): void {
    const { taskId, stageId, stageAttempt, partition } = this.launch;
    if (askDriver(this.host, MayCommit, { taskId, stageId, stageAttempt, partition }) !== true) {
      throw new CommitDenied(`Another attempt commits partition ${partition}`);
    }
  }

  /** Runs every clean-up, and then throws the first error that any of them threw. */
  async end(): Promise<void> {
    const errors: unknown[] = [];
    for (let cleanUp = this.cleanUps.pop(); cleanUp; cleanUp = this.cleanUps.pop()) {
      try {
        await cleanUp();
      } catch (error) {
        errors.push(error);
      }
    }
    running = undefined;
    if (this.scratch) rmSync(this.scratch, { recursive: true, force: true });
    if (errors.length > 0) throw errors[0];
  }
}
