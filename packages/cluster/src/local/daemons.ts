import { existsSync, writeFileSync } from "node:fs";
import { isIPv6 } from "node:net";
import { basename, join } from "node:path";
import { ClusterError, type Conf, Config, type ConfigError, type Settings } from "@hibana/core";
import { COMMAND_LINE_VARIABLE } from "@hibana/core/config/variables";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Schedule from "effect/Schedule";
import { readAccess } from "../access.ts";
import { attempt } from "../attempt.ts";
import { GetStatus } from "../master/admin.ts";
import { NoAnswer } from "../nats/connect.ts";
import { type ClusterAddress, Messaging, messagingLayer, patiently, urlOf } from "../nats/messaging.ts";
import { ManagedProcess, runtimeCommand } from "../processes.ts";
import { announcedPort, findNatsServer, INSTALL_ADVICE, type NatsSetup, writeNatsConfig } from "./nats-server.ts";

export const SECRET_FILE = "secret";
const POLL_MS = 5;
const STOP_GRACE_MS = 5000;

export interface DaemonOptions extends Omit<NatsSetup, "tls"> {
  readonly manager: string;
  readonly masters: number;
  readonly workers: number;
  readonly cores: number;
  readonly memoryBytes: number;
  readonly cli: URL;
  /** Whether they end with this process. */
  readonly tethered: boolean;
}

/** The settings of a process that joins the cluster in `folder`. */
export function memberConfig(config: Settings, { folder, address }: Pick<NatsSetup, "folder" | "address">): Conf {
  const others = Object.entries(config.written).filter(([key]) => !/^(cluster\.bindAddress|nats\.|master$)/.test(key));
  return {
    ...Object.fromEntries(others),
    "cluster.secret": "",
    "cluster.secretFile": join(folder, SECRET_FILE),
    "cluster.host": address,
  };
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

/** Waits until a master leads and every worker has joined it. */
function awaitWorkers(workers: number): Effect.Effect<unknown, ClusterError, Messaging | Config> {
  return Effect.flatMap(Messaging, (messaging) => messaging.request(GetStatus, null)).pipe(
    Effect.filterOrFail(
      ({ nodes }) => nodes.filter((node) => node.state === "alive").length >= workers,
      () => new NoAnswer({ message: `The cluster's ${workers} workers did not all start in time.` }),
    ),
    patiently,
  );
}

/**
 * Starts NATS, masters and workers on this machine. Each kind goes to the front of `tiers` as it starts, which is the
 * order in which to stop them, even if a later one fails.
 */
export function startDaemons(
  options: DaemonOptions,
  tiers: ManagedProcess[][],
): Effect.Effect<ClusterAddress, ClusterError | ConfigError, Config> {
  return Effect.gen(function* () {
    const { folder, manager, cli } = options;
    const config = yield* Config;
    const { tls } = yield* readAccess;
    const program = config.get("nats.server") ?? findNatsServer();
    if (!program || !existsSync(program)) {
      return yield* new ClusterError({
        message: `A cluster needs nats-server, and ${program ?? "it"} was not found. ${INSTALL_ADVICE}`,
      });
    }
    const conf = memberConfig(config, options);
    const env = {
      ...process.env,
      [COMMAND_LINE_VARIABLE]: JSON.stringify({ "master.ui.enabled": !options.tethered, ...conf }),
    };
    const tether = options.tethered ? "SIGTERM" : undefined;
    const start = (name: string, command: string[]): ManagedProcess =>
      new ManagedProcess({ command, env, tether, logFile: join(folder, `${name}.log`) });

    const nats = yield* attempt("start nats-server", () => {
      writeFileSync(join(folder, SECRET_FILE), options.secret, { mode: 0o600 });
      return start("nats-server", [program, "--config", writeNatsConfig({ ...options, tls })]);
    });
    tiers.unshift([nats]);
    const listening = Effect.suspend(() => Effect.fromNullable(announcedPort(folder, basename(program), nats.pid)));
    const port = yield* Effect.raceFirst(
      Effect.orDie(Effect.retry(listening, Schedule.spaced(POLL_MS))),
      failsIfOneEnds([nats]),
    );
    const cluster = {
      manager,
      servers: [`${isIPv6(options.address) ? `[${options.address}]` : options.address}:${port}`],
    };

    const daemon = (role: string, index: number, ...args: string[]): ManagedProcess =>
      start(`${role}-${index}`, runtimeCommand(cli, role, "--master", urlOf(cluster), ...args));
    const size = ["--cores", String(options.cores), "--memory", String(options.memoryBytes)];
    const worker = (index: number): ManagedProcess =>
      daemon("worker", index, ...size, "--name", `host-${index}`, "--work-dir", join(folder, `worker-${index}`));
    tiers.unshift(Array.from({ length: options.masters }, (_, index) => daemon("master", index)));
    tiers.unshift(Array.from({ length: options.workers }, (_, index) => worker(index)));
    const joined = Effect.provide(
      awaitWorkers(options.workers),
      Layer.provideMerge(messagingLayer(cluster), Config.layer(conf)),
    );
    yield* Effect.raceFirst(joined, failsIfOneEnds(tiers.flat()));
    return cluster;
  });
}

export function stopDaemons(tiers: readonly ManagedProcess[][]): Effect.Effect<void> {
  return Effect.promise(async () => {
    for (const tier of tiers) await Promise.all(tier.map((child) => child.stop(STOP_GRACE_MS)));
  });
}
