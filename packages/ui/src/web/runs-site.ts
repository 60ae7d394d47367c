import { count } from "../format.ts";
import { type AppSummary, elapsed, type Runs } from "../model/run.ts";
import { type Html, html } from "./html.ts";
import { metricsReply, runMetrics } from "./metrics.ts";
import { jobPage, jobsPage } from "./pages/jobs.ts";
import type { ItemPage, ListPage } from "./pages/page.ts";
import { configPage, executorPage, executorsPage, poolsPage, storagePage } from "./pages/resources.ts";
import { stagePage, stagesPage } from "./pages/stages.ts";
import { badge, frame, heading, link, moment, section } from "./parts.ts";
import { API, jsonReply, pageReply, type Reply, redirect, type Site } from "./reply.ts";
import { amount, column, figure, paged, pager, table, time } from "./table.ts";

const TABS = new Map<string, readonly [label: string, list: ListPage, item?: ItemPage]>([
  ["jobs", ["Jobs", jobsPage, jobPage]],
  ["stages", ["Stages", stagesPage, stagePage]],
  ["storage", ["Storage", storagePage]],
  ["executors", ["Executors", executorsPage, executorPage]],
  ["pools", ["Pools", poolsPage]],
  ["config", ["Config", configPage]],
]);

const NOT_FOUND = "There is nothing at this address. Old runs, jobs and stages are dropped in time.";

function baseOf(id: string): string {
  return `/apps/${encodeURIComponent(id)}`;
}

function applicationsPage(apps: readonly AppSummary[], query: URLSearchParams): Html {
  const page = paged(apps, query);
  const rows = table<AppSummary>(
    page.rows,
    [
      column(
        "Application",
        ({ id, name }) => html`<div class="origin">${link(`${baseOf(id)}/jobs`, name || id)}<code>${id}</code></div>`,
      ),
      column("Status", ({ status }) => badge(status)),
      column("Master", ({ master }) => master),
      column("Started", ({ startTime }) => moment(startTime)),
      time("Duration", (app) => elapsed(app, app)),
      figure("Jobs", ({ jobs }) => count(jobs.running + jobs.succeeded + jobs.failed + jobs.cancelled)),
      amount("Failed jobs", ({ jobs }) => jobs.failed, count),
      figure("Tasks", ({ tasks }) => count(tasks.succeeded)),
    ],
    "No run has been recorded here. Run a job, and it will appear.",
  );
  return frame({ title: "History", home: "/", isLive: true, json: `${API}/apps` }, [
    heading("History", "Recorded runs, the latest first."),
    section("apps", "", [rows, pager(page, query, "apps")]),
  ]);
}

async function runReply(runs: Runs, path: readonly string[], url: URL, isApi: boolean): Promise<Reply | undefined> {
  const [id, tab = "jobs", key, ...rest] = path;
  const run = rest.length === 0 && (await runs.open(id));
  if (!run) return undefined;
  if (tab === "metrics") return metricsReply(runMetrics(run));
  const [, list, item] = TABS.get(tab) ?? [];
  const visit = { run, base: baseOf(id), query: url.searchParams };
  const view = await (key === undefined ? list?.(visit) : item?.(visit, key));
  if (!view || isApi) return view && jsonReply(view.data);
  const { name, status } = run.app;
  const tabs = Array.from(TABS, ([path, [label]]) => ({
    label,
    href: `${visit.base}/${path}`,
    isCurrent: path === tab,
  }));
  const around = {
    title: `${view.title} · ${name}`,
    home: "/",
    name: html`<span>${name}</span>${badge(status)}`,
    tabs,
  };
  return pageReply(
    frame({ ...around, isLive: status === "running", json: API + url.pathname + url.search }, view.body()),
  );
}

/** The pages and the API, for a history or for the one application whose id is `liveId`. */
export function runsSite(runs: Runs, liveId?: string): Site {
  return async (url) => {
    const isApi = url.pathname.startsWith(`${API}/`);
    const [root, ...path] = url.pathname
      .slice(isApi ? API.length : 0)
      .split("/")
      .filter(Boolean)
      .map(decodeURIComponent);
    if (root === "apps" && path.length === 0 && isApi) return jsonReply(await runs.list());
    if (root === undefined && !isApi) {
      return liveId
        ? redirect(`${baseOf(liveId)}/jobs`)
        : pageReply(applicationsPage(await runs.list(), url.searchParams));
    }
    const inRun = root === "metrics" && liveId ? [liveId, root] : root === "apps" ? path : [];
    const reply = inRun.length > 0 ? await runReply(runs, inRun, url, isApi) : undefined;
    if (reply || isApi) return reply ?? jsonReply({ error: NOT_FOUND }, 404);
    return pageReply(frame({ title: "Not found", home: "/", isLive: false }, heading("Not found", NOT_FOUND)), 404);
  };
}
