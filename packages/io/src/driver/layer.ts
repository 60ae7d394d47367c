import "../settings.ts";
import { Config, FileFormats, FileSystem, NamedFormats, type Settings } from "@hibana/core";
import type { PluginRef } from "@hibana/task";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import type { S3Options } from "../stores/s3/client.ts";
import { builtInFormats, loadFormat } from "./formats.ts";
import { listFiles } from "./inputs.ts";
import { listInputs } from "./listing.ts";
import { save } from "./saves.ts";
import { planRead, sourceOf } from "./sources.ts";
import { locate, remove, type Stores } from "./volume.ts";

function s3Store(config: Settings): PluginRef {
  const options: S3Options = {
    endpoint: config.get("s3.endpoint"),
    region: config.get("s3.region"),
    accessKeyId: config.get("s3.accessKeyId"),
    secretAccessKey: config.get("s3.secretAccessKey"),
    sessionToken: config.get("s3.sessionToken"),
    virtualHosts: config.get("s3.virtualHosts"),
    maxAttempts: config.get("s3.maxAttempts"),
    timeoutMs: config.get("s3.timeout"),
    commitTimeoutMs: config.get("s3.commitTimeout"),
    partBytes: config.get("s3.partSize"),
  };
  return { module: "@hibana/io/stores/s3/store", export: "s3Store", options };
}

/** It also serves the schemes of a `FileSystem` and the formats of `NamedFormats`, if those are provided. */
export const fileFormatsLayer: Layer.Layer<FileFormats, never, Config> = Layer.effect(
  FileFormats,
  Effect.gen(function* () {
    const config = yield* Config;
    const custom = Option.getOrUndefined(yield* Effect.serviceOption(FileSystem));
    const stores: Stores = { file: "local", s3: s3Store(config), ...custom?.schemes };
    const formats = { ...builtInFormats, ...Option.getOrUndefined(yield* Effect.serviceOption(NamedFormats)) };
    const catalog = { config, stores, formats };
    return {
      read: (request) => planRead(catalog, request),
      list: (paths) => listFiles(stores, paths),
      save: (request) => save(catalog, request),
      checkpoint: (dir, runJob) =>
        Effect.gen(function* () {
          const own = { ...catalog, formats: builtInFormats };
          const request = { format: "object", args: undefined, inputs: Effect.succeed([]), dir, runJob };
          yield* save(own, { ...request, options: { mode: "overwrite" } });
          // Sorting by length first keeps part-100000 after part-99999.
          const files = (yield* listInputs(stores, dir)).sort((a, b) => a.file.path.length - b.file.path.length);
          const partitions = files.map((file) => [file]);
          return sourceOf(own, yield* loadFormat(own, "object", "read"), partitions);
        }),
      remove: (dir) => Effect.flatMap(locate(stores, dir), ({ volume, path }) => remove(volume, path)),
    };
  }),
);
