import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { type ClusterError, type Conf, Config, type ConfigError } from "@hibana/core";
import { COMMAND_LINE_VARIABLE, ORIGIN_VARIABLE } from "@hibana/core/config/variables";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type { ContainerOrder, DriverLaunch, Membership } from "../agent/container.ts";
import { attempt } from "../attempt.ts";
import { unpackScript } from "../code/archive.ts";
import { inMirror } from "../code/layout.ts";
import { getArchive } from "../nats/archives.ts";
import { messagingLayer, urlOf } from "../nats/messaging.ts";
import { runtimeCommand } from "../processes.ts";

const VARIABLE_PREFIX = "driverEnv.";
/** A driver that was accepted must outlast a restart of NATS, and the requests that go to a server that has died. */
const FETCH_PATIENCE = "10m";

export interface DriverPlace {
  /** Where the script is unpacked. */
  readonly mirror: string;
  /** Where it works, unless this machine has the folder that it was submitted from. */
  readonly cwd: string;
  /** This machine's settings, which win over the submitted ones. */
  readonly conf: Readonly<Record<string, unknown>>;
}

/** Runs a submitted script with `cli`, as its user would have. Gives the exit code. */
export function runPacked(
  archive: Uint8Array,
  launch: DriverLaunch,
  place: DriverPlace,
  cli: URL,
): Effect.Effect<number, ClusterError> {
  return attempt("run the submitted script", async () => {
    const { mirror, conf } = place;
    await unpackScript(archive, mirror);
    const variables = Object.entries(launch.conf)
      .filter(([key]) => key.startsWith(VARIABLE_PREFIX))
      .map(([key, value]) => [key.slice(VARIABLE_PREFIX.length), String(value)]);
    const env = {
      ...process.env,
      ...Object.fromEntries(variables),
      [COMMAND_LINE_VARIABLE]: JSON.stringify({ ...launch.conf, ...conf }),
      [ORIGIN_VARIABLE]: inMirror(mirror, launch.cwd),
    };
    // Never the scratch folder: what the script saves to a relative path must outlive it.
    const cwd = existsSync(launch.cwd) ? launch.cwd : place.cwd;
    const [program, ...args] = runtimeCommand(cli, "run", inMirror(mirror, launch.script), "--", ...launch.args);
    const script = spawn(program, args, { env, cwd, stdio: "inherit" });
    process.on("SIGTERM", () => script.kill());
    const [code] = await once(script, "exit");
    return code ?? 1;
  });
}

/** Fetches a submitted script from its worker's cluster, and runs it. */
export function runDriver(
  order: ContainerOrder,
  launch: DriverLaunch,
  cli: URL,
): Effect.Effect<number, ClusterError | ConfigError> {
  const { cluster, conf, cwd } = order.membership as Membership;
  const place = { mirror: join(order.localDir, "code"), cwd, conf: { ...conf, master: urlOf(cluster) } };
  const patient = { ...conf, "cluster.connectTimeout": FETCH_PATIENCE };
  return getArchive(order.spec.ownerId).pipe(
    Effect.provide(Layer.provideMerge(messagingLayer(cluster), Config.layer(patient as Conf))),
    Effect.flatMap((archive) => runPacked(archive, launch, place, cli)),
  );
}
