import { randomUUID } from "node:crypto";
import { DRIVER, type Settings, Transport } from "@hibana/core";
import type { PluginRef } from "@hibana/task";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { regionOfEnvironment } from "../settings.ts";
import type { S3Options } from "../stores/s3/client.ts";
import { AskIdentity, openIdentity } from "../stores/s3/identity.ts";

/** Finds credentials for the application's tasks until the scope closes, and gives the id by which they ask. */
function serveIdentity(profile: string | undefined): Effect.Effect<string, never, Scope.Scope> {
  return Effect.gen(function* () {
    const id = randomUUID();
    const { forTasks } = yield* Effect.acquireRelease(
      Effect.sync(() => openIdentity(id, profile)),
      ({ close }) => Effect.sync(close),
    );
    const transport = yield* Effect.serviceOption(Transport);
    if (transport._tag === "None") return id;
    yield* transport.value.serve(DRIVER, AskIdentity, ({ refused }) =>
      Effect.tryPromise({ try: () => forTasks(refused), catch: (error) => error as Error }),
    );
    return id;
  });
}

export function s3Store(config: Settings): Effect.Effect<PluginRef, never, Scope.Scope> {
  return Effect.gen(function* () {
    const isAnonymous = config.get("s3.anonymous");
    const keys = isAnonymous
      ? {}
      : {
          accessKeyId: config.get("s3.accessKeyId"),
          secretAccessKey: config.get("s3.secretAccessKey"),
          sessionToken: config.get("s3.sessionToken"),
        };
    const looksForKeys = !isAnonymous && !keys.accessKeyId && !keys.secretAccessKey;
    const options: S3Options = {
      ...keys,
      identityId: looksForKeys ? yield* serveIdentity(config.get("s3.profile")) : undefined,
      endpoint: config.get("s3.endpoint"),
      region: config.get("s3.region"),
      isRegionSet: "s3.region" in config.written || regionOfEnvironment() !== undefined,
      virtualHosts: config.get("s3.virtualHosts"),
      maxAttempts: config.get("s3.maxAttempts"),
      timeoutMs: config.get("s3.timeout"),
      commitTimeoutMs: config.get("s3.commitTimeout"),
      partBytes: config.get("s3.partSize"),
    };
    return { module: "@hibana/io/stores/s3/store", export: "s3Store", options };
  });
}
