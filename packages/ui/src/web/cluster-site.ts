import { bytes, count } from "../format.ts";
import { type Content, html } from "./html.ts";
import { metric, metricsReply } from "./metrics.ts";
import { badge, frame, heading, meter, section } from "./parts.ts";
import { API, jsonReply, pageReply, type Site, textReply } from "./reply.ts";
import { column, figure, optional, table } from "./table.ts";

interface Worker {
  readonly id: string;
  readonly host: string;
  readonly state: string;
  readonly cores: number;
  readonly coresUsed: number;
  readonly memoryBytes: number;
  readonly memoryUsedBytes: number;
}

interface Job {
  readonly id: string;
  readonly kind: string;
  readonly name: string;
  readonly state: string;
  readonly detail: string;
  readonly cores: number;
}

/** What only one kind of manager has, such as queues or offers. */
interface Table {
  readonly title: string;
  readonly columns: readonly string[];
  readonly rows: ReadonlyArray<ReadonlyArray<string | number>>;
}

/** What a leading master says of its cluster. */
export interface ClusterView {
  readonly masterId: string;
  readonly state: string;
  readonly nodes: readonly Worker[];
  readonly jobs: readonly Job[];
  readonly tables?: readonly Table[] | undefined;
}

function total(nodes: readonly Worker[], field: Exclude<keyof Worker, "id" | "host" | "state">): number {
  return nodes.reduce((sum, node) => sum + node[field], 0);
}

function ownTable({ title, columns, rows }: Table): Content {
  const shown = (cell: string | number): Content => (Number.isInteger(cell) ? count(Number(cell)) : cell);
  const cells = columns.map((label, index) =>
    (typeof rows[0]?.[index] === "number" ? figure : column)(label, (row: Table["rows"][number]) => shown(row[index])),
  );
  return html`<h2>${title}</h2>${table(rows, cells, "None at the moment.")}`;
}

function clusterBody(name: string, { masterId, state, nodes, jobs, tables = [] }: ClusterView): Content {
  const isOver = ({ state }: Job): number => Number(state !== "running" && state !== "waiting");
  const workers = table<Worker>(
    nodes.toSorted((a, b) => a.id.localeCompare(b.id, "en", { numeric: true })),
    [
      column("Worker", ({ id }) => id),
      column("Host", ({ host }) => host),
      column("State", ({ state }) => badge(state)),
      column("Cores in use", ({ coresUsed, cores }) => meter(coresUsed, cores, `${coresUsed}/${cores}`)),
      column("Memory in use", ({ memoryUsedBytes: used, memoryBytes: all }) =>
        meter(used, all, `${bytes(used)} of ${bytes(all)}`),
      ),
    ],
    html`No worker has joined. Start one with <code>hibana worker</code>.`,
  );
  const applications = table<Job>(
    jobs.toSorted((a, b) => isOver(a) - isOver(b)),
    [
      column("Name", ({ name, id }) => html`<div class="origin"><b>${name}</b><code>${id}</code></div>`),
      column("Kind", ({ kind }) => kind),
      column("State", ({ state }) => badge(state)),
      figure("Cores", ({ cores }) => cores),
      optional("Detail", ({ detail }) => detail && html`<span class="wrap">${detail}</span>`),
    ],
    "No application has been submitted.",
  );
  return [
    heading(html`Cluster ${badge(state)}`, `${name} · led by ${masterId}`, {
      Workers: count(nodes.length),
      "Cores in use": `${count(total(nodes, "coresUsed"))}/${count(total(nodes, "cores"))}`,
      "Memory in use": `${bytes(total(nodes, "memoryUsedBytes"))} of ${bytes(total(nodes, "memoryBytes"))}`,
    }),
    section("workers", "Workers", workers),
    section("applications", "Applications", applications),
    section("manager", "", tables.map(ownTable)),
  ];
}

function clusterMetrics({ nodes, jobs }: ClusterView): string[] {
  const byState = (items: ReadonlyArray<{ readonly state: string }>) =>
    Array.from(
      Map.groupBy(items, ({ state }) => state),
      ([state, { length }]) => [{ state }, length] as const,
    );
  return [
    metric("cluster_workers", "Workers that the master knows.", byState(nodes)),
    metric("cluster_applications", "Applications and drivers that the master remembers.", byState(jobs)),
    metric("cluster_cores", "Cores that workers offer.", [[{}, total(nodes, "cores")]]),
    metric("cluster_cores_used", "Cores that are taken.", [[{}, total(nodes, "coresUsed")]]),
    metric("cluster_memory_bytes", "Memory that workers offer.", [[{}, total(nodes, "memoryBytes")]]),
    metric("cluster_memory_used_bytes", "Memory that is taken.", [[{}, total(nodes, "memoryUsedBytes")]]),
  ];
}

const NO_LEADER = "No master leads at the moment.";

/** A master's page. `status` gives nothing while no master leads. */
export function clusterSite(name: string, status: () => Promise<ClusterView | undefined>): Site {
  const json = `${API}/cluster`;
  return async ({ pathname }) => {
    if (!["/", json, "/metrics"].includes(pathname)) return textReply(404, "There is nothing at this address.");
    const view = await status();
    if (pathname === json) return view ? jsonReply(view) : jsonReply({ error: NO_LEADER }, 503);
    if (pathname !== "/") return view ? metricsReply(clusterMetrics(view)) : textReply(503, NO_LEADER);
    const body = clusterBody(name, view ?? { masterId: "no master", state: "waiting", nodes: [], jobs: [] });
    return pageReply(frame({ title: "Cluster", home: "/", isLive: true, json }, body));
  };
}
