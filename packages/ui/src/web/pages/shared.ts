import type { TaskMetrics } from "@hibana/task";
import { bytes } from "../../format.ts";
import { allTasks, type Finding, findingsOf } from "../../model/analysis.ts";
import { elapsed, type Run, type StageSummary, stageName } from "../../model/run.ts";
import { type Content, type Html, html } from "../html.ts";
import { badge, link, moment, taskProgress } from "../parts.ts";
import { amount, column, type TableColumn, table, time } from "../table.ts";
import type { Visit } from "./page.ts";

const STAGES_TO_EXAMINE = 4;

const KINDS: Readonly<Record<Finding["kind"], string>> = {
  failure: "Failure",
  skew: "Skew",
  straggler: "Straggler",
  spill: "Spill",
  fetchWait: "Slow fetch",
  tinyTasks: "Tiny tasks",
};

const TRAFFIC = [
  ["Input", "inputBytes"],
  ["Shuffle read", "shuffleReadBytes"],
  ["Shuffle write", "shuffleWriteBytes"],
  ["Output", "outputBytes"],
  ["Spill", "spilledBytes"],
] as const;

export function trafficColumns<Row extends { readonly totals: TaskMetrics }>(): TableColumn<Row>[] {
  return TRAFFIC.map(([label, name]) => amount(label, (row: Row) => row.totals[name]));
}

export function trafficFacts(totals: TaskMetrics): Record<string, Content> {
  return Object.fromEntries(TRAFFIC.map(([label, name]) => [label, totals[name] > 0 && bytes(totals[name])]));
}

export function executorLink({ base }: Visit, id: string): Html {
  return link(`${base}/executors/${encodeURIComponent(id)}`, id);
}

/** An operator, where it was called, and the code there. */
export function origin(run: Run, label: Content, callSite: string): Html {
  return html`<div class="origin" title="${callSite}">${label} <span class="quiet">${callSite}</span><code>${run.sources.get(callSite)}</code></div>`;
}

export function stageTable({ run, base }: Visit, stages: readonly StageSummary[], whenEmpty: string): Html {
  return table<StageSummary>(
    stages,
    [
      column("Stage", (stage) => link(`${base}/stages/${stage.key}`, stageName(stage))),
      column("Ends with", ({ info }) => origin(run, html`<b>${info.operation}</b>`, info.callSite)),
      column("Status", ({ status }) => badge(status)),
      column("Tasks", ({ tasks, numTasks, status }) => taskProgress(tasks, numTasks, status)),
      column("Started", ({ startTime }) => moment(startTime)),
      time("Duration", (stage) => elapsed(stage, run.app)),
      ...trafficColumns<StageSummary>(),
    ],
    whenEmpty,
  );
}

/** Looks into the stages that failed or took longest. */
export async function mainFindings(run: Run, stages: Iterable<StageSummary>): Promise<Finding[]> {
  const severity = ({ status, tasks }: StageSummary): number => Number(status === "failed") + Number(tasks.failed > 0);
  const all = [...stages].sort((a, b) => elapsed(b, run.app) - elapsed(a, run.app));
  const failing = all.filter(severity).sort((a, b) => severity(b) - severity(a));
  const chosen = new Set([...failing.slice(0, STAGES_TO_EXAMINE), ...all.slice(0, STAGES_TO_EXAMINE)]);
  const findings: Finding[] = [];
  for (const stage of chosen) findings.push(...findingsOf(stage, await allTasks(run, stage)));
  return findings;
}

export function findingList({ run, base }: Visit, findings: readonly Finding[]): Content {
  const items = findings.map(({ kind, stage, text, advice, taskId }) => {
    const href = `${base}/stages/${stage}${taskId === undefined ? "" : `?task=${taskId}`}`;
    const summary = run.stages.get(stage);
    const where = `${summary && stageName(summary)}${taskId === undefined ? "" : `, task ${taskId}`}`;
    return html`<li data-kind="${kind}"><b>${KINDS[kind]}</b><div>${text}<div class="quiet">${advice}</div></div>${link(href, where)}</li>`;
  });
  return items.length > 0 && html`<ul class="card findings">${items}</ul>`;
}
