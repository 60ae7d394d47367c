// How quickly a standalone cluster starts, schedules and recovers, with default settings: bun bench/cluster.ts
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createContext, type HibanaContext, TaskContext } from "hibana";

const CLI = [process.execPath, join(import.meta.dirname, "../packages/hibana/src/cli/main.ts")];
const TASKS = 10_000;

function report(what: string, milliseconds: number, limitMs = Infinity): void {
  console.log(
    `${what.padEnd(60)}${milliseconds.toFixed(0).padStart(6)} ms${milliseconds > limitMs ? `, over ${limitMs}` : ""}`,
  );
  if (milliseconds > limitMs) process.exitCode = 1;
}

async function timed<Result>(what: string, work: () => PromiseLike<Result>, limitMs?: number): Promise<Result> {
  const start = performance.now();
  const result = await work();
  report(what, performance.now() - start, limitMs);
  return result;
}

/** From a task's SIGKILL of its own executor until its next attempt runs. */
async function restartMs(sc: HibanaContext, note: string): Promise<number> {
  const [delay] = await sc
    .range(0, 1, 1, 1)
    .mapPartitions(async function* () {
      if (TaskContext.get().attemptNumber > 0) yield Date.now() - Number(readFileSync(note, "utf8"));
      else await Bun.write(note, String(Date.now())).then(() => process.kill(process.pid, "SIGKILL"));
    })
    .collect();
  return delay;
}

async function failOver(folder: string): Promise<void> {
  const leads = (index: number): boolean =>
    readFileSync(join(folder, `master-${index}.log`), "utf8").includes("is alive");
  const leader = leads(0) ? 0 : 1;
  process.kill(JSON.parse(readFileSync(join(folder, "cluster.json"), "utf8")).tiers[1][leader].pid, "SIGKILL");
  while (!leads(1 - leader)) await Bun.sleep(10);
}

const local = await timed("local-cluster[2,1,1024] starts", () => createContext({ master: "local-cluster[2,1,1024]" }));
await timed("and stops", local.stop);

const home = mkdtempSync(join(tmpdir(), "hibana-bench-"));
process.env.HIBANA_HOME = home;
try {
  const master = (
    await Bun.$`${CLI} cluster up --masters 2 --workers 2 --cores 1`.env(process.env).quiet().text()
  ).trim();
  const sc = await timed("A new application gets its first result", async () => {
    const started = await createContext({ master });
    await started.range(0, 1).count();
    return started;
  });
  await timed(`${TASKS} trivial tasks`, () => sc.range(0, TASKS, 1, TASKS).count());
  report("A killed executor's task runs on another", await restartMs(sc, join(home, "note")), 1000);
  await sc.stop();
  await using alone = await createContext({ master, conf: { "cores.max": 1 } });
  report("A killed executor's task runs on its replacement", await restartMs(alone, join(home, "note")), 1000);
  await timed("A standby leads, fully recovered, after SIGKILL", () => failOver(join(home, "cluster")), 5000);
} finally {
  await Bun.$`${CLI} cluster down`.env(process.env).quiet();
  rmSync(home, { recursive: true });
}
