import "../settings.ts";
import { hostname } from "node:os";
import {
  type Ending,
  type EventError,
  type EventOf,
  type HibanaEvent,
  type Redact,
  redactor,
  type Settings,
  type StageInfo,
  type TaskInfo,
  userLine,
} from "@hibana/core";
import { processIdScope, runtime, startTimeOf } from "@hibana/runtime";
import { emptyMetrics } from "@hibana/task";
import { reportOf } from "../terminal/report.ts";
import { Blocks } from "./blocks.ts";
import type { LocatedError } from "./failures.ts";
import { type AppSummary, type JobSummary, noTasks, type Run, type StageSummary } from "./run.ts";
import { pluginMeanings, shownSettings } from "./secrets.ts";
import { sourceReader } from "./sources.ts";
import { type OpenStage, Stages, type TaskChunk } from "./stages.ts";
import { addCounts, Tally } from "./tally.ts";
import { type Change, keepLatest, WatchedTables } from "./watched-tables.ts";

const MAX_TEXT = 8000;
const MAX_SOURCE = 300;
const MAX_LOG = 32_000;
const MAX_DEAD_EXECUTORS = 100;
const MAX_TALLIES = 1000;
const MAX_POOLS = 1000;
const MAX_ACTIONS = 50;
export const MAX_STAGE_DATASETS = 40;

/** What has happened since the last batch. */
export interface Batch {
  readonly app: AppSummary;
  readonly changes: readonly Change[];
  readonly chunks: readonly TaskChunk[];
}

/** Folds an application's events into a `Run`. It is called on the scheduler's path, so it only counts. */
export class Tracker {
  readonly run: Run;
  private readonly tables = new WatchedTables();
  private readonly stages: Stages;
  private readonly blocks = new Blocks();
  private readonly redact: Redact;
  private readonly unreadSites = new Set<string>();
  private readonly tallies: Tally[] = [];
  private readonly retireJob: (key: string) => void;
  private readonly retirePool = keepLatest(MAX_POOLS, (key) => this.tables.drop("pools", key));
  private readonly retireExecutor = keepLatest(MAX_DEAD_EXECUTORS, (key) => {
    this.tables.drop("executors", key);
    this.tables.drop("logs", key);
  });
  private readonly retireAction = keepLatest(MAX_ACTIONS, (key) => this.tables.drop("actions", key));
  private actions = 0;
  /** Jobs that have ended with an error which no action has yet passed on. */
  private readonly unreported: JobSummary[] = [];

  constructor(application: { readonly id: string; readonly name: string }, settings: Settings, now: number) {
    const { tables } = this;
    this.redact = redactor(settings);
    const limits = {
      stages: settings.get("ui.retainedStages"),
      tasks: settings.get("ui.retainedTasks"),
      keepsRows: settings.get("ui.enabled"),
    };
    this.stages = new Stages(tables, limits, (stage) => this.keepCounts(stage));
    this.retireJob = keepLatest(settings.get("ui.retainedJobs"), (key) => tables.drop("jobs", key));
    const { written, defaults } = shownSettings(settings, this.redact);
    for (const [key, value] of Object.entries(written)) tables.set("settings", key, value);
    tables.set("defaults", "", defaults);
    tables.set("defaults", "meanings", pluginMeanings(settings));
    const app: AppSummary = {
      ...{ id: application.id, name: this.redact(application.name), master: this.redact(settings.get("master")) },
      ...{ runtime: runtime.description, host: hostname(), pid: process.pid },
      // Elsewhere than on Linux, asking for the start would cost a child process.
      process: {
        scope: processIdScope(),
        started: process.platform === "linux" ? startTimeOf(process.pid) : undefined,
      },
      ...{ status: "running", startTime: now, updateTime: now, endTime: undefined },
      jobs: { running: 0, succeeded: 0, failed: 0, cancelled: 0 },
      ...{ tasks: noTasks(), totals: emptyMetrics(), waiting: undefined, targetExecutors: undefined },
    };
    this.run = { ...tables.current, app, tasksOf: async ({ key }) => this.stages.tableOf(key) };
  }

  readonly hear = (event: HibanaEvent): void => {
    if (event._tag === "TaskStarted") this.startTask(event);
    else if (event._tag === "TaskEnded") this.endTask(event);
    else this.hearOther(event);
  };

  /** Brings the counts and totals of tasks up to date. */
  count(): Run {
    for (const tally of this.tallies.splice(0)) {
      const executor = this.run.executors.get(tally.executorId);
      tally.emptyInto(this.run.app, executor);
      if (executor) this.tables.touch("executors", executor.id);
    }
    return this.run;
  }

  /** Does all the work that was put off while events came in. */
  settle(now: number): Run {
    this.count().app.updateTime = now;
    this.stages.settle();
    this.blocks.settle(this.tables);
    const sourceAt = sourceReader();
    for (const site of this.unreadSites) this.tables.set("sources", site, this.clean(sourceAt(site), MAX_SOURCE));
    this.unreadSites.clear();
    return this.run;
  }

  takeBatch(now: number): Batch {
    const { app } = this.settle(now);
    return { app, changes: this.tables.takeChanges(), chunks: this.stages.takeChunks() };
  }

  /** No more batches will be taken, so nothing is kept for them. */
  stopRecording(): void {
    this.tables.isWatched = false;
  }

  /** It may be told again, when the process ends after the context. */
  end(now: number, { status, reason }: Ending): void {
    const { app } = this.run;
    Object.assign(app, { status, reason: this.clean(reason) || undefined, endTime: app.endTime ?? now });
  }

  private hearOther(event: HibanaEvent): void {
    if (event._tag === "JobStarted") this.startJob(event);
    else if (event._tag === "JobEnded") this.endJob(event);
    else if (event._tag === "ActionFailed") this.failAction(event);
    else if (event._tag === "StageSubmitted") this.submitStage(event);
    else if (event._tag === "StageEnded") this.stages.end(event, event.reason && this.clean(event.reason));
    else if (event._tag === "BlockUpdated") this.blocks.update(event);
    else this.followCluster(event);
    if (this.tallies.length > MAX_TALLIES) this.count();
  }

  private clean(text: string, limit = MAX_TEXT): string {
    const shown = this.redact(text.slice(0, limit + MAX_TEXT));
    return shown.length > limit ? `${shown.slice(0, limit)}…` : shown;
  }

  private cleanError({ name, message, stack, fields, cause }: EventError): EventError {
    return {
      ...{ name: this.clean(name), message: this.clean(message), stack: stack && this.clean(stack) },
      fields: fields && Object.fromEntries(Object.entries(fields).map(([key, text]) => [key, this.clean(text)])),
      cause: cause && this.cleanError(cause),
    };
  }

  private locate(error: EventError): LocatedError {
    const site = userLine(error.stack);
    if (site) this.noteSite(site);
    return { ...this.cleanError(error), site };
  }

  private noteSite(site: string): void {
    if (!this.run.sources.has(site)) this.unreadSites.add(site);
  }

  private noteStage(info: StageInfo): StageInfo {
    const named = info.rdds.map((rdd) => (rdd.name ? { ...rdd, name: this.clean(rdd.name) } : rdd));
    const rdds = named
      .slice(0, MAX_STAGE_DATASETS)
      .map((rdd) => (rdd.notes ? { ...rdd, notes: rdd.notes.map((note) => this.clean(note)) } : rdd));
    this.noteSite(info.callSite);
    for (const rdd of rdds) this.noteSite(rdd.callSite);
    for (const rdd of named) if (rdd.level) this.blocks.describe(rdd);
    return { ...info, rdds };
  }

  private startJob({ jobId: id, operation, callSite, pool, group, time, ...event }: EventOf<"JobStarted">): void {
    const shared = event.stages.flatMap(({ stageId }) => this.stages.runningAttempt(stageId) ?? []);
    for (const { info, attempt } of shared) this.stages.change(info.stageId, attempt)?.summary.jobIds.push(id);
    this.noteSite(callSite);
    this.run.app.jobs.running++;
    this.tables.set("jobs", String(id), {
      id,
      operation,
      callSite,
      pool: pool && this.redact(pool),
      group: group && this.clean(group),
      status: "running",
      startTime: time,
      endTime: undefined,
      plan: event.stages.map((info) => this.noteStage(info)),
      stages: shared.map(({ key }) => key),
      error: undefined,
    });
  }

  private endJob({ jobId, status, error, time }: EventOf<"JobEnded">): void {
    const job = this.run.jobs.get(String(jobId));
    if (!job) return;
    Object.assign(job, { status, endTime: time, error: error && this.cleanError(error) });
    this.run.app.jobs.running--;
    this.run.app.jobs[status]++;
    if (error && this.unreported.push(job) > MAX_ACTIONS) this.unreported.shift();
    this.run.app.waiting = undefined;
    this.tables.touch("jobs", String(jobId));
    this.retireJob(String(jobId));
  }

  private failAction({ operation, callSite, group, error, time }: EventOf<"ActionFailed">): void {
    const [report, message] = [this.clean(reportOf(error)), this.clean(error.message)];
    const status = error.name === "JobCancelledError" ? "cancelled" : "failed";
    // A job's error is passed on whole, unless it is a cancellation or comes from a function that could not travel.
    const isReworded = status === "cancelled" || error.name === "CaptureError";
    const candidates = this.unreported.filter((job) => job.status === status);
    const alike = candidates.filter((job) => message.startsWith(job.error?.message ?? ""));
    const isHere = (job: JobSummary): boolean => job.callSite === callSite && job.operation === operation;
    const job = (isReworded ? candidates : alike).findLast(isHere) ?? alike.at(-1);
    if (job) {
      this.unreported.splice(this.unreported.indexOf(job), 1);
      job.report = report;
      this.tables.touch("jobs", String(job.id));
      return;
    }
    const id = this.actions++;
    this.noteSite(callSite);
    this.tables.set("actions", String(id), {
      id,
      operation,
      callSite,
      group: group && this.clean(group),
      status,
      time,
      report,
    });
    this.retireAction(String(id));
  }

  /** A job may be remembered for longer than its stages. */
  private keepCounts(stage: StageSummary): void {
    this.count();
    for (const job of stage.jobIds.flatMap((id) => this.run.jobs.get(String(id)) ?? [])) {
      job.dropped ??= { tasks: noTasks(), unfinished: 0 };
      addCounts(job.dropped.tasks, { ...stage.tasks, running: 0 });
      const isLatest = job.stages.findLast((key) => key.startsWith(`${stage.info.stageId}.`)) === stage.key;
      if (isLatest && stage.status !== "succeeded") job.dropped.unfinished += stage.numTasks - stage.tasks.succeeded;
      this.tables.touch("jobs", String(job.id));
    }
  }

  private submitStage(event: EventOf<"StageSubmitted">): void {
    const info = this.noteStage(event.stage);
    const key = this.stages.submit({ ...event, pool: this.redact(event.pool) }, info);
    for (const job of event.jobIds.flatMap((id) => this.run.jobs.get(String(id)) ?? [])) {
      const planned = job.plan.findIndex(({ stageId }) => stageId === info.stageId);
      job.plan[planned < 0 ? job.plan.length : planned] = info;
      job.stages.push(key);
      this.tables.touch("jobs", String(job.id));
    }
  }

  /** Killed tasks may outlast the memory of their stage. */
  private tallyFor({ executorId }: TaskInfo, stage: OpenStage | undefined): Tally {
    const tally = stage ? stage.tallyOf(executorId) : new Tally(executorId, undefined);
    if (tally.isEmpty) this.tallies.push(tally);
    tally.isEmpty = false;
    return tally;
  }

  private startTask({ task }: EventOf<"TaskStarted">): void {
    const stage = this.stages.change(task.stageId, task.stageAttempt);
    this.run.app.waiting = undefined;
    this.tallyFor(task, stage).start();
    stage?.running.set(task.taskId, task);
  }

  private endTask(event: EventOf<"TaskEnded">): void {
    const { task, error } = event;
    const stage = this.stages.change(task.stageId, task.stageAttempt);
    const tally = this.tallyFor(task, stage);
    tally.end(event);
    if (!stage) return;
    stage.running.delete(task.taskId);
    this.stages.addRow(stage, event, tally.position, error ? stage.failures.note(this.locate(error), task) : -1);
  }

  private followCluster(event: HibanaEvent): void {
    const { tables, run } = this;
    const executor = "executorId" in event ? run.executors.get(event.executorId) : undefined;
    if (executor) tables.touch("executors", executor.id);
    switch (event._tag) {
      case "ExecutorAdded":
        tables.set("executors", event.executor.id, {
          ...event.executor,
          mostCores: event.executor.cores,
          ...{ startTime: event.time, endTime: undefined, reason: undefined, excludedUntil: undefined },
          ...{ tasks: noTasks(), totals: emptyMetrics() },
        });
        break;
      case "ExecutorResized":
        if (executor)
          Object.assign(executor, { cores: event.cores, mostCores: Math.max(executor.mostCores, event.cores) });
        break;
      case "ExecutorExcluded":
        if (executor && event.stageId === undefined) executor.excludedUntil = event.until;
        break;
      case "ExecutorRemoved":
        if (executor) Object.assign(executor, { endTime: event.time, reason: this.clean(event.reason) });
        this.blocks.removeExecutor(event.executorId);
        this.retireExecutor(event.executorId);
        break;
      case "ExecutorPrinted": {
        const log = (run.logs.get(event.executorId) ?? "") + this.redact(event.text);
        tables.set("logs", event.executorId, log.slice(-MAX_LOG));
        break;
      }
      case "ExecutorTargetChanged":
        run.app.targetExecutors = event.target;
        break;
      case "ResourcesAwaited":
        run.app.waiting = this.clean(event.reason);
        break;
      case "PoolActivated": {
        const { mode, weight, minShare } = event;
        const [name, parent] = [this.redact(event.name), event.parent && this.redact(event.parent)];
        tables.set("pools", name, { name, parent, mode, weight, minShare });
        this.retirePool(name);
        break;
      }
    }
  }
}
