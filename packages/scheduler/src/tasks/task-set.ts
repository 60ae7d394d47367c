import {
  type HibanaError,
  invariant,
  JobAbortedError,
  type Location,
  type PublishedPlan,
  TaskFailedError,
} from "@hibana/core";
import type { ErrorReport, TaskOutcome } from "@hibana/task";
import type { SchedulerContext } from "../machine.ts";
import type { CommitPermits } from "../outputs/commit-permits.ts";
import type { Leaf, Pool } from "../pools/pool.ts";
import type { Attempt, Placement } from "./attempt.ts";
import { DelayScheduling } from "./delay.ts";
import { type ApplicationExclusions, StageExclusions } from "./exclusion.ts";
import { type Executor, QUEUE_UNITS_PER_CORE } from "./executors.ts";
import { type Admission, PendingTasks } from "./pending-tasks.ts";
import { Speculation } from "./speculation.ts";

export type Success = Extract<TaskOutcome, { _tag: "Succeeded" }>;
export type FetchFailed = Extract<TaskOutcome, { _tag: "FetchFailed" }>;

/** One attempt at a stage, as the DAG scheduler hands it over. */
export interface TaskSetSpec {
  readonly jobId: number;
  readonly stageId: number;
  readonly stageAttempt: number;
  /** The stage's operation and call site. */
  readonly label: string;
  readonly pool: string | undefined;
  readonly partitions: readonly number[];
  readonly plan: PublishedPlan;
  readonly commits: CommitPermits;
  preferredLocations(partition: number): readonly Location[];
  /** None of these is called once the set is discarded. */
  onSuccess(attempt: Attempt, outcome: Success): void;
  onFetchFailure(attempt: Attempt, outcome: FetchFailed): void;
  onAbort(error: HibanaError): void;
}

/** Tasks shorter than this are launched ahead, up to `QUEUE_MS` of them for each core. */
const SHORT_TASK_MS = 5;
const QUEUE_MS = 10;

const OPEN_TO_ALL: Admission = { barsStage: () => false, barsTask: () => false };

/** The progress of one stage attempt's tasks. */
export class TaskSet implements Leaf {
  readonly kind = "stage";
  readonly name: string;
  readonly weight = 1;
  readonly minShare = 0;
  readonly jobId: number;
  readonly stageId: number;
  running = 0;
  pending = 0;
  waitingSince = 0;

  readonly spec: TaskSetSpec;
  readonly pool: Pool<TaskSet>;
  readonly attempts = new Set<Attempt>();
  readonly tasks: PendingTasks;
  readonly delay: DelayScheduling;
  readonly speculation: Speculation | undefined;
  readonly exclusions: StageExclusions | undefined;
  /** Tasks that have not succeeded. */
  remaining: number;
  /** A zombie launches nothing, but lasts until its attempts have ended. */
  zombie = false;
  /** A zombie whose results are not wanted. */
  discarded = false;
  /** Since when one of its tasks has been excluded from every executor. */
  unschedulableSince: number | undefined;
  /** Whether its tasks may be launched ahead. */
  mayQueue: boolean;

  private readonly done: Uint8Array;
  private readonly copies: Uint8Array;
  private readonly launches: Uint32Array;
  private readonly failures = new Map<number, { count: number; error: ErrorReport }>();
  private readonly excusedLosses = new Set<string>();
  private indexOfPartition: Map<number, number> | undefined;
  private successes = 0;
  /** A moving average of the tasks' run times. */
  private typicalMs = Infinity;
  private readonly admission: Admission;
  private readonly context: SchedulerContext;

  constructor(spec: TaskSetSpec, pool: Pool<TaskSet>, excluded: ApplicationExclusions, context: SchedulerContext) {
    const count = spec.partitions.length;
    this.name = `stage ${spec.stageId}.${spec.stageAttempt}`;
    this.jobId = spec.jobId;
    this.stageId = spec.stageId;
    this.spec = spec;
    this.pool = pool;
    this.context = context;
    this.remaining = count;
    this.done = new Uint8Array(count);
    this.copies = new Uint8Array(count);
    this.launches = new Uint32Array(count);
    this.tasks = new PendingTasks(count, context.executors);
    this.delay = new DelayScheduling(this.tasks, context);
    this.mayQueue = context.settings.get("scheduler.launchAhead");
    if (context.settings.get("speculation")) this.speculation = new Speculation(context);
    if (context.settings.get("excludeOnFailure.enabled"))
      this.exclusions = new StageExclusions(spec.stageId, excluded, context);
    this.admission = this.exclusions ?? OPEN_TO_ALL;
  }

  /** The room that one of its tasks takes in an executor's queue, or 0 if none may queue. */
  get queueUnits(): number {
    if (!this.mayQueue || this.typicalMs >= SHORT_TASK_MS) return 0;
    // A few quick tasks prove little, so the queue deepens with the evidence.
    return Math.ceil(QUEUE_UNITS_PER_CORE * Math.max(this.typicalMs / QUEUE_MS, 0.25 / this.successes));
  }

  place(candidates: ReadonlySet<Executor>): Placement | undefined {
    const near = this.tasks.size > 0 ? this.delay.place(candidates, this.admission, this.typicalMs) : undefined;
    return near ?? (candidates === this.context.executors.free ? this.speculation?.place(this.admission) : undefined);
  }

  /** Notes a launch, and returns its attempt number. */
  take(placement: Placement): number {
    this.tasks.delete(placement.index);
    this.speculation?.launched(placement);
    this.copies[placement.index]++;
    return this.launches[placement.index]++;
  }

  /** Notes that an attempt has ended. Unless the task is done or has another copy, it waits to be launched again. */
  release(attempt: Attempt, neverStarted: boolean): void {
    const { index } = attempt;
    invariant(this.attempts.has(attempt), "an attempt ends once");
    this.attempts.delete(attempt);
    this.speculation?.stragglers.delete(index);
    if (neverStarted && this.launches[index] === attempt.launch.attemptNumber + 1) this.launches[index]--;
    if (--this.copies[index] === 0 && !this.done[index]) this.tasks.add(index);
  }

  isDone(index: number): boolean {
    return this.done[index] === 1;
  }

  indexOf(partition: number): number | undefined {
    this.indexOfPartition ??= new Map(this.spec.partitions.map((each, index) => [each, index]));
    return this.indexOfPartition.get(partition);
  }

  measure({ index, startedAt }: Attempt, runMs: number): void {
    this.successes++;
    this.typicalMs =
      this.successes === 1 ? runMs : this.typicalMs + (runMs - this.typicalMs) / Math.min(this.successes, 8);
    this.speculation?.succeeded(index, Math.max(runMs, this.context.now - (startedAt ?? this.context.now)));
  }

  /** Marks a task as done, and returns its attempts that have not ended, other than the winner. */
  complete(index: number, winner?: Attempt): Attempt[] {
    invariant(!this.isDone(index), "a task is completed once");
    this.done[index] = 1;
    this.tasks.delete(index);
    this.speculation?.stragglers.delete(index);
    if (--this.remaining === 0) {
      this.zombie = true;
      this.exclusions?.stageSucceeded();
    }
    if (this.copies[index] === (winner ? 1 : 0)) return [];
    return [...this.attempts].filter((attempt) => attempt.index === index && attempt !== winner);
  }

  /** Counts a failure against a task. It returns the job's error if the task may not be tried again. */
  countFailure({ index, executor }: Attempt, error: ErrorReport, retryable: boolean): HibanaError | undefined {
    // A bad cached block has been dropped by now, so it is held against the task only if it is lost twice.
    if (error.fault === "blockLost" && !this.excusedLosses.has(`${index}:${error.message}`)) {
      this.excusedLosses.add(`${index}:${error.message}`);
      return undefined;
    }
    const count = (this.failures.get(index)?.count ?? 0) + 1;
    this.failures.set(index, { count, error });
    // With nowhere else to go, excluding the executor would only take the task's other attempts away.
    if (this.context.executors.byId.size > 1) this.exclusions?.taskFailed(index, executor);
    return retryable && count < this.context.settings.get("task.maxFailures") ? undefined : this.errorFor(index, "");
  }

  /** The job's error, if the next task is excluded from all of these executors. */
  whyUnschedulable(executors: readonly Executor[]): HibanaError | undefined {
    const index = this.zombie ? undefined : this.tasks.peek();
    if (index === undefined || !this.exclusions) return undefined;
    const { admission } = this;
    if (executors.some((each) => !admission.barsStage(each) && !admission.barsTask(index, each))) return undefined;
    return this.errorFor(index, " It is excluded from every executor (see the excludeOnFailure settings).");
  }

  /** Brings its counts, and those of its pools, up to date. */
  settle(): void {
    const pending = this.zombie ? 0 : this.tasks.size + (this.speculation?.stragglers.size ?? 0);
    const runningChange = this.attempts.size - this.running;
    const pendingChange = pending - this.pending;
    if (runningChange > 0 || this.pending === 0) this.waitingSince = this.context.now;
    this.running = this.attempts.size;
    this.pending = pending;
    this.pool.update(this, runningChange, pendingChange, this.context.now);
  }

  private errorFor(index: number, remark: string): HibanaError {
    const partition = this.spec.partitions[index];
    const task = `Partition ${partition} of ${this.spec.label}`;
    const failure = this.failures.get(index) ?? [...this.failures.values()].at(-1);
    const attempts = this.failures.get(index)?.count ?? 0;
    if (!failure) return new JobAbortedError({ message: `${task} cannot run.${remark}` });
    const fate = attempts === 0 ? "cannot run" : `failed ${attempts === 1 ? "once" : `${attempts} times`}`;
    const message = `${failure.error.name}: ${failure.error.message}\n${task} ${fate}.${remark}`;
    return new TaskFailedError({ message, cause: failure.error, stageId: this.stageId, partition, attempts });
  }
}
