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
  type Submission,
  SubmitDriver,
} from "@hibana/cluster";
import { ClusterError, Config, type HibanaError } from "@hibana/core";
import * as Effect from "effect/Effect";
import { pluginFiles } from "../options.ts";
import type { RunRequest } from "./flags.ts";
import { onTarget } from "./settings.ts";

type Send<Needs> = (submission: Submission, archive: Uint8Array) => Effect.Effect<void, HibanaError, Needs>;

const sendToMaster: Send<Messaging | Config> = (submission, archive) =>
  Effect.gen(function* () {
    yield* putArchive(submission.driverId, archive);
    const { accepted, message } = yield* patiently((yield* Messaging).request(SubmitDriver, submission));
    if (!accepted) return yield* Effect.zipRight(dropArchive(submission.driverId), new ClusterError({ message }));
  });

/** Hands a script to the cluster, which runs its driver on a worker or in a pod, and prints the driver's id. */
export function submit({ script, args, supervise }: RunRequest): Effect.Effect<void, HibanaError> {
  const packAnd = <Needs>(send: Send<Needs>): Effect.Effect<void, HibanaError, Needs | Config> =>
    Effect.gen(function* () {
      const config = yield* Config;
      const driverId = `driver-${new Date().toISOString().replace(/\D/g, "").slice(0, 14)}-${randomUUID().slice(0, 8)}`;
      const others = yield* pluginFiles;
      const submission = {
        driverId,
        name: config.get("app.name") ?? basename(script),
        cores: config.get("driver.cores"),
        memoryBytes: config.get("driver.memory"),
        supervise,
        launch: { _tag: "Driver", script, args, cwd: process.cwd(), conf: portableSettings(config) } as const,
      };
      yield* send(submission, yield* attempt(`pack ${script}`, () => packScript(script, ...others)));
      console.log(driverId);
      console.error(`Follow it with \`hibana status ${driverId}\` and \`hibana logs ${driverId}\`.`);
    });
  const target = { master: undefined, manager: undefined, conf: [] };
  return onTarget(target, packAnd(sendToMaster), (admin) => packAnd(admin.submit));
}
