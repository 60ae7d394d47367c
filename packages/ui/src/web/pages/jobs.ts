import { count, duration, plural } from "../../format.ts";
import {
  type ActionSummary,
  elapsed,
  type JobSummary,
  noTasks,
  type Run,
  stagesOf,
  type TaskCounts,
} from "../../model/run.ts";
import { addCounts } from "../../model/tally.ts";
import { type DrawnStage, drawStages } from "../dag.ts";
import { type Content, html } from "../html.ts";
import { badge, clip, errorCard, heading, link, moment, section, taskProgress } from "../parts.ts";
import { column, figure, optional, paged, pager, table, time } from "../table.ts";
import type { ItemPage, ListPage, Visit } from "./page.ts";
import { findingList, mainFindings, origin, stageTable, trafficFacts } from "./shared.ts";

interface JobRow extends Omit<JobSummary, "plan"> {
  readonly tasks: TaskCounts;
  readonly numTasks: number;
  /** 0.1.0 did not keep the counts of stages that it dropped. */
  readonly isCounted: boolean;
  readonly numStages: number;
  readonly skippedStages: number;
}

function rowOf(run: Run, job: JobSummary): JobRow {
  const { plan, dropped, ...rest } = job;
  const stages = stagesOf(run, job);
  const tasks = { ...(dropped?.tasks ?? noTasks()) };
  for (const stage of stages) addCounts(tasks, stage.tasks);
  // An earlier attempt's missing tasks belong to the attempt that followed it.
  const latest = new Map(stages.map((stage) => [stage.info.stageId, stage]));
  const started = new Set(job.stages.map((key) => Number.parseInt(key, 10)));
  const left = plan.map(({ stageId, skipped, numPartitions }) => {
    const stage = latest.get(stageId);
    if (!stage) return skipped || started.has(stageId) || job.status === "succeeded" ? 0 : numPartitions;
    return stage.status === "succeeded" ? 0 : Math.max(0, stage.numTasks - stage.tasks.succeeded);
  });
  const skippedStages = plan.filter(({ skipped }) => skipped).length;
  return {
    ...rest,
    tasks,
    numTasks: left.reduce((sum, next) => sum + next, tasks.succeeded + (dropped?.unfinished ?? 0)),
    isCounted: dropped !== undefined || stages.length === job.stages.length,
    numStages: plan.length - skippedStages,
    skippedStages,
  };
}

/** A driver gives news at least every 30 s. */
const QUIET_MS = 45_000;

function notes({ waiting, heardTime, updateTime }: Run["app"]): Content {
  const silentMs = updateTime - (heardTime ?? updateTime);
  if (silentMs > QUIET_MS)
    return html`<p class="note">The driver has given no news for ${duration(silentMs)}, as in a long synchronous step. This is how things stood then.</p>`;
  return waiting && html`<p class="note">Tasks are waiting for cores: ${waiting}</p>`;
}

function actionTable(run: Run, actions: readonly ActionSummary[]): Content {
  const columns = [
    column<ActionSummary>("Status", ({ status }) => badge(status)),
    column<ActionSummary>("Action", ({ operation, callSite }) => origin(run, operation, callSite)),
    optional<ActionSummary>("Group", ({ group }) => clip(group)),
    column<ActionSummary>("Ended", ({ time }) => moment(time)),
  ];
  return actions.length > 0 && table(actions, columns, "", ({ report }) => html`<pre>${report}</pre>`);
}

export const jobsPage: ListPage = async (visit) => {
  const { run, base, query } = visit;
  const { app } = run;
  const isRunning = (job: JobSummary): number => Number(job.status === "running");
  const page = paged(
    [...run.jobs.values()].sort((a, b) => isRunning(b) - isRunning(a) || b.id - a.id),
    query,
  );
  const jobs = { ...page, rows: page.rows.map((job) => rowOf(run, job)) };
  const findings = await mainFindings(run, run.stages.values());
  const actions = [...run.actions.values()].sort((a, b) => b.id - a.id);
  const all = Object.values(app.jobs).reduce((sum, next) => sum + next);
  const columns = [
    column<JobRow>("Job", ({ id }) => link(`${base}/jobs/${id}`, `Job ${id}`)),
    column<JobRow>("Status", ({ status }) => badge(status)),
    column<JobRow>("Action", ({ operation, callSite }) => origin(run, operation, callSite)),
    optional<JobRow>("Group", ({ group }) => clip(group)),
    optional<JobRow>("Pool", ({ pool }) => clip(pool)),
    column<JobRow>("Tasks", ({ tasks, numTasks, status, isCounted }) =>
      isCounted ? taskProgress(tasks, numTasks, status) : html`<span class="quiet">not kept</span>`,
    ),
    figure<JobRow>("Stages", (job) => `${job.numStages}${job.skippedStages ? ` (${job.skippedStages} skipped)` : ""}`),
    column<JobRow>("Started", ({ startTime }) => moment(startTime)),
    time<JobRow>("Duration", (job) => elapsed(job, app)),
  ];
  return {
    title: "Jobs",
    data: { app, jobs, actions, findings },
    body: () => [
      heading(
        html`<span title="${app.name}">${app.name}</span> ${badge(app.status)}`,
        html`${app.id} · ${app.master} · ${app.runtime} · started ${moment(app.startTime)}`,
        {
          Duration: duration(elapsed(app, app)),
          Jobs: count(all),
          "Failed jobs": app.jobs.failed > 0 && html`<span class="bad">${count(app.jobs.failed)}</span>`,
          Tasks: count(app.tasks.succeeded),
          "Task time": duration(app.totals.runMs),
          ...trafficFacts(app.totals),
        },
      ),
      section("ending", "Why it ended", errorCard(app.reason)),
      section("waiting", "", notes(app)),
      section("findings", "Worth a look", findingList(visit, findings)),
      section("actions", "Actions that ended outside a job", actionTable(run, actions)),
      section("jobs", "Jobs", [
        table(
          jobs.rows,
          columns,
          app.status === "running"
            ? "No job has started. An action such as count or collect starts one."
            : "No job was started.",
        ),
        pager(jobs, query, "jobs"),
        all > jobs.total &&
          html`<p class="quiet">${plural(all - jobs.total, "earlier job")} passed ui.retainedJobs.</p>`,
      ]),
    ],
  };
};

function drawnStages({ run, base }: Visit, job: JobSummary): DrawnStage[] {
  const attempts = new Map(stagesOf(run, job).map((stage) => [stage.info.stageId, stage]));
  return job.plan.map((info) => {
    const stage = attempts.get(info.stageId);
    if (stage) {
      const caption = `${count(stage.tasks.succeeded)}/${count(stage.numTasks)} · ${duration(elapsed(stage, run.app))}`;
      return { info, status: stage.status, caption, href: `${base}/stages/${stage.key}` };
    }
    const earlier = [...run.stages.values()].findLast((other) => other.info.stageId === info.stageId);
    const isForgotten = job.stages.some((key) => key.startsWith(`${info.stageId}.`));
    const isSkipped = info.skipped || job.status === "succeeded";
    const status = isForgotten ? "ended" : isSkipped ? "skipped" : job.status === "running" ? "waiting" : "not run";
    const caption = status === "skipped" ? "its output was reused" : plural(info.numPartitions, "task");
    return { info, status, caption, href: earlier && `${base}/stages/${earlier.key}` };
  });
}

export const jobPage: ItemPage = async (visit, key) => {
  const { run } = visit;
  const job = run.jobs.get(key);
  if (!job) return undefined;
  const stages = stagesOf(run, job);
  const findings = await mainFindings(run, stages);
  const row = rowOf(run, job);
  return {
    title: `Job ${job.id}`,
    data: { job, stages, findings },
    body: () => [
      heading(
        html`Job ${job.id} ${badge(job.status)}`,
        html`${job.operation} at ${job.callSite} · started ${moment(job.startTime)}`,
        {
          Duration: duration(elapsed(job, run.app)),
          Tasks: row.isCounted && row.numTasks > 0 && `${count(row.tasks.succeeded)}/${count(row.numTasks)}`,
          Stages: count(row.numStages),
          "Skipped stages": row.skippedStages > 0 && row.skippedStages,
          Pool: clip(job.pool),
          Group: clip(job.group),
        },
      ),
      section("error", "Why it ended", errorCard(job.report ?? job.error?.message)),
      section("findings", "Worth a look", findingList(visit, findings)),
      section("dag", "Plan", drawStages(drawnStages(visit, job), run.sources)),
      section("stages", "Stages", stageTable(visit, stages, "No stage of this job is on record.")),
    ],
  };
};
