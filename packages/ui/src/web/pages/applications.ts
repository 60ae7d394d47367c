import { count, plural } from "../../format.ts";
import { type AppSummary, elapsed, type Status } from "../../model/run.ts";
import { type Html, html } from "../html.ts";
import { badge, clip, frame, heading, link, moment, section, twoLines } from "../parts.ts";
import { API } from "../reply.ts";
import { amount, column, figure, paged, pager, table, time } from "../table.ts";

const STATUSES: readonly Status[] = ["running", "succeeded", "failed", "cancelled", "killed", "lost"];

export function baseOf(id: string): string {
  return `/apps/${encodeURIComponent(id)}`;
}

/** By `status`, and by a part of the `name` or id in any case. */
export function filtered(apps: readonly AppSummary[], query: URLSearchParams): AppSummary[] {
  const [wanted, words] = [query.get("status"), (query.get("name") ?? "").trim().toLowerCase()];
  return apps.filter(
    ({ status, name, id }) => (!wanted || status === wanted) && `${name}\n${id}`.toLowerCase().includes(words),
  );
}

/** It is no part that updates replace, so that typing is never disturbed. */
function filterForm(query: URLSearchParams): Html {
  const options = STATUSES.map(
    (status) => html`<option ${status === query.get("status") && "selected"}>${status}</option>`,
  );
  return html`<form class="filter" role="search">
    <input type="search" name="name" value="${query.get("name")}" placeholder="Name or id" aria-label="Name or id">
    <select name="status" aria-label="Status"><option value="">Any status</option>${options}</select>
    <button>Filter</button></form>`;
}

export function applicationsPage(apps: readonly AppSummary[], query: URLSearchParams): Html {
  const page = paged(filtered(apps, query), query);
  const rows = table<AppSummary>(
    page.rows,
    [
      column("Application", ({ id, name }) => twoLines(link(`${baseOf(id)}/jobs`, name || id), name, id)),
      column("Status", ({ status }) => badge(status)),
      column("Started", ({ startTime }) => moment(startTime)),
      time("Duration", (app) => elapsed(app, app)),
      figure("Jobs", ({ jobs }) => count(jobs.running + jobs.succeeded + jobs.failed + jobs.cancelled)),
      amount("Failed jobs", ({ jobs }) => jobs.failed, count),
      figure("Tasks", ({ tasks }) => count(tasks.succeeded)),
      column("Master", ({ master }) => clip(master)),
    ],
    apps.length > 0
      ? html`No run matches. ${link("/", `Show all ${plural(apps.length, "run")}`)}`
      : "No run has been recorded here. Run a job, and it will appear.",
    ({ reason }) => clip(reason),
  );
  return frame({ title: "History", home: "/", isLive: true, json: `${API}/apps${query.size > 0 ? `?${query}` : ""}` }, [
    heading("History", "Recorded runs, the latest first."),
    filterForm(query),
    section("apps", "", [rows, pager(page, query, "apps")]),
  ]);
}
