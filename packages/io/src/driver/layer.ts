import "../settings.ts";
import { Config, FileFormats, FileSystem, NamedFormats } from "@hibana/core";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import { builtInFormats, loadFormat } from "./formats.ts";
import { listFiles } from "./inputs.ts";
import { listInputs } from "./listing.ts";
import { s3Store } from "./s3.ts";
import { save } from "./saves.ts";
import { planRead, sourceOf } from "./sources.ts";
import { locate, remove, type Stores } from "./volume.ts";

/** It also serves the schemes of a `FileSystem` and the formats of `NamedFormats`, if those are provided. */
export const fileFormatsLayer: Layer.Layer<FileFormats, never, Config> = Layer.scoped(
  FileFormats,
  Effect.gen(function* () {
    const config = yield* Config;
    const custom = Option.getOrUndefined(yield* Effect.serviceOption(FileSystem));
    const stores: Stores = { file: "local", s3: yield* s3Store(config), ...custom?.schemes };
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
