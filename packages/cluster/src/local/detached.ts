import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { ClusterError, type Config, type ConfigError, homeFolder } from "@hibana/core";
import { isRunning, startTimeOf } from "@hibana/runtime";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Schedule from "effect/Schedule";
import * as Schema from "effect/Schema";
import { attempt } from "../attempt.ts";
import { type ClusterAddress, urlOf } from "../nats/messaging.ts";
import { type ManagedProcess, signalProcess } from "../processes.ts";
import { check, parseJson } from "../schemas.ts";
import { type DaemonOptions, SECRET_FILE, startDaemons, stopDaemons } from "./daemons.ts";

// A cluster on this machine that outlives the command that started it. Its folder holds all there is to know of it.

const RECORD_FILE = "cluster.json";
const STOP_WAIT_MS = 40_000;

const Daemon = Schema.Struct({ pid: Schema.Int, started: Schema.String });
type Daemon = typeof Daemon.Type;

const ClusterRecord = Schema.Struct({
  format: Schema.Literal(1),
  cluster: Schema.Struct({ manager: Schema.String, servers: Schema.Array(Schema.String) }),
  tiers: Schema.Array(Schema.Array(Daemon)),
});
type ClusterRecord = typeof ClusterRecord.Type;

const isAlive = ({ pid, started }: Daemon): boolean => isRunning(pid, started);

function readRecord(folder: string): ClusterRecord | undefined {
  const file = join(folder, RECORD_FILE);
  return existsSync(file) ? Either.getOrUndefined(check(ClusterRecord, parseJson(readFileSync(file)))) : undefined;
}

export const detachedFolder = (): string => resolve(homeFolder("cluster"));

/** The cluster that `hibana cluster up` started, if any of it still runs. */
export function findDetached(): ClusterAddress | undefined {
  const record = readRecord(detachedFolder());
  return record?.tiers.flat().some(isAlive) ? record.cluster : undefined;
}

export function startDetached(
  options: Omit<DaemonOptions, "folder" | "secret" | "tethered">,
): Effect.Effect<ClusterAddress, ClusterError | ConfigError, Config> {
  return Effect.gen(function* () {
    const folder = detachedFolder();
    const running = findDetached();
    if (running) {
      const message = `A cluster is already up at ${urlOf(running)}. End it with \`hibana cluster down\`.`;
      return yield* new ClusterError({ message });
    }
    const secretFile = join(folder, SECRET_FILE);
    const secret = yield* attempt(`prepare ${folder}`, () => {
      mkdirSync(folder, { recursive: true, mode: 0o700 });
      // A new cluster must not wait for the workers of the last one.
      rmSync(join(folder, "jetstream"), { recursive: true, force: true });
      // The secret stays, as other machines may hold copies.
      return (existsSync(secretFile) && readFileSync(secretFile, "utf8").trim()) || randomUUID();
    });
    const tiers: ManagedProcess[][] = [];
    const cluster = yield* Effect.onError(startDaemons({ ...options, folder, secret, tethered: false }, tiers), () =>
      stopDaemons(tiers),
    );
    const daemons = tiers.map((tier) => tier.map(({ pid = 0 }) => ({ pid, started: startTimeOf(pid) })));
    const record: ClusterRecord = { format: 1, cluster, tiers: daemons };
    yield* attempt(`write to ${folder}`, () =>
      writeFileSync(join(folder, RECORD_FILE), JSON.stringify(record), { mode: 0o600 }),
    );
    return cluster;
  });
}

function endAll(tier: readonly Daemon[], signal: NodeJS.Signals): Effect.Effect<unknown, ClusterError> {
  const send = attempt("stop the cluster", () => tier.filter(isAlive).map(({ pid }) => signalProcess(pid, signal)));
  const until = (): boolean => !tier.some(isAlive);
  return Effect.zipRight(send, Effect.repeat(Effect.void, { schedule: Schedule.spaced(20), until }));
}

/** Drains the workers, then ends the rest. Gives whether anything was running. */
export function stopDetached(folder = detachedFolder()): Effect.Effect<boolean, ClusterError> {
  return Effect.gen(function* () {
    const tiers = (yield* attempt("stop the cluster", () => readRecord(folder)))?.tiers ?? [];
    const wasUp = tiers.flat().some(isAlive);
    for (const tier of tiers)
      yield* endAll(tier, "SIGTERM").pipe(
        Effect.timeout(STOP_WAIT_MS),
        Effect.catchTag("TimeoutException", () => endAll(tier, "SIGKILL")),
      );
    yield* attempt("stop the cluster", () => rmSync(join(folder, RECORD_FILE), { force: true }));
    return wasUp;
  });
}
