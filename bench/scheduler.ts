// The scheduler's own speed and size, on simulated executors: bun bench/scheduler.ts
import { MapOutputs } from "@hibana/scheduler";
import { type DatasetSpec, simulate } from "@hibana/testkit";

const EXECUTORS = 1000;
const LEAST_TASKS_A_SECOND = 100_000;
const MOST_GROWTH = 1.5;

const executors = Array.from({ length: EXECUTORS }, (_, host) => ({ host, cores: 4 }));
const everyHost = executors.map(({ host }) => host);

const workloads: Record<string, Partial<DatasetSpec & { kind: "source" }>> = {
  "100 ms tasks": { taskMs: 100 },
  "100 ms tasks that each prefer a host": { taskMs: 100, hosts: everyHost },
  "1 ms tasks, launched ahead": { taskMs: 1 },
};

/** Microseconds for each task. That includes simulating the executors and the network. */
function timeJob(partitions: number, workload: (typeof workloads)[string]): number {
  const datasets: DatasetSpec[] = [{ ...workload, kind: "source", partitions, records: 0 }];
  const start = performance.now();
  const { jobs, violation } = simulate({ datasets, executors, jobs: [{ at: 1, dataset: 0 }] }, { invariants: [] });
  const elapsedMs = performance.now() - start;
  if (violation || jobs[0].error || jobs[0].results.filter(Boolean).length !== partitions)
    throw new Error("The job failed.");
  return (1000 * elapsedMs) / partitions;
}

/** Bytes that stay on the heap for each pair of a map task and a reducer, with a tenth of the blocks empty. */
function measureMapOutputs(maps: number, reducers: number): number {
  const used = (): number => {
    Bun.gc(true);
    return process.memoryUsage().heapUsed;
  };
  const sizes = Float64Array.from({ length: reducers }, (_, reducer) => (reducer % 10) * 1000);
  const before = used();
  const outputs = new MapOutputs();
  const shuffle = outputs.of({ shuffleId: 0, parent: { numPartitions: maps } });
  for (let map = 0; map < maps; map++) outputs.add(shuffle, map, `e${map % EXECUTORS}`, map, sizes);
  const bytes = used() - before;
  if (outputs.blocks(0, 1)?.length !== maps) throw new Error("Map output is missing.");
  return bytes / maps / reducers;
}

const misses: string[] = [];
for (const [name, workload] of Object.entries(workloads)) {
  timeJob(100_000, workload);
  const [tenth, full] = [timeJob(100_000, workload), timeJob(1_000_000, workload)];
  const rate = Math.round(1e6 / full);
  console.log(
    `${name}: ${rate.toLocaleString("en")} tasks/s; ${full.toFixed(2)} µs each for 1,000,000 and ${tenth.toFixed(2)} for 100,000`,
  );
  if (rate < LEAST_TASKS_A_SECOND || full > MOST_GROWTH * tenth) misses.push(name);
}
for (const [maps, reducers] of [
  [10_000, 2000],
  [10_000, 10_000],
]) {
  const bytes = measureMapOutputs(maps, reducers);
  console.log(`${maps} maps × ${reducers} reducers: ${bytes.toFixed(2)} bytes for each pair`);
  if (bytes > 2) misses.push(`${maps} × ${reducers}`);
}
if (misses.length > 0) throw new Error(`Targets missed: ${misses.join("; ")}`);
