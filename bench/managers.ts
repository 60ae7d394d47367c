// The cluster managers side by side: bun bench/managers.ts [real|simulated]
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Conf, createContext } from "hibana";
import { type Allocator, allocators } from "./allocators.ts";
import { NODE } from "./simulated-cluster.ts";

const CLI = [process.execPath, join(import.meta.dirname, "../packages/hibana/src/cli/main.ts")];
const RUNS = 5;
const TASKS = 10_000;
const APPLICATIONS = 10;
const QUIET_SECONDS = 5;
/** Long enough for a fine-grained application to give its cores back. */
const PAUSE_MS = 50;

type Figures = Record<string, number>;

/** The median of each figure. */
async function medians(measure: () => Figures | Promise<Figures>): Promise<Figures> {
  const runs: Figures[] = [];
  while (runs.length < RUNS) runs.push(await measure());
  const median = (name: string): number => runs.map((run) => run[name]).sort((a, b) => a - b)[RUNS >> 1];
  return Object.fromEntries(Object.keys(runs[0]).map((name) => [name, Number(median(name).toPrecision(3))]));
}

async function runApplication(master: string, conf: Conf): Promise<Figures> {
  const born = performance.now();
  await using sc = await createContext({ master, conf });
  const timeJob = async (tasks: number, start = performance.now()): Promise<number> => {
    if ((await sc.range(0, tasks, 1, tasks).count()) !== tasks) throw new Error("A job gave the wrong count.");
    return performance.now() - start;
  };
  const firstMs = await timeJob(1, born);
  const manyMs = await timeJob(TASKS);
  await Bun.sleep(PAUSE_MS);
  return {
    "first task, ms": firstMs,
    "tasks a second": (1000 * TASKS) / manyMs,
    "task after a pause, ms": await timeJob(1),
  };
}

async function onCluster(manager: string, conf: Conf = {}): Promise<Figures> {
  const home = mkdtempSync(join(tmpdir(), "hibana-bench-"));
  process.env.HIBANA_HOME = home;
  try {
    const up = Bun.$`${CLI} cluster up --manager ${manager} --workers 2 --cores 1 --memory 4g`;
    const master = (await up.env(process.env).quiet().text()).trim();
    return await medians(() => runApplication(master, conf));
  } finally {
    await Bun.$`${CLI} cluster down`.env(process.env).quiet();
    rmSync(home, { recursive: true });
  }
}

/** Applications fill the cluster, and then it stays full while one more waits. */
function allocate(allocator: Allocator, nodes: number): Figures {
  const { cluster, start } = allocator(nodes);
  const cores = nodes * NODE.cores;
  Object.assign(cluster, { masterMs: 0, requests: 0 });
  for (let index = 0; index < APPLICATIONS; index++) start(`app-${index}`, cores / APPLICATIONS);
  cluster.settle();
  if (cluster.coresUsed !== cores) throw new Error(`Only ${cluster.coresUsed} of ${cores} cores were granted.`);
  const filling = { "µs a core": (1000 * cluster.masterMs) / cores, "requests a core": cluster.requests / cores };
  start("late", cores);
  cluster.settle();
  cluster.masterMs = 0;
  for (let second = 0; second < QUIET_SECONDS; second++) cluster.passSecond();
  return { ...filling, "ms a second when full": cluster.masterMs / QUIET_SECONDS };
}

const part = process.argv[2];
if (part !== "simulated") {
  console.table({
    local: await medians(() => runApplication("local[2]", {})),
    standalone: await onCluster("standalone"),
    yarn: await onCluster("yarn"),
    "mesos, coarse": await onCluster("mesos"),
    "mesos, fine": await onCluster("mesos", { "mesos.coarse": false }),
  });
}
if (part !== "real") {
  const rows: Record<string, Figures> = {};
  for (const [name, allocator] of Object.entries(allocators)) {
    // The small cluster would otherwise be timed on code that is not yet compiled.
    allocate(allocator, 500);
    for (const nodes of [100, 1000]) rows[`${name}, ${nodes} nodes`] = await medians(() => allocate(allocator, nodes));
  }
  console.table(rows);
}
