import { randomUUID } from "node:crypto";
import { basename } from "node:path";
import {
  attempt,
  dropArchive,
  Messaging,
  packScript,
  patiently,
  portableSettings,
  putArchive,
  SubmitDriver,
} from "@hibana/cluster";
import { ClusterError, Config, type HibanaError } from "@hibana/core";
import * as Effect from "effect/Effect";
import { pluginFiles } from "../options.ts";
import type { RunRequest } from "./flags.ts";
import { onTarget } from "./settings.ts";

/** Hands a script to the cluster, which runs its driver on a worker, and prints the driver's id. */
export function submit({ script, args, supervise }: RunRequest): Effect.Effect<void, HibanaError> {
  const send = Effect.gen(function* () {
    const config = yield* Config;
    const driverId = `driver-${new Date().toISOString().replace(/\D/g, "").slice(0, 14)}-${randomUUID().slice(0, 8)}`;
    const others = yield* pluginFiles;
    yield* putArchive(driverId, yield* attempt(`pack ${script}`, () => packScript(script, ...others)));
    const submission = {
      driverId,
      name: config.get("app.name") ?? basename(script),
      cores: config.get("driver.cores"),
      memoryBytes: config.get("driver.memory"),
      supervise,
      launch: { _tag: "Driver", script, args, cwd: process.cwd(), conf: portableSettings(config) } as const,
    };
    const { accepted, message } = yield* patiently((yield* Messaging).request(SubmitDriver, submission));
    if (!accepted) return yield* Effect.zipRight(dropArchive(driverId), new ClusterError({ message }));
    console.log(driverId);
    console.error(`Follow it with \`hibana status ${driverId}\` and \`hibana logs ${driverId}\`.`);
  });
  return onTarget({ master: undefined, manager: undefined, conf: [] }, send);
}
