import { type Demand, type HibanaError, JobCancelledError, type Location, type RddNode } from "@hibana/core";
import { tally } from "./collections.ts";
import { DagSchedulerMachine } from "./dag/dag-scheduler.ts";
import { Locator } from "./dag/locations.ts";
import { type Command, type Input, SchedulerContext, type SchedulerOptions } from "./machine.ts";
import type { MapOutputs } from "./outputs/map-outputs.ts";
import { DynamicAllocation } from "./tasks/allocation.ts";
import { ResourceWatch } from "./tasks/resource-watch.ts";
import { TaskSchedulerMachine } from "./tasks/task-scheduler.ts";

/** How often the checks that depend on time alone are made. */
const REVIEW_INTERVAL_MS = 100;

/**
 * The whole scheduler as a state machine: an input and the time go in, and commands come out. It does no I/O and reads
 * no clock, so the same inputs always give the same commands.
 */
export class Scheduler {
  readonly outputs: MapOutputs;
  readonly tasks: TaskSchedulerMachine;
  readonly dag: DagSchedulerMachine;
  private readonly allocation: DynamicAllocation | undefined;
  private readonly resources: ResourceWatch;
  private readonly context: SchedulerContext;
  private reviewAt = 0;
  private speculateAt: number;
  /** Set once no job can run any more. */
  private refusal: HibanaError | undefined;

  constructor(options: SchedulerOptions) {
    const { settings } = options;
    this.context = new SchedulerContext(options);
    this.outputs = this.context.outputs;
    this.tasks = new TaskSchedulerMachine(options, this.context);
    this.dag = new DagSchedulerMachine(this.tasks, this.context);
    this.resources = new ResourceWatch(this.context);
    this.speculateAt = settings.get("speculation") ? 0 : Infinity;
    if (settings.get("dynamicAllocation.enabled")) this.allocation = new DynamicAllocation(this.tasks, this.context);
  }

  /** When it next needs a `Woken` input, or `Infinity`. */
  get wakeAt(): number {
    const { dag } = this;
    if (dag.jobs.size > 0) return Math.min(this.reviewAt, this.speculateAt, dag.retryAt, this.tasks.relaxesAt);
    return this.allocation?.isSettled === false && !this.refusal ? this.reviewAt : Infinity;
  }

  step(input: Input, now: number): Command[] {
    const { context } = this;
    context.begin(now);
    this.apply(input);
    this.dag.resubmitIfDue();
    if (now >= this.speculateAt) {
      this.speculateAt = now + Math.max(1, context.settings.get("speculation.interval"));
      this.tasks.findStragglers();
    }
    if (now >= this.reviewAt) this.review();
    this.tasks.schedule(this.outputs.epoch);
    return context.end();
  }

  demand(): Demand {
    const { executors, sets, pools } = this.tasks;
    const runningTasks = new Map<string, number>();
    const preferredHosts = new Map<string, number>();
    const startedTasks = new Map<string, number>();
    const resizes = new Map<string, number>();
    for (const { id, load, running, resizeCount } of executors.byId.values()) {
      if (load > 0) runningTasks.set(id, load);
      startedTasks.set(id, running.size);
      resizes.set(id, resizeCount);
    }
    for (const set of sets) {
      if (!set.zombie) for (const [host, count] of set.tasks.hostCounts) tally(preferredHosts, host, count);
    }
    const targetExecutors = this.allocation?.target;
    return { pendingTasks: pools.root.pending, runningTasks, startedTasks, resizes, preferredHosts, targetExecutors };
  }

  preferredLocations(rdd: RddNode, partition: number): readonly Location[] {
    return new Locator(this.context).locate(rdd, partition);
  }

  private apply(input: Input): void {
    const { dag, tasks } = this;
    switch (input._tag) {
      case "TasksEnded":
        for (const report of input.reports) tasks.taskEnded(report);
        break;
      case "JobSubmitted":
        if (this.refusal) this.context.command({ _tag: "EndJob", jobId: input.jobId, error: this.refusal });
        else dag.submitJob(input.jobId, input.job);
        break;
      case "JobCancelled": {
        const job = dag.jobs.get(input.jobId);
        if (job) dag.endJob(job, input.error);
        break;
      }
      case "PartitionComputed":
        dag.partitionComputed(input.request);
        break;
      case "ShuffleRemoved":
        dag.removeShuffle(input.shuffleId);
        break;
      case "BlocksDropped":
        dag.purge.dropped();
        break;
      case "ExecutorAdded":
        tasks.addExecutor(input.executor);
        break;
      case "ExecutorResized":
        tasks.resizeExecutor(input.executorId, input.cores);
        break;
      case "ExecutorLost":
        if (!input.shuffleFilesSurvive) this.outputs.removeExecutor(input.executorId);
        tasks.removeExecutor(input.executorId, input.reason, input.causedByApplication);
        this.resources.reason = `executor ${input.executorId} was lost (${input.reason}), and none has replaced it`;
        break;
      case "Waiting":
        this.resources.reason = input.reason;
        break;
      case "Failed":
        this.refuseJobs(input.error);
        break;
      case "Stopped":
        this.refuseJobs(new JobCancelledError({ message: "The job was cancelled, because its context was stopped." }));
        break;
      case "Woken":
        break;
    }
  }

  private refuseJobs(error: HibanaError): void {
    this.refusal ??= error;
    this.endAllJobs(error);
  }

  private endAllJobs(error: HibanaError): void {
    for (const job of this.dag.jobs.values()) this.dag.endJob(job, error);
  }

  private review(): void {
    const { tasks, dag, outputs, context } = this;
    this.reviewAt = context.now + REVIEW_INTERVAL_MS;
    tasks.recallStuckQueues();
    if (context.settings.get("excludeOnFailure.enabled")) tasks.resolveUnschedulable();
    this.allocation?.review((executor) => dag.jobs.size > 0 && outputs.holdsOutput(executor.id));
    const hasCores = tasks.executors.byId.values().some((executor) => executor.cores > 0 && !executor.leaving);
    const error = this.resources.review(tasks.pools.root.pending > 0 && !hasCores);
    if (error) this.endAllJobs(error);
  }
}
