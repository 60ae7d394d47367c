import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ManagedProcess } from "@hibana/cluster";
import { createContext } from "hibana";
import { startNats, temporaryFolder, until } from "../../packages/cluster/test/support.ts";

export { temporaryFolder, until };

export const ROOT = join(import.meta.dir, "../..");
export const CLI = [process.execPath, join(ROOT, "packages/hibana/src/cli/main.ts")];

export async function hibana(args, env = {}, cwd = ROOT) {
  const child = Bun.spawn([...CLI, ...args], { env: { ...process.env, ...env }, cwd, stderr: "pipe" });
  const [stdout, stderr, code] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
  return { stdout, stderr, code };
}

/** NATS, masters and workers as separate processes, each started as an operator would. */
export async function startCluster({ manager = "standalone", masters = 1, workers = 2, conf = {} } = {}) {
  const folder = temporaryFolder();
  const nats = await startNats();
  const url = `${manager}://${nats.server}`;
  const scratch = join(folder.path, "scratch");
  mkdirSync(scratch);
  const env = { HIBANA_SECRET: nats.secret, HIBANA_MASTER: url, HIBANA_HOME: folder.path, TMPDIR: scratch };
  const flags = Object.entries(conf).flatMap(([key, value]) => ["--conf", `${key}=${value}`]);
  const daemons = [];
  const start = (...args) => {
    const logFile = join(folder.path, `daemon-${daemons.length}.log`);
    const command = [...CLI, ...args, ...flags];
    const daemon = new ManagedProcess({ command, env: { ...process.env, ...env }, logFile, tether: "SIGKILL" });
    daemons.push(daemon);
    return Object.assign(daemon, { log: () => readFileSync(logFile, "utf8") });
  };
  const startWorker = (id) => start("worker", "--id", id, "--name", id, "--cores", "1", "--memory", "2g");
  const cluster = {
    nats,
    env,
    scratch,
    folder: folder.path,
    masters: Array.from({ length: masters }, () => start("master")),
    workers: Array.from({ length: workers }, (_, index) => startWorker(`w${index}`)),
    startWorker,
    startMaster: () => cluster.masters.push(start("master")),
    cli: (...args) => hibana(args, env),
    status: async (...id) => JSON.parse((await cluster.cli("status", "--json", ...id)).stdout || "{}"),
    leader: () => until(() => cluster.masters.find((master) => master.running && master.log().includes("is alive"))),
    /** A context, with the events that it has published by tag. */
    async context(more = {}) {
      const sc = await createContext({ master: url, conf: { "cluster.secret": nats.secret, ...more } });
      const events = [];
      sc.addListener((event) => events.push(event));
      return Object.assign(sc, { heard: (tag) => events.filter((event) => event._tag === tag) });
    },
    async [Symbol.asyncDispose]() {
      await Promise.all(
        daemons.filter((daemon) => !cluster.masters.includes(daemon)).map((daemon) => daemon.stop(5000)),
      );
      await Promise.all(cluster.masters.map((daemon) => daemon.stop(5000)));
      await nats[Symbol.asyncDispose]();
      folder[Symbol.dispose]();
    },
  };
  await until(async () => (await cluster.status()).nodes?.filter((node) => node.state === "alive").length === workers);
  return cluster;
}

/** Notes which process ran this, for `visitors`. */
export function visit(folder, name) {
  writeFileSync(join(folder, `${name}-${process.pid}-${process.ppid}-${Math.random()}`), "");
}

export function visitors(folder, name) {
  const visits = readdirSync(folder).filter((file) => file.startsWith(`${name}-`));
  return visits.map((file) => ({ pid: Number(file.split("-")[1]), worker: Number(file.split("-")[2]) }));
}

export const MAP_TASKS = 6;
const KEYS = 5000;
const ROUNDS = 20;
export const EXPECTED = Array.from({ length: KEYS }, (_, key) => [
  key,
  ROUNDS * key + (KEYS * ROUNDS * (ROUNDS - 1)) / 2,
]);

/**
 * Starts a shuffle, and returns once two reducers are held in the middle of it while four more have yet to fetch their
 * blocks. `finish` lets it go on, and gives its result.
 */
export async function holdShuffle(sc, folder) {
  const result = sc
    .range(0, KEYS * ROUNDS, 1, MAP_TASKS)
    .mapPartitions(async function* (numbers) {
      visit(folder, "map");
      // So that both executors have map output to lose.
      while (new Set(visitors(folder, "map").map(({ pid }) => pid)).size < 2) await sleep(10);
      for (const number of numbers) yield [number % KEYS, number];
    })
    .reduceByKey((a, b) => a + b, 6)
    .mapPartitions(async function* (pairs) {
      visit(folder, "reduce");
      while (!existsSync(join(folder, "open"))) await sleep(10);
      yield* pairs;
    })
    .collect()
    .then((pairs) => pairs.sort(([a], [b]) => a - b));
  await Promise.race([result, until(() => visitors(folder, "reduce").length === 2)]);
  const finish = () => {
    writeFileSync(join(folder, "open"), "");
    return result;
  };
  return { executors: visitors(folder, "reduce"), finish, mapRuns: () => visitors(folder, "map").length };
}
