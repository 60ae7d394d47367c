import { execFile } from "node:child_process";
import { readdir, readFile } from "node:fs/promises";
import { promisify } from "node:util";
import { attempt, Messaging, type NodeAgent, serveAsWorker } from "@hibana/cluster";
import { type ClusterError, Config } from "@hibana/core";
import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import type * as Scope from "effect/Scope";
import { startChannel } from "./protocol.ts";

const MEMORY_CHECK_INTERVAL_MS = 500;
const EXECUTOR_ADVICE = 'Raise "executor.memoryOverhead".';
const MASTER_ADVICE = 'Raise "driver.memory", or "yarn.am.memory" for a driver outside the cluster.';

/** Every process's group and resident kibibytes. Slim Linux images have no `ps`. */
async function listProcesses(): Promise<number[][]> {
  if (process.platform !== "linux") {
    const { stdout } = await promisify(execFile)("ps", ["-A", "-o", "pgid=,rss="]);
    return stdout.split("\n").map((row) => row.trim().split(/\s+/).map(Number));
  }
  const rows: number[][] = [];
  for (const pid of (await readdir("/proc")).filter((name) => /^\d+$/.test(name))) {
    const status = await readFile(`/proc/${pid}/status`, "utf8").catch(() => "");
    rows.push([/^NSpgid:\s*(\d+)/m, /^VmRSS:\s*(\d+)/m].map((field) => Number(field.exec(status)?.[1] ?? 0)));
  }
  return rows;
}

/** Kills containers that are over their memory twice running: a child that is being forked shows its parent's too. */
function watchMemory(agent: NodeAgent): Effect.Effect<unknown> {
  let suspects = new Set<string>();
  const mebibytes = (bytes: number): number => Math.ceil(bytes / 2 ** 20);
  const check = async (): Promise<void> => {
    const running = agent.containers().filter(({ id, exit }) => !exit && agent.pidOf(id) !== undefined);
    const groups = Map.groupBy(running.length > 0 ? await listProcesses() : [], ([group]) => group);
    const earlier = suspects;
    suspects = new Set();
    for (const { id, memoryBytes } of running) {
      const usedBytes = (groups.get(agent.pidOf(id) ?? -1) ?? []).reduce(
        (sum, [, kibibytes]) => sum + kibibytes * 1024,
        0,
      );
      if (usedBytes > memoryBytes) suspects.add(id);
      if (!suspects.has(id) || !earlier.has(id)) continue;
      const advice = agent.isHold(id) ? EXECUTOR_ADVICE : MASTER_ADVICE;
      const reason = `it was killed for using ${mebibytes(usedBytes)} MiB of memory in a container of ${mebibytes(memoryBytes)} MiB. ${advice}`;
      agent.kill(id, reason, "failed");
    }
  };
  return attempt("measure the containers' memory", check).pipe(
    Effect.catchAll(({ message }) => Effect.logInfo(message)),
    Effect.repeat(Schedule.spaced(MEMORY_CHECK_INTERVAL_MS)),
  );
}

/** Holds what the resource manager grants, starts executors there for application masters, and enforces their memory. */
export function serveAsNodeManager(
  agent: NodeAgent,
): Effect.Effect<never, ClusterError, Messaging | Config | Scope.Scope> {
  return Effect.gen(function* () {
    yield* (yield* Messaging).serve(startChannel(agent.node.id), (spec) => agent.start(spec));
    if ((yield* Config).get("yarn.memoryCheck")) yield* Effect.forkScoped(watchMemory(agent));
    return yield* serveAsWorker(agent);
  });
}
