import type { Run } from "../model/run.ts";
import { type Reply, textReply } from "./reply.ts";

type Labels = Readonly<Record<string, string>>;
type Sample = readonly [labels: Labels, value: number];

/** One metric in Prometheus's text format. A name that ends in `_total` is a counter. */
export function metric(name: string, help: string, samples: readonly Sample[]): string {
  const quote = (text: string): string => `"${text.replace(/[\\"]/g, "\\$&").replaceAll("\n", "\\n")}"`;
  const lines = samples.map(([labels, value]) => {
    const pairs = Object.entries(labels).map(([label, text]) => `${label}=${quote(text)}`);
    return `hibana_${name}{${pairs.join(",")}} ${value}\n`;
  });
  return `# HELP hibana_${name} ${help}\n# TYPE hibana_${name} ${name.endsWith("_total") ? "counter" : "gauge"}\n${lines.join("")}`;
}

export function metricsReply(metrics: readonly string[]): Reply {
  return { ...textReply(200, metrics.join("")), type: "text/plain; version=0.0.4" };
}

const COUNTERS = [
  ["input_bytes_total", "Bytes read from files.", "inputBytes"],
  ["output_bytes_total", "Bytes written to files.", "outputBytes"],
  ["shuffle_read_bytes_total", "Bytes read from shuffles.", "shuffleReadBytes"],
  ["shuffle_write_bytes_total", "Bytes written to shuffles.", "shuffleWriteBytes"],
  ["spilled_bytes_total", "Bytes spilled to disk.", "spilledBytes"],
] as const;

export function runMetrics({ app, executors, datasets }: Run): string[] {
  const own = { app_id: app.id, app_name: app.name };
  const byStatus = (counts: Readonly<Record<string, number>>): Sample[] =>
    Object.entries(counts).flatMap(([status, value]) => (status === "running" ? [] : [[{ ...own, status }, value]]));
  const alive = [...executors.values()].filter(({ endTime }) => endTime === undefined);
  const copies = [...datasets.values()].flatMap(({ copies }) => copies);
  const cached = (["memory", "disk", "offHeap"] as const).map(
    (tier): Sample => [{ ...own, tier }, copies.reduce((sum, copy) => sum + copy[tier], 0)],
  );
  return [
    metric("jobs_running", "Jobs that are running.", [[own, app.jobs.running]]),
    metric("jobs_total", "Jobs that have ended.", byStatus(app.jobs)),
    metric("tasks_running", "Tasks that are running.", [[own, app.tasks.running]]),
    metric("tasks_total", "Attempts at tasks that have ended.", byStatus(app.tasks)),
    metric("task_seconds_total", "Time spent in tasks.", [[own, app.totals.runMs / 1000]]),
    ...COUNTERS.map(([name, help, field]) => metric(name, help, [[own, app.totals[field]]])),
    metric("cached_bytes", "Bytes of persisted datasets.", cached),
    metric("executors", "Executors that are alive.", [[own, alive.length]]),
    metric(
      "executor_cores",
      "Task slots.",
      alive.map(({ id, cores }) => [{ ...own, executor: id }, cores]),
    ),
    metric(
      "executor_tasks_running",
      "Busy slots.",
      alive.map(({ id, tasks }) => [{ ...own, executor: id }, tasks.running]),
    ),
  ];
}
