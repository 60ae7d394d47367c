import type { AppSummary, Runs } from "../model/run.ts";
import { html } from "./html.ts";
import { metricsReply, runMetrics } from "./metrics.ts";
import { applicationsPage, baseOf, filtered } from "./pages/applications.ts";
import { jobPage, jobsPage } from "./pages/jobs.ts";
import type { ItemPage, ListPage } from "./pages/page.ts";
import { configPage, executorPage, executorsPage, poolsPage, storagePage } from "./pages/resources.ts";
import { stagePage, stagesPage } from "./pages/stages.ts";
import { badge, frame, notFound } from "./parts.ts";
import { API, jsonReply, pageReply, type Reply, redirect, type Site } from "./reply.ts";

const TABS = new Map<string, readonly [label: string, list: ListPage, item?: ItemPage]>([
  ["jobs", ["Jobs", jobsPage, jobPage]],
  ["stages", ["Stages", stagesPage, stagePage]],
  ["storage", ["Storage", storagePage]],
  ["executors", ["Executors", executorsPage, executorPage]],
  ["pools", ["Pools", poolsPage]],
  ["config", ["Config", configPage]],
]);

const NOT_FOUND = "There is nothing at this address. Old runs, jobs and stages are dropped in time.";

/** The process of a run that has just ended may yet fail, and a driver that seems lost may only be busy. */
function mayChange({ status, endTime = 0 }: AppSummary): boolean {
  return status === "running" || status === "lost" || Date.now() - endTime < 60_000;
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
    name: html`<span title="${name}">${name}</span>${badge(status)}`,
    tabs,
  };
  return pageReply(
    frame({ ...around, isLive: mayChange(run.app), json: API + url.pathname + url.search }, view.body()),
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
    if (root === "apps" && path.length === 0 && isApi) return jsonReply(filtered(await runs.list(), url.searchParams));
    if (root === undefined && !isApi) {
      return liveId
        ? redirect(`${baseOf(liveId)}/jobs`)
        : pageReply(applicationsPage(await runs.list(), url.searchParams));
    }
    const inRun = root === "metrics" && liveId ? [liveId, root] : root === "apps" ? path : [];
    const reply = inRun.length > 0 ? await runReply(runs, inRun, url, isApi) : undefined;
    if (reply || isApi) return reply ?? jsonReply({ error: NOT_FOUND }, 404);
    return pageReply(notFound(NOT_FOUND), 404);
  };
}
