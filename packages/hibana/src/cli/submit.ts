import { randomUUID } from "node:crypto";
import { basename } from "node:path";
import { attempt, packScript, portableSettings } from "@hibana/cluster";
import { Config, ConfigError, type HibanaError } from "@hibana/core";
import * as Clock from "effect/Clock";
import * as Console from "effect/Console";
import * as Effect from "effect/Effect";
import { pluginFiles } from "../options.ts";
import { withAdmin } from "./target.ts";

/** Hands a script to the cluster, which runs its driver, and prints the driver's id. */
export function submit(script: string, args: readonly string[], supervise: boolean): Effect.Effect<void, HibanaError> {
  return withAdmin({ flags: {} }, (admin, { scheme }) =>
    Effect.gen(function* () {
      if (!admin.submit)
        return yield* new ConfigError({ message: `${scheme}:// runs no drivers. Leave out --deploy-mode cluster.` });
      const config = yield* Config;
      const now = new Date(yield* Clock.currentTimeMillis);
      const driverId = `driver-${now.toISOString().replace(/\D/g, "").slice(0, 14)}-${randomUUID().slice(0, 8)}`;
      const others = yield* pluginFiles;
      const submission = {
        driverId,
        // The default would name this command, and not the script.
        name: "app.name" in config.written ? config.get("app.name") : basename(script),
        cores: config.get("driver.cores"),
        memoryBytes: config.get("driver.memory"),
        supervise,
        launch: { _tag: "Driver", script, args, cwd: process.cwd(), conf: portableSettings(config) } as const,
      };
      yield* admin.submit(submission, yield* attempt(`pack ${script}`, () => packScript(script, ...others)));
      yield* Console.log(driverId);
      yield* Console.error(`Follow it with \`hibana status ${driverId}\` and \`hibana logs ${driverId}\`.`);
    }),
  );
}
