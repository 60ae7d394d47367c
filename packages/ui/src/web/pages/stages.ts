import { type EventError, userLine } from "@hibana/core";
import { bytes, count, duration, plural } from "../../format.ts";
import { allTasks, type Distribution, distributionOf, findingsOf } from "../../model/analysis.ts";
import { failuresOf, fatalOf, MAX_LISTED } from "../../model/failures.ts";
import { elapsed, type Failure, type StageSummary, stageName } from "../../model/run.ts";
import type { Column } from "../../model/tasks.ts";
import { type Timeline, timelineOf } from "../../model/timeline.ts";
import { headline } from "../../terminal/report.ts";
import { type Content, type Html, html } from "../html.ts";
import { badge, chart, errorCard, heading, link, moment, section, withQuery } from "../parts.ts";
import { paged, pager } from "../table.ts";
import type { ItemPage, ListPage, Visit } from "./page.ts";
import { executorLink, findingList, stageTable, trafficFacts } from "./shared.ts";
import { pageOfTasks, taskAt, taskTable } from "./tasks.ts";

const MEASURES = new Map<Column, readonly [label: string, show: (value: number) => string]>([
  ["runMs", ["Duration", duration]],
  ["inputBytes", ["Input", bytes]],
  ["shuffleReadBytes", ["Shuffle read", bytes]],
  ["shuffleWriteBytes", ["Shuffle write", bytes]],
  ["spilledBytes", ["Spill", bytes]],
]);
const QUANTILES = ["Least", "25%", "Median", "75%", "Most"];

export const stagesPage: ListPage = (visit) => {
  const isRunning = (stage: StageSummary): number => Number(stage.status === "running");
  const all = [...visit.run.stages.values()].sort((a, b) => isRunning(b) - isRunning(a) || b.startTime - a.startTime);
  const stages = paged(all, visit.query);
  return {
    title: "Stages",
    data: { stages },
    body: () => [
      heading("Stages", "A stage is the work between two shuffles. It has one task for each partition."),
      section("stages", "", [
        stageTable(visit, stages.rows, "No stage has started."),
        pager(stages, visit.query, "stages"),
      ]),
    ],
  };
};

function distributionCard({ column, quantiles, histogram }: Distribution): Html {
  const [label, show] = MEASURES.get(column) ?? ["", count];
  const edges = [...histogram, 0].map((_, bin) => show((quantiles[4] * bin) / histogram.length));
  const figures = quantiles.map((value, index) => html`<div><dt>${QUANTILES[index]}</dt><dd>${show(value)}</dd></div>`);
  return html`<figure class="card"><figcaption>${label}</figcaption>
    ${chart("histogram", `Tasks by ${label.toLowerCase()}`, { histogram, edges })}<dl class="quantiles">${figures}</dl></figure>`;
}

function timelineCard({ query }: Visit, timeline: Timeline, marked: readonly number[]): Content {
  const whole =
    query.has("from") && link(`${withQuery(query, { from: null, to: null })}#timeline`, "Show the whole stage");
  const legend = ["succeeded", "running", "failed", "killed", "calledOut"].map(badge);
  return (
    timeline.executors.length > 0 &&
    html`<div class="card">${chart("timeline", "When each executor ran its tasks", { ...timeline, marked })}
      <p class="legend">${legend}<span class="quiet">Drag to zoom. Click a task to open it.</span>${whole}</p></div>`
  );
}

function causesOf({ fields = {}, cause }: EventError): Content {
  const site = userLine(cause?.stack);
  return [
    Object.entries(fields).map(([key, value]) => `    ${key}: ${value}\n`),
    cause &&
      html`Caused by ${headline(cause)}${site && html` <span class="quiet">at ${site}</span>`}\n${causesOf(cause)}`,
  ];
}

/** The user's own frames come first, and the engine's wait behind a click. */
function failureCard(visit: Visit, failure: Failure, isFatal: boolean): Html {
  const { stack, task, site, count: times } = failure;
  const frames = (stack ?? "").split("\n").filter((line) => /^\s+at /.test(line));
  const own = frames.filter(userLine).map((line) => html`<span class="own">${line}</span>\n`);
  const whole = html`<details class="quiet"><summary>The whole stack</summary><pre>${frames.join("\n")}</pre></details>`;
  const code = site && html`<span class="quiet">${site}</span>  ${visit.run.sources.get(site)}\n`;
  return html`<div class="card error"><pre><b>${headline(failure)}</b>\n${code}${own}${causesOf(failure)}</pre>${frames.length > own.length && whole}
    <p class="quiet">${isFatal && html`<span class="bad">This ended the stage.</span> `}${plural(times, "attempt")}${times > 1 && `, the ${isFatal ? "last" : "first"}`} in partition ${task.partition} on executor ${executorLink(visit, task.executorId)}</p></div>`;
}

function stageHeading({ run, base }: Visit, stage: StageSummary): Html {
  const { info, tasks, totals } = stage;
  const jobs = stage.jobIds.map((id) => html` · ${link(`${base}/jobs/${id}`, `Job ${id}`)}`);
  const subtitle = html`${info.operation} at ${info.callSite} · started ${moment(stage.startTime)}${jobs}`;
  return heading(html`${stageName(stage)} ${badge(stage.status)}`, subtitle, {
    Duration: duration(elapsed(stage, run.app)),
    Tasks: `${count(tasks.succeeded)}/${count(stage.numTasks)}`,
    Running: stage.status === "running" && count(tasks.running),
    Failed: tasks.failed > 0 && html`<span class="bad">${count(tasks.failed)}</span>`,
    "Task time": duration(totals.runMs),
    ...trafficFacts(totals),
    "Rows skipped": totals.skippedRecords > 0 && count(totals.skippedRecords),
  });
}

/** What the planner has the stage read, skip and shuffle. */
function planCard({ info }: StageSummary): Content {
  const lines = info.rdds
    .toReversed()
    .flatMap(({ operation, callSite, notes = [] }) =>
      notes.map((note) => html`<span class="quiet">${operation} at ${callSite}</span> ${note}\n`),
    );
  return lines.length > 0 && html`<div class="card"><pre>${lines}</pre></div>`;
}

export const stagePage: ItemPage = async (visit, key) => {
  const { run, query } = visit;
  const stage = run.stages.get(key) ?? run.stages.get(`${key}.0`);
  if (!stage) return undefined;
  const table = await allTasks(run, stage);
  const findings = findingsOf(stage, table);
  const measured = [...MEASURES.keys()].filter((name) => name in stage.totals && Reflect.get(stage.totals, name) > 0);
  const distributions = measured.map((name) => distributionOf(table, name)).filter(({ quantiles }) => quantiles[4] > 0);
  const timeline = timelineOf(run, stage, table, Number(query.get("from")) || 0, Number(query.get("to")) || Infinity);
  const tasks = pageOfTasks(stage, table, query);
  const row = query.has("task") ? table.column("taskId").indexOf(Number(query.get("task"))) : -1;
  const task = row < 0 ? undefined : taskAt(stage, table, row);
  const missing =
    stage.tasks.succeeded +
    stage.tasks.failed +
    stage.tasks.killed -
    stage.rows -
    (run.app.status === "running" ? 0 : stage.running.length);
  const marked = findings.flatMap(({ kind, taskId }) => (kind === "failure" || kind === "retry" ? [] : (taskId ?? [])));
  const failures = failuresOf(stage);
  const fatal = fatalOf(stage) && failures[0];
  // A task's own error is shown alone, unless the task is the one that ended the stage.
  const shown = task?.failure && task.taskId !== fatal?.task.taskId ? [task.failure] : failures;
  const unlisted =
    failures.length >= MAX_LISTED &&
    shown === failures &&
    stage.tasks.failed - failures.reduce((sum, next) => sum + next.count, 0);
  const cards = distributions.map(distributionCard);
  return {
    title: stageName(stage),
    data: { stage, failures, findings, distributions, timeline, tasks, task },
    body: () => [
      stageHeading(visit, stage),
      section(
        "missing",
        "",
        missing > 0 &&
          html`<p class="note">${plural(missing, "task")} passed ui.retainedTasks, and count only in the totals.</p>`,
      ),
      section("reason", "Why it ended", errorCard(stage.reason)),
      section("findings", "Worth a look", findingList(visit, findings)),
      section("task", `Task ${task?.taskId}`, task && taskTable(visit, [task], false)),
      section(
        "failures",
        "Errors",
        shown.length > 0 && [
          shown.map((one) => failureCard(visit, one, one === fatal)),
          unlisted && unlisted > 0
            ? html`<p class="quiet">${plural(unlisted, "more attempt")} failed in other ways.</p>`
            : "",
        ],
      ),
      section("plan", "What it reads", planCard(stage)),
      section("timeline", "Timeline", timelineCard(visit, timeline, marked)),
      section(
        "distributions",
        "How finished tasks are spread",
        cards.length > 0 && html`<div class="grid">${cards}</div>`,
      ),
      section("tasks", "Tasks", [taskTable(visit, tasks.rows, true), pager(tasks, query, "tasks")]),
    ],
  };
};
