import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { type ClusterError, type Conf, Config, type ConfigError } from "@hibana/core";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type { ContainerOrder, DriverLaunch, Membership } from "../agent/container.ts";
import { attempt } from "../attempt.ts";
import { unpackScript } from "../code/archive.ts";
import { inMirror } from "../code/layout.ts";
import { getArchive } from "../nats/archives.ts";
import { messagingLayer, urlOf } from "../nats/messaging.ts";
import { type Cli, runtimeCommand } from "../processes.ts";

/** Fetches a submitted script and runs it with `cli`, as its user would have. Gives the exit code. */
export function runDriver(
  order: ContainerOrder,
  launch: DriverLaunch,
  cli: Cli,
): Effect.Effect<number, ClusterError | ConfigError> {
  const { cluster, conf, cwd: workerCwd } = order.membership as Membership;
  const mirror = join(order.localDir, "code");
  const fetch = Effect.provide(
    getArchive(order.spec.ownerId),
    Layer.provideMerge(messagingLayer(cluster), Config.layer(conf as Conf)),
  );
  return Effect.flatMap(fetch, (archive) =>
    attempt("run the submitted script", async () => {
      await unpackScript(archive, mirror);
      const env = {
        ...process.env,
        [cli.confVariable]: JSON.stringify({ ...launch.conf, ...conf, master: urlOf(cluster) }),
        [cli.originVariable]: inMirror(mirror, launch.cwd),
      };
      // Never the scratch folder: what the script saves to a relative path must outlive it.
      const cwd = existsSync(launch.cwd) ? launch.cwd : workerCwd;
      const [program, ...args] = runtimeCommand(
        cli.module,
        "run",
        inMirror(mirror, launch.script),
        "--",
        ...launch.args,
      );
      const script = spawn(program, args, { env, cwd, stdio: "inherit" });
      process.on("SIGTERM", () => script.kill());
      const [code] = await once(script, "exit");
      return code ?? 1;
    }),
  );
}
