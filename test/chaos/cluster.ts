import { appendFileSync, mkdirSync, openSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ManagedProcess } from "@hibana/cluster";
import { startNats, startNatsCluster, until } from "../../packages/cluster/test/support.ts";
import { children, commandLine } from "../cluster/processes.ts";
import { CLI, hibana } from "../cluster/support.ts";

const WORKERS = 3;
/** For each answer. It is there to tell a hang from a busy machine. */
const PATIENCE_MS = 240_000;
const MANY = 1_000_000;

export const TIMEOUT_MS = 3000;

/** Timeouts are short, so that pauses outlast them. Limits on failures are lifted, so that no job may fail. */
const CONF = {
  "worker.timeout": TIMEOUT_MS,
  "network.timeout": TIMEOUT_MS,
  "master.leaseTimeout": TIMEOUT_MS / 2,
  "cluster.connectTimeout": PATIENCE_MS,
  "task.maxFailures": MANY,
  "stage.maxConsecutiveAttempts": MANY,
  "deploy.maxExecutorRetries": MANY,
  "executor.maxNumFailures": MANY,
  "yarn.maxAppAttempts": MANY,
  "yarn.maximumAmShare": 0.5,
  "cores.max": 2,
  "executor.cores": 1,
  "executor.memory": "256m",
  "master.ui.enabled": false,
  "eventLog.enabled": false,
};

/** The ways in which a daemon may end by itself. Its service manager then starts it again. */
const EXCUSES = /is deposed/;

/** NATS, two masters, workers and two applications, with their logs in `folder`. */
export async function startChaosCluster(folder, { manager, servers, conf }, seed) {
  const nats = servers === 1 ? await startNats() : await startNatsCluster();
  const scratch = join(folder, "scratch");
  mkdirSync(scratch, { recursive: true });
  const own = { HIBANA_SECRET: nats.secret, HIBANA_MASTER: `${manager}://${nats.server}`, HIBANA_HOME: folder };
  const env = { ...process.env, ...own, TMPDIR: scratch };
  const settings = { ...CONF, "nats.replicas": servers, ...conf };
  const flags = Object.entries(settings).flatMap(([key, value]) => ["--conf", `${key}=${value}`]);
  const note = (text) => appendFileSync(join(folder, "faults.log"), `${new Date().toISOString()} ${text}\n`);
  let failure: Error | undefined;
  let isStopping = false;
  let starts = 0;

  /** Keeps one daemon running. */
  function supervise(role, ...args) {
    const daemon = { process: undefined, wasKilled: false };
    const start = () => {
      const logFile = join(folder, `${role}-${starts++}.log`);
      const child = new ManagedProcess({ command: [...CLI, role, ...args, ...flags], env, logFile, tether: "SIGKILL" });
      Object.assign(daemon, { process: child, wasKilled: false });
      note(`${role} ${child.pid} writes to ${logFile}`);
      child.ended.then(async ({ how }) => {
        const words = await child.lastWords();
        if (isStopping) return;
        if (daemon.wasKilled || EXCUSES.test(words)) start();
        else failure ??= new Error(`A ${role} ${how}:\n${words}`);
      });
    };
    start();
    return daemon;
  }

  function startApplication(name, offset) {
    const logFile = join(folder, `${name}.log`);
    const script = [join(import.meta.dir, "application.ts"), join(folder, `${name}-output`), String(seed + offset)];
    const log = openSync(logFile, "a");
    const child = Bun.spawn([...CLI, "run", ...flags, ...script], { env, stdin: "pipe", stdout: "pipe", stderr: log });
    const application = { child, answers: 0 };
    (async () => {
      for await (const chunk of child.stdout) application.answers += chunk.filter((byte) => byte === 10).length;
      if ((await child.exited) !== 0)
        failure ??= new Error(`${name} failed:\n${readFileSync(logFile, "utf8").slice(-2000)}`);
    })();
    return application;
  }

  const masters = [supervise("master"), supervise("master")];
  const workers = Array.from({ length: WORKERS }, (_, index) =>
    supervise("worker", "--name", `host-${index}`, "--cores", "2", "--memory", "4g"),
  );
  const applications = ["first", "second"].map(startApplication);
  // A worker's other child is the shell that ties it to this process.
  const containers = () =>
    children(workers.map((worker) => worker.process.pid)).filter((pid) => commandLine(pid).includes("order.json"));
  const eventually = async (what, condition) => {
    await until(() => failure || condition(), PATIENCE_MS, 100).catch(() => {
      failure ??= new Error(`For ${PATIENCE_MS / 1000} s, ${what}.`);
    });
    if (failure) throw failure;
  };

  return {
    servers: nats.members ?? [nats],
    masters,
    workers,
    containers,
    note,
    answers: () => applications[0].answers + applications[1].answers,
    /** Waits for one more answer from each application. */
    progress() {
      const before = applications.map(({ answers }) => answers);
      return eventually("an application gave no answer", () => applications.every((it, at) => it.answers > before[at]));
    },
    /** Ends the applications, and checks that the cluster gets everything back. */
    async finish() {
      for (const { child } of applications) child.stdin.end();
      await eventually("an application did not end", () => applications.every(({ child }) => child.exitCode === 0));
      await eventually("a container outlived its application", () => containers().length === 0);
      await eventually("the master did not have all its workers idle", async () => {
        const { nodes = [] } = JSON.parse((await hibana(["status", "--json"], own)).stdout || "{}");
        return nodes.length === WORKERS && nodes.every((node) => node.state === "alive" && node.memoryUsedBytes === 0);
      });
      const leftovers = () => readdirSync(scratch, { recursive: true }).filter((path) => /\bcontainer-/.test(path));
      await eventually("scratch files were left", () => leftovers().length === 0);
    },
    async [Symbol.asyncDispose]() {
      isStopping = true;
      for (const { child } of applications) child.kill("SIGKILL");
      await Promise.all([...workers, ...masters].map((daemon) => daemon.process.stop(5000)));
      await nats[Symbol.asyncDispose]();
    },
  };
}
