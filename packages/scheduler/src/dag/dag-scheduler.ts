import type { EndStatus, HibanaError, Job, RddNode } from "@hibana/core";
import { cached } from "@hibana/runtime";
import type { CacheRequest, MapPrint } from "@hibana/task";
import type { SchedulerContext } from "../machine.ts";
import type { MapOutputs } from "../outputs/map-outputs.ts";
import type { Attempt } from "../tasks/attempt.ts";
import type { TaskSchedulerMachine } from "../tasks/task-scheduler.ts";
import type { FetchFailed, Success } from "../tasks/task-set.ts";
import { CachePurge } from "./cache-purge.ts";
import { Derivations, type StaleData } from "./derivations.ts";
import {
  cacheChanged,
  cannotContinue,
  cannotPlan,
  cannotRollBack,
  type Rerun,
  resultTooLarge,
  tooManyAttempts,
} from "./errors.ts";
import { findInStage } from "./lineage.ts";
import { Locator } from "./locations.ts";
import { ActiveJob, type MapStage, type ResultStage, type Stage } from "./stage.ts";
import { StageGraph } from "./stage-graph.ts";

const NO_BYTES = new Uint8Array();
const NO_SIZES = new Float64Array();

/** The order of records counts only where the lineage promises one. */
function printFor(rdd: RddNode, print: MapPrint | undefined): number {
  return print?.[rdd.determinism === "determinate" ? "ordered" : "unordered"] ?? 0;
}

/** Runs each job's stages in order, and runs them again when their output is lost. */
export class DagSchedulerMachine {
  readonly jobs = new Map<number, ActiveJob>();
  readonly graph: StageGraph;
  readonly purge: CachePurge;
  /** When the stages in `retries` are submitted again. */
  retryAt = Infinity;
  private readonly retries = new Set<Stage>();
  private readonly derivations: Derivations;
  private readonly outputs: MapOutputs;
  private readonly tasks: TaskSchedulerMachine;
  private readonly context: SchedulerContext;

  constructor(tasks: TaskSchedulerMachine, context: SchedulerContext) {
    this.outputs = context.outputs;
    this.tasks = tasks;
    this.context = context;
    this.graph = new StageGraph(context);
    this.purge = new CachePurge(tasks, context);
    this.derivations = new Derivations(context.outputs);
  }

  submitJob(jobId: number, request: Job): void {
    const job = new ActiveJob(jobId, request);
    this.jobs.set(jobId, job);
    const ready = job.remaining > 0 ? this.graph.plan(this.graph.addJob(job)) : [];
    if (this.context.listening) {
      const { operation, callSite, pool, group } = request;
      const stages = this.graph.describeJob(job);
      this.context.publish({ _tag: "JobStarted", jobId, operation, callSite, pool, group, stages });
    }
    if (job.remaining === 0) this.endJob(job, undefined);
    for (const stage of ready) this.start(stage);
  }

  /** Stages that another job needs go on. */
  endJob(job: ActiveJob, error: HibanaError | undefined): void {
    if (!this.jobs.delete(job.id)) return;
    for (const stage of job.stages) {
      stage.jobs.delete(job);
      if (stage.jobs.size === 0) this.retire(stage, "cancelled", "no job needs it any more");
    }
    const status = !error ? "succeeded" : error._tag === "JobCancelledError" ? "cancelled" : "failed";
    const summary = error && { name: error._tag, message: error.message };
    this.context.publish({ _tag: "JobEnded", jobId: job.id, status, error: summary });
    this.context.command({ _tag: "EndJob", jobId: job.id, error });
  }

  removeShuffle(shuffleId: number): void {
    const shuffle = this.outputs.shuffles.get(shuffleId);
    if (shuffle) this.derivations.forgetShuffle(shuffle);
    this.outputs.shuffles.delete(shuffleId);
  }

  /** A cached partition that differs from its first run takes with it all that came of that. */
  partitionComputed(request: CacheRequest): void {
    const [stage, rdd] = this.askerOf(request) ?? [];
    if (!stage || !rdd) return;
    const { prints, isReliedOn } = this.derivations.ofCached(rdd);
    const print = printFor(rdd, request);
    const first = cached(prints, request.partition, () => ({ print, nextTaskId: this.tasks.nextTaskId }));
    // A task that ran beside the first is only turned down, and finds that one's copy when it is retried.
    if (first.print === print || request.taskId < first.nextTaskId) return;
    const stale = this.derivations.invalidate(rdd);
    if (isReliedOn || ++stage.owner.cacheChanges >= this.context.settings.get("stage.maxConsecutiveAttempts"))
      this.abort(stage, cacheChanged(rdd, request.partition));
    this.discard(stale, rdd);
  }

  /** The answer, once `partitionComputed` has had the request. */
  mayCache(request: CacheRequest): boolean {
    const [, rdd] = this.askerOf(request) ?? [];
    return !!rdd && this.derivations.ofCached(rdd).prints.get(request.partition)?.print === printFor(rdd, request);
  }

  private askerOf({ taskId, rddId }: CacheRequest): [Stage, RddNode | undefined] | undefined {
    const attempt = this.tasks.attempts.get(taskId);
    const stage =
      attempt && !attempt.killed && this.graph.stages.values().find(({ sets }) => sets.includes(attempt.set));
    return stage ? [stage, findInStage(stage.rdd, rddId)] : undefined;
  }

  resubmitIfDue(): void {
    this.purge.advance();
    if (this.context.now < this.retryAt) return;
    const stages = [...this.retries].sort((a, b) => a.id - b.id);
    this.retries.clear();
    this.retryAt = Infinity;
    for (const stage of stages) this.submit(stage);
  }

  private isIdle(stage: Stage): boolean {
    return this.graph.stages.has(stage) && !stage.live && stage.parents.size === 0 && !this.retries.has(stage);
  }

  private submit(stage: Stage): void {
    if (this.isIdle(stage)) for (const ready of this.graph.plan(stage)) this.start(ready);
  }

  private retryLater(stage: Stage): void {
    this.retries.add(stage);
    this.retryAt = Math.min(
      this.retryAt,
      this.context.now + Math.max(1, this.context.settings.get("stage.resubmitDelay")),
    );
  }

  private start(stage: Stage): void {
    if (!this.isIdle(stage)) return;
    if (stage.isIndeterminate && stage.kind === "map" && stage.shuffle.attempts > 0) this.rollBack(stage);
    const series = stage.kind === "result" && stage.job.request.series;
    if (series && this.derivations.isOutdated(series)) this.abort(stage, cannotContinue(stage));
    if (!this.graph.stages.has(stage)) return;
    // A rollback, perhaps for a stage that started just before, may have taken its input away.
    if (this.purge.isActive || !this.graph.hasInputs(stage)) {
      this.retryLater(stage);
      return;
    }
    this.derivations.record(stage);
    try {
      this.startAttempt(stage);
    } catch (cause) {
      this.abort(stage, cannotPlan(stage.label, cause));
    }
  }

  private startAttempt(stage: Stage): void {
    const { context, tasks } = this;
    const { owner, label } = stage;
    const plan = context.surroundings.publishPlan(stage.rdd, stage.sink, label);
    const locator = new Locator(context);
    const positions = stage.missingPositions();
    const set = tasks.submit({
      jobId: owner.id,
      stageId: stage.id,
      stageAttempt: stage.nextAttempt(),
      label,
      pool: owner.request.pool,
      partitions: positions.map((position) => stage.partitionAt(position)),
      plan,
      commits: stage.commits,
      preferredLocations: (partition) => locator.locate(stage.rdd, partition),
      onSuccess: (attempt, outcome) =>
        stage.kind === "map"
          ? this.mapSucceeded(stage, attempt, outcome)
          : this.resultArrived(stage, positions[attempt.index], attempt, outcome),
      onFetchFailure: (attempt, outcome) => this.fetchFailed(stage, attempt, outcome),
      onAbort: (error) => this.abort(stage, error),
    });
    stage.sets = [...stage.sets.filter((older) => older.running > 0), set];
    stage.live = set;
    if (!context.listening) return;
    context.publish({
      _tag: "StageSubmitted",
      stage: this.graph.describe(stage),
      stageAttempt: set.spec.stageAttempt,
      jobIds: Array.from(stage.jobs, (job) => job.id),
      pool: set.pool.name,
      numTasks: set.remaining,
    });
  }

  private resultArrived(stage: ResultStage, index: number, attempt: Attempt, outcome: Success): void {
    const { job } = stage;
    const { result = NO_BYTES, accumulators } = outcome;
    if (job.delivered[index]) return;
    job.resultBytes += result.length;
    const limit = job.request.maxResultBytes;
    if (limit > 0 && job.resultBytes > limit) {
      this.abort(stage, resultTooLarge(job));
      return;
    }

    job.delivered[index] = 1;
    job.remaining--;
    if (accumulators) {
      this.context.command({ _tag: "DeliverAccumulators", jobId: job.id, updates: accumulators, stage: "result" });
    }
    this.context.command({ _tag: "DeliverResult", jobId: job.id, index, result });
    this.shareSuccess(stage, attempt);
    if (job.remaining > 0) return;
    this.derivations.relyOn(stage);
    if (job.request.series) this.derivations.handOver(stage, job.request.series);
    this.retire(stage, "succeeded", undefined);
    this.endJob(job, undefined);
  }

  private mapSucceeded(stage: MapStage, attempt: Attempt, outcome: Success): void {
    const { mapSizes = NO_SIZES, mapPrint, accumulators } = outcome;
    const { shuffle } = stage;
    const { partition, taskId, epoch } = attempt.launch;
    const executorId = attempt.executor.id;
    if (!shuffle.outputs[partition] && !this.outputs.lostFilesSince(executorId, epoch)) {
      const print = printFor(stage.rdd, mapPrint);
      // The lineage cannot tell that a function draws random keys, or reads something that changes.
      if (shuffle.wasWhole && print !== shuffle.prints[partition]) {
        this.rollBack(stage);
        return;
      }
      shuffle.prints[partition] = print;
      this.outputs.add(shuffle, partition, executorId, taskId, mapSizes);
      if (accumulators && !shuffle.accumulated[partition]) {
        this.context.command({
          _tag: "DeliverAccumulators",
          jobId: stage.owner.id,
          updates: accumulators,
          stage: "map",
        });
      }
      shuffle.accumulated[partition] = 1;
      this.shareSuccess(stage, attempt);
    }
    if (shuffle.missing === 0) {
      this.retire(stage, "succeeded", undefined);
      for (const child of stage.children) this.submit(child);
    } else if (stage.live?.remaining === 0) {
      this.endAttempt(stage, "failed", "some of its output was lost while it ran");
      this.submit(stage);
    }
  }

  /** An older attempt's success spares the live one that partition. */
  private shareSuccess({ live }: Stage, attempt: Attempt): void {
    if (live && live !== attempt.set) this.tasks.completePartition(live, attempt.launch.partition);
  }

  private fetchFailed(stage: Stage, attempt: Attempt, { origin, message }: FetchFailed): void {
    if (attempt.set !== stage.sets.at(-1)) return;
    if (stage.live) {
      stage.failedAttempts++;
      this.endAttempt(stage, "failed", message);
      this.retryLater(stage);
    }
    stage.missedShuffles.add(origin.shuffleId);
    if (origin.map) {
      const { executorId, mapIndex, mapId } = origin.map;
      // A reducer reports only the first block that it misses, so attempts would run out before many blocks were found.
      const distrusted = origin.unreachable || stage.failedAttempts > 1;
      if (distrusted && !this.outputs.lostFilesSince(executorId, attempt.launch.epoch)) {
        this.outputs.removeExecutor(executorId);
      }
      this.outputs.removeOutput(origin.shuffleId, mapIndex, mapId);
    }
    if (stage.failedAttempts >= this.context.settings.get("stage.maxConsecutiveAttempts")) {
      this.abort(stage, tooManyAttempts(stage, message));
    }
  }

  /** Its new output may differ from the old, so nothing that came of the old may stay. */
  private rollBack(rerun: MapStage): void {
    this.discard(this.derivations.invalidate(rerun.shuffle), rerun);
  }

  private discard(stale: StaleData, rerun: Rerun): void {
    for (const shuffleId of stale.shuffleIds) {
      const shuffle = this.outputs.shuffles.get(shuffleId);
      if (shuffle) this.outputs.clear(shuffle);
    }
    for (const stage of this.graph.stages) {
      if (!stale.hasRead(stage) && !(stage.kind === "map" && stale.shuffleIds.has(stage.shuffle.id))) continue;
      if (stage.kind === "result" && stage.hasEffects) {
        this.abort(stage, cannotRollBack(stage, rerun));
        continue;
      }
      if (stage.live) this.retryLater(stage);
      this.discardAttempts(
        stage,
        "failed",
        `${rerun.operation} at ${rerun.callSite} must run again, and its output may differ`,
      );
      this.derivations.forgetReads(stage);
    }
    this.purge.add(stale.rddIds);
  }

  private abort(stage: Stage, error: HibanaError): void {
    this.endAttempt(stage, "failed", error.message);
    for (const job of [...stage.jobs]) this.endJob(job, error);
  }

  private endAttempt(stage: Stage, status: EndStatus, reason: string | undefined): void {
    if (!stage.live) return;
    this.tasks.suspend(stage.live);
    const { stageId, stageAttempt } = stage.live.spec;
    this.context.publish({ _tag: "StageEnded", stageId, stageAttempt, status, reason });
    stage.live = undefined;
  }

  private discardAttempts(stage: Stage, status: EndStatus, reason: string | undefined): void {
    this.endAttempt(stage, status, reason);
    for (const set of stage.sets) this.tasks.discard(set);
    stage.sets = [];
  }

  private retire(stage: Stage, status: EndStatus, reason: string | undefined): void {
    this.discardAttempts(stage, status, reason);
    this.retries.delete(stage);
    this.graph.remove(stage);
  }
}
