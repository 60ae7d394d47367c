import { type ClusterView, total } from "./cluster-view.ts";
import { type Content, html } from "./html.ts";
import { metric, metricsReply } from "./metrics.ts";
import { clusterPage, NO_LEADER } from "./pages/cluster.ts";
import { frame, notFound } from "./parts.ts";
import { API, jsonReply, pageReply, type Reply, type Site, textReply } from "./reply.ts";

export interface ClusterSource<View extends ClusterView> {
  /** Nothing while no master leads. */
  status(): Promise<View | undefined>;
  /** Nothing if the application's history cannot be reached, or has no such page. */
  recordedPage(view: View, applicationId: string, path: string): Promise<Reply | undefined>;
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

function whereabouts({ jobs }: ClusterView, id: string): Content {
  const { history, host } = jobs.find(({ about }) => about?.applicationId === id)?.about ?? {};
  if (!history) return "The master knows of no history of this application.";
  return html`This application records in <code>${history.dir}</code> on ${host}. Neither this master nor a worker finds the page there. To look for yourself, run <code>hibana history</code> on that machine, with that folder as <code>--dir</code>.`;
}

/** A master's page, and those of its applications' histories. */
export function clusterSite<View extends ClusterView>(name: string, source: ClusterSource<View>): Site {
  const json = `${API}/cluster`;
  return async ({ pathname, search }) => {
    const [, id] = /^(?:\/api\/v1)?\/apps\/([\w-]+)/.exec(pathname) ?? [];
    if (!id && !["/", json, "/metrics"].includes(pathname)) return textReply(404, "There is nothing at this address.");
    const view = await source.status();
    if (pathname === "/")
      return pageReply(frame({ title: "Cluster", home: "/", isLive: true, json }, clusterPage(name, view)));
    if (!view) return pathname.startsWith(API) ? jsonReply({ error: NO_LEADER }, 503) : textReply(503, NO_LEADER);
    if (!id) return pathname === json ? jsonReply(view) : metricsReply(clusterMetrics(view));
    return (await source.recordedPage(view, id, pathname + search)) ?? pageReply(notFound(whereabouts(view, id)), 404);
  };
}
