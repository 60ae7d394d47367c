import { hostname } from "node:os";
import { bytes, count, duration, naturally, statusWord } from "../../format.ts";
import { type ClusterView, type DeadWorker, type Job, type Table, total, type Worker } from "../cluster-view.ts";
import { type Content, html } from "../html.ts";
import { badge, clip, heading, link, meter, moment, section, twoLines } from "../parts.ts";
import { column, figure, optional, table } from "../table.ts";
import { baseOf } from "./applications.ts";

export const NO_LEADER = "No master leads at the moment.";

function ownTable({ title, columns, rows }: Table): Content {
  const shown = (cell: string | number): Content =>
    typeof cell === "string" ? clip(cell) : Number.isInteger(cell) ? count(cell) : cell;
  const cells = columns.map((label, index) =>
    (typeof rows[0]?.[index] === "number" ? figure : column)(label, (row: Table["rows"][number]) => shown(row[index])),
  );
  return html`<h2>${title}</h2>${table(rows, cells, "None at the moment.")}`;
}

function workerTable({ nodes, deadNodes = [] }: ClusterView): Content {
  const isLive = (node: Worker | DeadWorker): node is Worker => "coresUsed" in node;
  return table<Worker | DeadWorker>(
    [...nodes.toSorted((a, b) => naturally(a.id, b.id)), ...deadNodes.toReversed()],
    [
      column("Worker", ({ id, host }) => twoLines(id, id, host)),
      column("State", ({ state }) => badge(state)),
      column(
        "Cores in use",
        (node) => isLive(node) && meter(node.coresUsed, node.cores, `${node.coresUsed}/${node.cores}`),
      ),
      column(
        "Memory in use",
        (node) =>
          isLive(node) &&
          meter(node.memoryUsedBytes, node.memoryBytes, `${bytes(node.memoryUsedBytes)} of ${bytes(node.memoryBytes)}`),
      ),
      optional("Gone since", (node) => !isLive(node) && moment(node.endTime)),
      optional("Why", (node) => !isLive(node) && node.detail),
    ],
    html`No worker has joined. Start one with <code>hibana worker</code>.`,
  );
}

function isLive({ state }: Job): boolean {
  return state === "running" || state === "waiting";
}

/** A UI on another machine's loopback cannot be reached, and the history follows a running application too. */
function pagesOf(job: Job): Content {
  const { applicationId = "", host, uiUrl, history } = job.about ?? {};
  const url = URL.parse(uiUrl ?? "");
  const isNear = host === hostname() || !/^(localhost|127\.|\[::1\])/.test(url?.hostname ?? "");
  const ui = isLive(job) && url?.protocol === "http:" && isNear && link(url.href, "Live UI");
  const recorded = history && link(`${baseOf(applicationId)}/jobs`, "History");
  return ui && recorded ? html`${ui} · ${recorded}` : ui || recorded;
}

function detailOf({ detail }: Job): Content {
  const [first, ...rest] = detail.split("\n");
  if (rest.length === 0) return first && html`<span class="wrap">${first}</span>`;
  return html`<details class="wrap"><summary>${first}</summary><pre>${rest.join("\n")}</pre></details>`;
}

function applicationTable({ jobs }: ClusterView): Content {
  const held = (job: Job, text: string): Content =>
    isLive(job) ? text : html`<span class="quiet" title="The most that it held">${text}</span>`;
  return table<Job>(
    [...jobs.filter(isLive), ...jobs.filter((job) => !isLive(job)).reverse()],
    [
      column("Name", ({ name, id }) => twoLines(html`<b>${name}</b>`, name, id)),
      column("State", ({ state }) => badge(statusWord(state))),
      optional("Pages", pagesOf),
      optional("Queue", ({ queue }) => clip(queue)),
      figure("Cores", (job) => isLive(job) && job.cores),
      figure("Memory", (job) => !!job.memoryBytes && held(job, bytes(job.memoryBytes))),
      column("Workers", ({ workers }) => clip(workers?.join(", "))),
      column("Started", ({ startTime }) => !!startTime && moment(startTime)),
      figure(
        "Duration",
        ({ startTime, endTime = Date.now() }) => !!startTime && duration(Math.max(0, endTime - startTime)),
      ),
    ],
    "No application has been submitted.",
    detailOf,
  );
}

/** With no view, nothing is known, which is not the same as there being nothing. */
export function clusterPage(name: string, view: ClusterView | undefined): Content {
  const nodes = view?.nodes ?? [];
  const facts = view && {
    Workers: count(nodes.length),
    "Cores in use": `${count(total(nodes, "coresUsed"))}/${count(total(nodes, "cores"))}`,
    "Memory in use": `${bytes(total(nodes, "memoryUsedBytes"))} of ${bytes(total(nodes, "memoryBytes"))}`,
  };
  const unknown = html`<p class="note">${NO_LEADER} A standby may be taking over, or NATS may be down. Until one leads, the workers and applications are not known. Those that were running go on.</p>`;
  return [
    heading(
      html`Cluster ${badge(view?.state ?? "noLeader")}`,
      view ? `${name} · led by ${view.masterId}` : name,
      facts,
    ),
    section("leader", "", !view && unknown),
    section("workers", "Workers", view && workerTable(view)),
    section("applications", "Applications and drivers", view && applicationTable(view)),
    section("manager", "", view?.tables?.map(ownTable)),
  ];
}
