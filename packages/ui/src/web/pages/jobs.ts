import { count, duration, plural } from "../../format.ts";
import { elapsed, type JobSummary, noTasks, type Run, stagesOf, type TaskCounts } from "../../model/run.ts";
import { addCounts } from "../../model/tally.ts";
import { type DrawnStage, drawStages } from "../dag.ts";
import { html } from "../html.ts";
import { badge, heading, link, moment, section, taskProgress } from "../parts.ts";
import { column, figure, optional, paged, pager, table, time } from "../table.ts";
import type { ItemPage, ListPage, Visit } from "./page.ts";
import { findingList, mainFindings, origin, stageTable, trafficFacts } from "./shared.ts";

interface JobRow extends Omit<JobSummary, "plan"> {
  readonly tasks: TaskCounts;
  readonly numTasks: number;
  readonly numStages: number;
  readonly skippedStages: number;
}

function rowOf(run: Run, job: JobSummary): JobRow {
  const { plan, ...rest } = job;
  const stages = stagesOf(run, job);
  const tasks = noTasks();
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
    numTasks: left.reduce((sum, next) => sum + next, tasks.succeeded),
    numStages: plan.length - skippedStages,
    skippedStages,
  };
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
  const all = Object.values(app.jobs).reduce((sum, next) => sum + next);
  const columns = [
    column<JobRow>("Job", ({ id }) => link(`${base}/jobs/${id}`, `Job ${id}`)),
    column<JobRow>("Action", ({ operation, callSite }) => origin(run, html`<b>${operation}</b>`, callSite)),
    optional<JobRow>("Group", ({ group }) => group),
    optional<JobRow>("Pool", ({ pool }) => pool),
    column<JobRow>("Status", ({ status }) => badge(status)),
    column<JobRow>("Tasks", ({ tasks, numTasks, status }) => taskProgress(tasks, numTasks, status)),
    figure<JobRow>("Stages", (job) => `${job.numStages}${job.skippedStages ? ` (${job.skippedStages} skipped)` : ""}`),
    column<JobRow>("Started", ({ startTime }) => moment(startTime)),
    time<JobRow>("Duration", (job) => elapsed(job, app)),
  ];
  return {
    title: "Jobs",
    data: { app, jobs, findings },
    body: () => [
      heading(app.name, html`${app.id} · ${app.master} · ${app.runtime} · started ${moment(app.startTime)}`, {
        Duration: duration(elapsed(app, app)),
        Jobs: count(all),
        "Failed jobs": app.jobs.failed > 0 && html`<span class="bad">${count(app.jobs.failed)}</span>`,
        Tasks: count(app.tasks.succeeded),
        "Task time": duration(app.totals.runMs),
        ...trafficFacts(app.totals),
      }),
      section("waiting", "", app.waiting && html`<p class="note">Tasks are waiting for cores: ${app.waiting}</p>`),
      section("findings", "Worth a look", findingList(visit, findings)),
      section("jobs", "Jobs", [
        table(jobs.rows, columns, "No job has started. An action such as count or collect starts one."),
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
          Tasks: `${count(row.tasks.succeeded)}/${count(row.numTasks)}`,
          Stages: count(row.numStages),
          "Skipped stages": row.skippedStages > 0 && row.skippedStages,
          Pool: job.pool,
          Group: job.group,
        },
      ),
      section("error", "Why it ended", job.error && html`<pre class="card error">${job.error.message}</pre>`),
      section("findings", "Worth a look", findingList(visit, findings)),
      section("dag", "Plan", drawStages(drawnStages(visit, job), run.sources)),
      section("stages", "Stages", stageTable(visit, stages, "No stage of this job is on record.")),
    ],
  };
};
