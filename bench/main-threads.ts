// How busy the driver's and the executors' main threads are, and how many cores each could keep fed. Linux only.
// Usage: bun bench/main-threads.ts [--cluster] [--scale 1] [--data DIR] [--runs 2] [WORKLOAD...]
import { readFileSync, readlinkSync } from "node:fs";
import { parseArgs } from "node:util";
import { createContext, HashPartitioner } from "hibana";
import { DATA_WORKLOADS, inputs, printHeader, printRow } from "./peers.ts";
import { type Workload, workloads } from "./workloads.ts";

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    cluster: { type: "boolean" },
    scale: { type: "string", default: "1" },
    data: { type: "string" },
    runs: { type: "string", default: "2" },
  },
});
const dir = options.data ?? inputs(options.scale, "1");
const runs = Number(options.runs);
const CORES = 2;

/** Each does little but what it is named for. */
const units: Readonly<Record<string, Workload>> = {
  // Tasks that end at once are reported in batches, which would flatter the cost of each.
  async thousandTasks(sc) {
    const waits = sc.range(0, 1000, 1, 1000).map(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5));
    return String(await waits.count());
  },
  async gigabyte(sc) {
    const records = sc.range(0, 1e6, 1, 8).map((i) => [i, new Uint8Array(992)]);
    const shuffled = records.partitionBy(new HashPartitioner(8));
    return String(await shuffled.map(([, bytes]) => bytes.length).sum());
  },
};

const sum = (numbers: readonly number[]): number => numbers.reduce((a, b) => a + b, 0);
const busyMs = (pid: number, thread: number): number =>
  Number.parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, "utf8"), 10) / 1e6;

await using sc = await createContext({
  master: options.cluster ? `local-cluster[${CORES},1,4096]` : `local[${CORES}]`,
});
const counts = { tasks: 0, shuffledMB: 0 };
sc.addListener((event) => {
  if (event._tag !== "TaskEnded") return;
  counts.tasks++;
  counts.shuffledMB += (event.metrics?.shuffleReadBytes ?? 0) / 1e6;
});

/** The process of each task thread. */
const processes = new Map<number, number>();
while (processes.size < CORES) {
  const ids = sc.range(0, 8, 1, 8).map(() => readlinkSync("/proc/thread-self").split("/task/").map(Number));
  for (const [pid, thread] of await ids.collect()) processes.set(thread, pid);
}

const readings = () => ({
  ...counts,
  coresMs: sum([...processes].map(([thread, pid]) => busyMs(pid, thread))),
  driverMs: busyMs(process.pid, process.pid),
  executorsMs: sum([...processes.values()].map((pid) => busyMs(pid, pid))),
});

// In local mode, one thread is both.
const threads = options.cluster
  ? ({ Driver: "driverMs", Executors: "executorsMs" } as const)
  : { Main: "driverMs" as const };
const threadTitles = Object.keys(threads).flatMap((name) => [`${name} (ms)`, "Cores fed"]);
printHeader(["Workload", "Tasks", "Shuffled (MB)", "Task threads (ms)", ...threadTitles]);
for (const name of positionals.length > 0 ? positionals : [...Object.keys(units), ...DATA_WORKLOADS]) {
  const workload = units[name] ?? workloads[name];
  await workload(sc, dir);
  const before = readings();
  for (let run = 0; run < runs; run++) await workload(sc, dir);
  const after = readings();
  const used = (key: keyof typeof after): number => Math.round((after[key] - before[key]) / runs);
  const fed = (ms: number): number | string => (name in units ? "" : Math.round(used("coresMs") / ms));
  const cells = Object.values(threads).flatMap((key) => [used(key), fed(used(key))]);
  printRow([name, used("tasks"), used("shuffledMB"), used("coresMs"), ...cells]);
}
