import type { StatusTable } from "@hibana/cluster";
import type { Ledger } from "./ledger.ts";
import { shareOf } from "./queues.ts";

const percent = (fraction: number): number => Math.round(fraction * 1000) / 10;

/** The queues as operators see them, each after its parent. Percentages are of the whole cluster. */
export function queueTable({ queues, total, applications }: Ledger): StatusTable {
  const rows = queues.all.map((queue) => {
    const own = [...applications.values().filter((application) => application.queue.lineage.includes(queue))];
    return [
      queue.path,
      ...[queue.guarantee, queue.maximum, shareOf(total, queue.used)].map(percent),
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
