import { existsSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { ClusterError, Config } from "@hibana/core";
import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import { attempt } from "../attempt.ts";
import { GetStatus } from "../master/admin.ts";
import { NoAnswer } from "../nats/connect.ts";
import { type ClusterAddress, Messaging, patiently } from "../nats/messaging.ts";
import { ManagedProcess, runtimeCommand } from "../processes.ts";
import { announcedPort, findNatsServer, INSTALL_ADVICE, type NatsSetup, writeNatsConfig } from "./nats-server.ts";

const POLL_MS = 5;
const STOP_GRACE_MS = 5000;

export interface DaemonOptions extends NatsSetup {
  readonly manager: string;
  readonly masters: number;
  readonly workers: number;
  readonly cores: number;
  readonly memoryBytes: number;
  /** The module that runs `master` and `worker` commands. */
  readonly cli: URL;
  /** The daemons' settings. */
  readonly conf: Readonly<Record<string, unknown>>;
  /** Whether they end with this process. */
  readonly tethered: boolean;
}

function failsIfOneEnds(processes: readonly ManagedProcess[]): Effect.Effect<never, ClusterError> {
  const first = async (): Promise<ClusterError> => {
    const [child, { how }] = await Promise.race(processes.map(async (child) => [child, await child.ended] as const));
    return new ClusterError({
      message: `The cluster's ${basename(child.logFile, ".log")} ${how}:\n${await child.lastWords()}`,
    });
  };
  return Effect.flatten(Effect.promise(first));
}

/**
 * Starts NATS, masters and workers on this machine. Each kind goes to the front of `tiers` as it starts, which is the
 * order in which to stop them, even if a later one fails.
 */
export function startDaemons(
  options: DaemonOptions,
  tiers: ManagedProcess[][],
): Effect.Effect<ClusterAddress, ClusterError, Config> {
  return Effect.gen(function* () {
    const { folder, manager, cli } = options;
    const program = (yield* Config).get("nats.server") ?? findNatsServer();
    if (!program || !existsSync(program)) {
      return yield* new ClusterError({
        message: `A cluster needs nats-server, and ${program ?? "it"} was not found. ${INSTALL_ADVICE}`,
      });
    }
    const secretFile = join(folder, "secret");
    const env = { ...process.env, HIBANA_CONF: JSON.stringify({ ...options.conf, "cluster.secretFile": secretFile }) };
    const tether = options.tethered ? "SIGTERM" : undefined;
    const start = (name: string, command: string[]): ManagedProcess =>
      new ManagedProcess({ command, env, tether, logFile: join(folder, `${name}.log`) });

    const nats = yield* attempt("start nats-server", () => {
      writeFileSync(secretFile, options.secret, { mode: 0o600 });
      return start("nats-server", [program, "--config", writeNatsConfig(options)]);
    });
    tiers.unshift([nats]);
    const listening = Effect.suspend(() => Effect.fromNullable(announcedPort(folder, basename(program), nats.pid)));
    const port = yield* Effect.raceFirst(
      Effect.orDie(Effect.retry(listening, Schedule.spaced(POLL_MS))),
      failsIfOneEnds([nats]),
    );
    const server = `${options.address}:${port}`;

    const daemon = (role: string, index: number, ...args: string[]): ManagedProcess =>
      start(`${role}-${index}`, runtimeCommand(cli, role, "--master", `${manager}://${server}`, ...args));
    const size = ["--cores", String(options.cores), "--memory", String(options.memoryBytes)];
    const worker = (index: number): ManagedProcess =>
      daemon("worker", index, ...size, "--host", `host-${index}`, "--work-dir", join(folder, `worker-${index}`));
    tiers.unshift(Array.from({ length: options.masters }, (_, index) => daemon("master", index)));
    tiers.unshift(Array.from({ length: options.workers }, (_, index) => worker(index)));
    return { manager, servers: [server] };
  });
}

/** Waits until a master leads and every worker has joined it. */
export function awaitDaemons(
  tiers: readonly ManagedProcess[][],
): Effect.Effect<void, ClusterError, Messaging | Config> {
  const workers = tiers[0].length;
  const joined = Effect.flatMap(Messaging, (messaging) => messaging.request(GetStatus, null)).pipe(
    Effect.filterOrFail(
      ({ nodes }) => nodes.filter((node) => node.state === "alive").length >= workers,
      () => new NoAnswer({ message: `The cluster's ${workers} workers did not all start in time.` }),
    ),
  );
  return Effect.raceFirst(Effect.asVoid(patiently(joined)), failsIfOneEnds(tiers.flat()));
}

export function stopDaemons(tiers: readonly ManagedProcess[][]): Effect.Effect<void> {
  return Effect.promise(async () => {
    for (const tier of tiers) await Promise.all(tier.map((child) => child.stop(STOP_GRACE_MS)));
  });
}
