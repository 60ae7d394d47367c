import type { TaskMetrics } from "@hibana/task";
import { bytes } from "../../format.ts";
import { allTasks, type Finding, findingsOf } from "../../model/analysis.ts";
import { elapsed, type Run, type StageSummary, stageName } from "../../model/run.ts";
import { type Content, type Html, html } from "../html.ts";
import { badge, link, moment, taskProgress, twoLines } from "../parts.ts";
import { amount, column, type TableColumn, table, time } from "../table.ts";
import type { Visit } from "./page.ts";

const STAGES_TO_EXAMINE = 4;

const KINDS: Readonly<Record<Finding["kind"], string>> = {
  failure: "Failure",
  retry: "Retry",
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
export function origin(run: Run, label: string, callSite: string): Html {
  const first = html`<b>${label}</b> <span class="quiet">${callSite}</span>`;
  return twoLines(first, `${label} at ${callSite}`, run.sources.get(callSite));
}

export function stageTable({ run, base }: Visit, stages: readonly StageSummary[], whenEmpty: string): Html {
  return table<StageSummary>(
    stages,
    [
      column("Stage", (stage) => link(`${base}/stages/${stage.key}`, stageName(stage))),
      column("Status", ({ status }) => badge(status)),
      column("Ends with", ({ info }) => origin(run, info.operation, info.callSite)),
      column("Tasks", ({ tasks, numTasks, status }) => taskProgress(tasks, numTasks, status)),
      column("Started", ({ startTime }) => moment(startTime)),
      time("Duration", (stage) => elapsed(stage, run.app)),
      ...trafficColumns<StageSummary>(),
    ],
    whenEmpty,
  );
}

/** Whether its failure ended a job. One that could not fetch its input is usually run again. */
function endedAJob(run: Run, { status, reason, jobIds }: StageSummary): boolean {
  return status === "failed" && jobIds.some((id) => run.jobs.get(String(id))?.error?.message.includes(reason ?? ""));
}

/** Looks into the stages that failed or took longest. What ended a job comes first, the latest at the top. */
export async function mainFindings(run: Run, stages: Iterable<StageSummary>): Promise<Finding[]> {
  const all = [...stages].sort((a, b) => elapsed(b, run.app) - elapsed(a, run.app));
  const failing = all.filter(({ status, tasks }) => status === "failed" || tasks.failed > 0);
  const fatal = failing.filter((stage) => endedAJob(run, stage)).sort((a, b) => (b.endTime ?? 0) - (a.endTime ?? 0));
  const chosen = new Set([
    ...[...new Set([...fatal, ...failing])].slice(0, STAGES_TO_EXAMINE),
    ...all.slice(0, STAGES_TO_EXAMINE),
  ]);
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
