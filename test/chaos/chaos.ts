// npm run chaos -- [FAULTS] [SEED] [SETUP…]
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { isRunning, startTimeOf } from "@hibana/runtime";
import * as Effect from "effect/Effect";
import * as Random from "effect/Random";
import { signalProcess } from "../../packages/cluster/src/processes.ts";
import { startChaosCluster, TIMEOUT_MS } from "./cluster.ts";

export const SETUPS = {
  standalone: { manager: "standalone", servers: 1 },
  yarn: { manager: "yarn", servers: 1 },
  mesos: { manager: "mesos", servers: 1 },
  "mesos-fine": { manager: "mesos", servers: 1, conf: { "mesos.coarse": false } },
  replicated: { manager: "standalone", servers: 3 },
};

/** Under YARN, an "executor" may also be an application master. */
const TARGETS = ["executor", "executor", "executor", "worker", "master", "NATS"];
/** On average. Both applications must answer after each burst. */
const FAULTS_IN_A_BURST = 4;

/** The seed fixes the faults and their order. What each one interrupts depends on the machine. */
function plan(count, seed) {
  const random = Random.make(seed);
  const below = (limit) => Effect.runSync(random.nextIntBetween(0, limit));
  return Array.from({ length: count }, () => ({
    target: TARGETS[below(TARGETS.length)],
    which: below(60),
    action: below(2) ? "kill" : "pause",
    /** How long it is paused, or NATS stays down. A third outlast the timeouts. */
    forMs: below(3) ? below(TIMEOUT_MS / 3) : TIMEOUT_MS + below(TIMEOUT_MS / 2),
    thenMs: below(300),
    endsBurst: below(FAULTS_IN_A_BURST) === 0,
  }));
}

/** Only the cluster's own processes, and its workers' children, that are not in the middle of a fault. */
function victimsOf(cluster, target) {
  if (target === "executor")
    return cluster.containers().map((pid) => ({ pid, kill: () => signalProcess(pid, "SIGKILL") }));
  if (target === "NATS") {
    return cluster.servers.map((server) => ({
      // It has another process once it is starting again.
      identity: server,
      pid: server.process().pid,
      kill: (forMs) => server.kill().then(() => Bun.sleep(forMs).then(server.start)),
    }));
  }
  const up = cluster[`${target}s`].filter((daemon) => daemon.process.running && !daemon.wasKilled);
  return up.map((daemon) => ({
    pid: daemon.process.pid,
    kill: () => Object.assign(daemon, { wasKilled: true }).process.signal("SIGKILL"),
  }));
}

async function pause(pid, forMs) {
  const started = startTimeOf(pid);
  signalProcess(pid, "SIGSTOP");
  await Bun.sleep(forMs);
  if (isRunning(pid, started)) signalProcess(pid, "SIGCONT");
}

/** Gives how many faults of each kind there were, and how many answers were checked. Logs stay if it fails. */
export async function runChaos(name, count, seed) {
  const folder = mkdtempSync(join(tmpdir(), `chaos-${name}-`));
  const faults = {};
  const underWay = new Map();
  let answers = 0;
  try {
    await using cluster = await startChaosCluster(folder, SETUPS[name], seed);
    await using _ = { [Symbol.asyncDispose]: () => Promise.all(underWay.values()) };
    await cluster.progress();
    for (const { target, which, action, forMs, thenMs, endsBurst } of plan(count, seed)) {
      const free = () => victimsOf(cluster, target).filter(({ pid, identity = pid }) => !underWay.has(identity));
      let victims = free();
      for (; victims.length === 0; victims = free()) await cluster.progress();
      const { pid, identity = pid, kill } = victims[which % victims.length];
      cluster.note(`${action} ${target} ${pid} (${forMs} ms)`);
      const fault = Promise.resolve(action === "kill" ? kill(forMs) : pause(pid, forMs));
      underWay.set(
        identity,
        fault.finally(() => underWay.delete(identity)),
      );
      faults[`${action} ${target}`] = (faults[`${action} ${target}`] ?? 0) + 1;
      await (endsBurst ? cluster.progress() : Bun.sleep(thenMs));
    }
    await Promise.all(underWay.values());
    await cluster.finish();
    answers = cluster.answers();
  } catch (error) {
    throw new Error(`${name}, seed ${seed}: ${error.message}\nThe logs are in ${folder}.`);
  }
  rmSync(folder, { recursive: true });
  return { faults, answers };
}

if (import.meta.main) {
  const [count = 1000, seed = 1] = process.argv.slice(2, 4).map(Number);
  const names = process.argv.length > 4 ? process.argv.slice(4) : Object.keys(SETUPS);
  if (!(count > 0) || !Number.isInteger(seed) || !names.every((name) => name in SETUPS)) {
    console.error(`Usage: npm run chaos -- [FAULTS] [SEED] [${Object.keys(SETUPS).join("|")}]…`);
    process.exit(2);
  }
  for (const name of names) {
    const [share, start] = [Math.ceil(count / names.length), performance.now()];
    const { faults, answers } = await runChaos(name, share, seed + Object.keys(SETUPS).indexOf(name));
    const seconds = Math.round((performance.now() - start) / 1000);
    const kinds = Object.entries(faults).map(([kind, times]) => `${kind} ${times}`);
    console.log(`${name}: ${share} faults, ${answers} right answers, ${seconds} s (${kinds.sort().join(", ")})`);
  }
}
