import { type ExecutorInfo, invariant, JobAbortedError } from "@hibana/core";
import type { CommitRequest, TaskLaunch, TaskMetrics, TaskReport } from "@hibana/task";
import { append, first } from "../collections.ts";
import type { SchedulerContext, SchedulerOptions } from "../machine.ts";
import { PoolTree } from "../pools/pool.ts";
import { type Attempt, describeTask, type Ending, errorOf, type Placement, statusOf } from "./attempt.ts";
import { ApplicationExclusions } from "./exclusion.ts";
import { Executor, type Executors } from "./executors.ts";
import { TaskSet, type TaskSetSpec } from "./task-set.ts";

/** A queue that has waited this long is stuck behind tasks that were not short after all. */
const QUEUE_PATIENCE_MS = 100;

/** Places task sets' tasks on executors, and follows each attempt to its end. */
export class TaskSchedulerMachine {
  readonly executors: Executors;
  readonly pools: PoolTree<TaskSet>;
  /** With the zombies. */
  readonly sets = new Set<TaskSet>();
  readonly attempts = new Map<number, Attempt>();
  /** When a set that has refused a core will accept it. */
  relaxesAt = Infinity;
  nextTaskId = 0;
  private readonly unlocated = new Set<TaskSet>();
  private readonly launches = new Map<string, TaskLaunch[]>();
  private readonly kills = new Map<string, number[]>();
  private readonly excluded: ApplicationExclusions;
  private readonly context: SchedulerContext;

  constructor(options: SchedulerOptions, context: SchedulerContext) {
    this.context = context;
    this.executors = context.executors;
    this.pools = new PoolTree(options.pools, options.policy, context);
    this.excluded = new ApplicationExclusions(context);
  }

  submit(spec: TaskSetSpec): TaskSet {
    const set = new TaskSet(spec, this.pools.poolFor(spec.pool), this.excluded, this.context);
    set.pool.members.add(set);
    this.sets.add(set);
    this.unlocated.add(set);
    set.settle();
    return set;
  }

  /** The set launches no more tasks, but those that are running may still succeed. */
  suspend(set: TaskSet): void {
    set.zombie = true;
    this.settle(set);
  }

  /** Kills the set's tasks, and ignores whatever they report. */
  discard(set: TaskSet): void {
    set.discarded = true;
    for (const attempt of set.attempts) this.kill(attempt);
    this.suspend(set);
  }

  /** Another attempt of the stage has finished this partition. */
  completePartition(set: TaskSet, partition: number): void {
    const index = set.indexOf(partition);
    if (index === undefined || set.isDone(index)) return;
    for (const loser of set.complete(index)) this.kill(loser);
    this.settle(set);
  }

  mayCommit({ taskId }: CommitRequest): boolean {
    const attempt = this.attempts.get(taskId);
    return (
      attempt !== undefined && !attempt.killed && attempt.set.spec.commits.request(attempt.launch.partition, taskId)
    );
  }

  taskEnded({ taskId, outcome, metrics }: TaskReport): void {
    const attempt = this.attempts.get(taskId);
    if (attempt) this.end(attempt, outcome, metrics);
  }

  addExecutor(info: ExecutorInfo): void {
    if (this.executors.byId.has(info.id)) return;
    this.executors.add(new Executor(info, this.context.now));
    this.context.publish({ _tag: "ExecutorAdded", executor: info });
  }

  resizeExecutor(executorId: string, cores: number): void {
    const executor = this.executors.byId.get(executorId);
    if (!executor) return;
    executor.cores = cores;
    executor.resizeCount++;
    this.context.publish({ _tag: "ExecutorResized", executorId, cores });
    this.startQueued(executor);
  }

  removeExecutor(executorId: string, reason: string, causedByApplication: boolean): void {
    const executor = this.executors.byId.get(executorId);
    if (!executor) return;
    this.executors.remove(executor);
    executor.cores = 0;
    for (const attempt of [...executor.running, ...executor.queued]) {
      // Reports lag behind a queue, so the culprit can be told only once tasks are launched one by one.
      if (causedByApplication) attempt.set.mayQueue = false;
      const blamed = causedByApplication && attempt.startedAt !== undefined;
      this.end(attempt, { _tag: "ExecutorLost", reason: `executor ${executorId} was lost: ${reason}`, blamed });
    }
    this.context.publish({ _tag: "ExecutorRemoved", executorId, reason });
  }

  releaseExecutors(executors: readonly Executor[]): void {
    if (executors.length === 0) return;
    for (const executor of executors) this.executors.retire(executor);
    this.context.command({ _tag: "ReleaseExecutors", executorIds: executors.map((executor) => executor.id) });
  }

  /** Ends a step: fills free cores and then queues, and sends each executor its orders in one batch. */
  schedule(epoch: number): void {
    const { executors, pools, context } = this;
    // With one executor there is no choice to make, so preferences are not even looked up.
    if (executors.byId.size !== 1 || context.settings.get("dynamicAllocation.enabled")) this.locateTasks();
    this.relaxesAt = Infinity;
    while (executors.free.size > 0 && pools.root.pending > 0 && this.fillCore(epoch)) {}
    while (executors.free.size === 0 && executors.roomy.size > 0 && pools.root.pending > 0) {
      // Nothing is queued past a set that must wait for a real core, or it would never get one.
      const set = pools.favourite();
      const placement = set.queueUnits > 0 ? set.place(executors.roomy) : undefined;
      if (!placement) break;
      this.launch(set, placement, epoch);
    }
    for (const [executorId, taskIds] of this.kills) context.command({ _tag: "Kill", executorId, taskIds });
    for (const [executorId, tasks] of this.launches) context.command({ _tag: "Launch", executorId, tasks });
    if (this.kills.size > 0) this.kills.clear();
    if (this.launches.size > 0) this.launches.clear();
  }

  findStragglers(): void {
    for (const set of this.sets) {
      if (set.zombie) continue;
      set.speculation?.findStragglers(set.attempts, set.spec.partitions.length);
      set.settle();
    }
  }

  /** Takes back queues that are stuck, if their tasks could run elsewhere or stand in another set's way. */
  recallStuckQueues(): void {
    for (const executor of this.executors.byId.values()) {
      const head = first(executor.queued);
      if (!head || this.context.now - head.launchedAt < QUEUE_PATIENCE_MS) continue;
      const othersWait = this.pools.root.pending > head.set.pending;
      if (this.executors.free.size === 0 && !othersWait && executor.cores > 0) continue;
      const stuck = [...executor.queued].filter((attempt) => !attempt.recalled && !attempt.killed);
      if (stuck.length === 0) continue;
      for (const attempt of stuck) attempt.recalled = true;
      executor.stalled = true;
      this.executors.refile(executor);
      this.context.command({
        _tag: "Recall",
        executorId: executor.id,
        taskIds: stuck.map(({ launch }) => launch.taskId),
      });
    }
  }

  /** A task that is excluded everywhere gets a fresh executor under dynamic allocation, or else fails its job. */
  resolveUnschedulable(): void {
    const { settings, now } = this.context;
    for (const set of this.sets) {
      const staying = this.executors.staying();
      if (staying.length === 0) continue;
      const error = set.whyUnschedulable(staying);
      if (!error) {
        set.unschedulableSince = undefined;
        continue;
      }
      const patience = settings.get("dynamicAllocation.enabled")
        ? settings.get("scheduler.excludeOnFailure.unschedulableTaskSetTimeout")
        : 0;
      const isNew = set.unschedulableSince === undefined;
      set.unschedulableSince ??= now;
      if (now - set.unschedulableSince >= patience) set.spec.onAbort(error);
      else if (isNew) this.releaseExecutors(staying.filter((executor) => executor.load === 0).slice(0, 1));
    }
  }

  private locateTasks(): void {
    for (const set of this.unlocated) {
      this.unlocated.delete(set);
      if (set.zombie) continue;
      try {
        const preferences = set.spec.partitions.map(set.spec.preferredLocations);
        if (preferences.some((locations) => locations.length > 0)) set.tasks.locate(preferences);
      } catch (cause) {
        const message = `The preferred locations of ${set.spec.label} could not be found: ${cause}`;
        set.spec.onAbort(new JobAbortedError({ message, cause }));
      }
    }
  }

  /** Gives one free core to the first set that will take one. */
  private fillCore(epoch: number): boolean {
    const favourite = this.pools.favourite();
    if (this.offerCore(favourite, epoch)) return true;
    return this.pools.inOrder().some((set) => set !== favourite && this.offerCore(set, epoch));
  }

  private offerCore(set: TaskSet, epoch: number): boolean {
    const placement = set.place(this.executors.free);
    if (placement) this.launch(set, placement, epoch);
    else if (set.tasks.size > 0) this.relaxesAt = Math.min(this.relaxesAt, set.delay.relaxesAt);
    return placement !== undefined;
  }

  private launch(set: TaskSet, placement: Placement, epoch: number): void {
    const { index, executor, locality, speculative } = placement;
    invariant(!set.zombie && !executor.leaving, "only a live stage attempt launches tasks, on executors that stay");
    const { stageId, stageAttempt, partitions, plan } = set.spec;
    const launch: TaskLaunch = {
      taskId: this.nextTaskId++,
      stageId,
      stageAttempt,
      partition: partitions[index],
      attemptNumber: set.take(placement),
      epoch,
      planKey: plan.key,
    };
    const queueUnits = executor.load < executor.cores ? 0 : set.queueUnits;
    const attempt: Attempt = {
      index,
      executor,
      locality,
      speculative,
      launch,
      set,
      launchedAt: this.context.now,
      startedAt: undefined,
      info: undefined,
      queueUnits,
      killed: false,
      recalled: false,
    };
    this.attempts.set(launch.taskId, attempt);
    set.attempts.add(attempt);
    set.settle();
    append(this.launches, executor.id, launch);
    if (queueUnits === 0) this.start(attempt);
    else {
      executor.queued.add(attempt);
      executor.queuedUnits += queueUnits;
    }
    this.executors.refile(executor);
  }

  private start(attempt: Attempt): void {
    attempt.executor.running.add(attempt);
    attempt.startedAt = this.context.now;
    if (!this.context.listening) return;
    attempt.info = describeTask(attempt);
    this.context.publish({ _tag: "TaskStarted", task: attempt.info });
  }

  private dequeue(attempt: Attempt): void {
    if (attempt.executor.queued.delete(attempt)) attempt.executor.queuedUnits -= attempt.queueUnits;
  }

  private startQueued(executor: Executor): void {
    while (executor.running.size < executor.cores && executor.queued.size > 0) {
      const next = first(executor.queued) as Attempt;
      this.dequeue(next);
      this.start(next);
    }
    if (executor.load === 0) executor.idleSince = this.context.now;
    this.executors.refile(executor);
  }

  private kill(attempt: Attempt): void {
    if (attempt.killed) return;
    attempt.killed = true;
    append(this.kills, attempt.executor.id, attempt.launch.taskId);
  }

  private end(attempt: Attempt, ending: Ending, metrics?: TaskMetrics): void {
    const { set, executor, launch } = attempt;
    this.attempts.delete(launch.taskId);
    if (executor.running.delete(attempt)) executor.stalled = false;
    else this.dequeue(attempt);
    if (this.context.listening) this.announceEnd(attempt, ending, metrics);
    this.startQueued(executor);

    const matters = !set.discarded && !set.isDone(attempt.index);
    if (ending._tag !== "Succeeded") set.spec.commits.taskFailed(launch.partition, launch.taskId);
    else if (matters) {
      set.measure(attempt, metrics?.runMs ?? 0);
      for (const loser of set.complete(attempt.index, attempt)) this.kill(loser);
    }
    set.release(attempt, attempt.recalled && ending._tag === "Killed");
    this.settle(set);
    if (matters) this.report(attempt, ending);
  }

  private report(attempt: Attempt, ending: Ending): void {
    const { set } = attempt;
    if (ending._tag === "Succeeded") set.spec.onSuccess(attempt, ending);
    if (ending._tag === "FetchFailed") set.spec.onFetchFailure(attempt, ending);
    if (set.zombie || attempt.killed) return;
    const error =
      ending._tag === "Failed"
        ? set.countFailure(attempt, ending.error, ending.retryable)
        : ending._tag === "ExecutorLost" && ending.blamed
          ? set.countFailure(attempt, { name: "ExecutorLost", message: ending.reason, stack: "" }, true)
          : undefined;
    if (error) set.spec.onAbort(error);
  }

  private announceEnd(attempt: Attempt, ending: Ending, metrics: TaskMetrics | undefined): void {
    const task = attempt.info ?? describeTask(attempt);
    if (attempt.startedAt === undefined) {
      if (ending._tag === "Killed" || ending._tag === "ExecutorLost") return;
      this.context.publish({ _tag: "TaskStarted", task });
    }
    this.context.publish({ _tag: "TaskEnded", task, status: statusOf[ending._tag], metrics, error: errorOf(ending) });
  }

  private settle(set: TaskSet): void {
    if (!this.sets.has(set)) return;
    set.settle();
    if (!set.zombie || set.running > 0) return;
    this.sets.delete(set);
    this.unlocated.delete(set);
    this.pools.remove(set, set.pool);
    set.spec.plan.withdraw();
  }
}
