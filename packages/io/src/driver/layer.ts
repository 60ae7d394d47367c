import { randomUUID } from "node:crypto";
import { Config, FileError, FileFormats, FileSystem, UsageError } from "@hibana/core";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import { childOf } from "../paths.ts";
import type { StagedFile } from "../write/parts.ts";
import { listInputs } from "./listing.ts";
import { cut, pack, splitSize } from "./splits.ts";
import { locate, type Stores } from "./volume.ts";

export const fileFormatsLayer: Layer.Layer<FileFormats, never, Config> = Layer.effect(
  FileFormats,
  Effect.gen(function* () {
    const config = yield* Config;
    const stores: Stores = {
      file: "local",
      ...Option.getOrUndefined(yield* Effect.serviceOption(FileSystem))?.schemes,
    };
    const module = "@hibana/io/formats/text";
    const unsupported = new UsageError({ message: "Only text files are supported." });
    return {
      read: ({ format, paths, options, defaultParallelism }) =>
        Effect.gen(function* () {
          if (format !== "text") return yield* unsupported;
          const files = yield* listInputs(stores, paths);
          const maxPartitionBytes = config.get("files.maxPartitionBytes");
          const openCostBytes = config.get("files.openCostInBytes");
          const sizes = { minPartitions: options.minPartitions, defaultParallelism, maxPartitionBytes, openCostBytes };
          const goal = splitSize(
            files.reduce((sum, { file }) => sum + file.size, 0),
            sizes,
          );
          const whole = files.map(({ volume, file }) => ({ scheme: volume.scheme, file, start: 0, end: file.size }));
          const partitions = pack(
            whole.flatMap((split) => cut(split, goal, maxPartitionBytes)),
            sizes,
          );
          const source = { stores, encoding: "utf-8", maxRecordSize: config.get("files.maxRecordSize") };
          return {
            numPartitions: partitions.length,
            compute: { module, export: "read", options: source },
            partitionData: (partition: number) => partitions[partition],
          };
        }),
      save: ({ format, dir, runJob }) =>
        Effect.gen(function* () {
          if (format !== "text") return yield* unsupported;
          const { volume, path } = yield* locate(stores, dir);
          const existing = yield* volume.use("list", path, (store) => store.list(path, false));
          if (existing.length > 0) return yield* new FileError({ path, message: `The output ${path} already exists.` });
          const staging = childOf(path, `_temporary-${randomUUID()}`);
          const marker = childOf(staging, "marker");
          const touch = (at: string) => volume.use("write", at, async (store) => (await store.create(at)).close());
          yield* Effect.addFinalizer(() =>
            Effect.ignore(volume.use("remove", staging, (store) => store.remove(staging))),
          );
          yield* touch(marker);
          const results = yield* runJob({ module, export: "write", options: { store: volume.ref, staging, marker } });
          for (const [partition, [staged]] of (results as StagedFile[][]).entries()) {
            const target = childOf(path, `part-${String(partition).padStart(5, "0")}`);
            yield* volume.use("write", target, (store) => store.move(staged.path, target));
          }
          yield* touch(childOf(path, "_SUCCESS"));
        }).pipe(Effect.scoped),
      checkpoint: () => unsupported,
      remove: () => unsupported,
    };
  }),
);
