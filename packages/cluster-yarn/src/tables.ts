import { dominantShare, percentOf, type StatusTable } from "@hibana/cluster";
import type { CapacityBook } from "./capacity.ts";

/** The queues as operators see them, each after its parent. Percentages are of the whole cluster. */
export function queueTable({ queues, cluster: { total, applications } }: CapacityBook): StatusTable {
  const rows = queues.all.map((queue) => {
    const own = [...applications.values().filter((application) => application.queue.lineage.includes(queue))];
    return [
      queue.path,
      ...[queue.guarantee, queue.maximum, dominantShare(total, queue.used)].map(percentOf),
      queue.used.cores,
      Math.round(queue.used.memoryBytes / 2 ** 20),
      own.length,
      own.reduce((sum, { asks, master }) => sum + asks.count + (master ? 0 : 1), 0),
    ];
  });
  return {
    title: "Queues",
    columns: ["Queue", "Guarantee %", "Maximum %", "In use %", "Cores", "MiB", "Applications", "Containers awaited"],
    rows,
  };
}
