import type { FileError } from "@hibana/core";
import * as Effect from "effect/Effect";
import { childOf, nameOf, parentOf } from "../paths.ts";
import { onDriver, storedRange } from "../read/bytes.ts";
import type { Split } from "../read/split.ts";
import { complete } from "../settle.ts";
import { SUCCESS } from "./journal.ts";
import type { Listed } from "./table.ts";
import { CONCURRENT, locate, type Stores } from "./volume.ts";

type Found = [folder: string, manifest: Listed["manifest"]];

/** Gives each part the nearest manifest above its `key=value` folders. */
export function withManifests(stores: Stores, files: readonly Split[]): Effect.Effect<Listed[], FileError> {
  const andAbove = (folder: string): string[] => [
    folder,
    ...(nameOf(folder).includes("=") ? andAbove(parentOf(folder)) : []),
  ];
  const foldersOf = ({ file }: Split): string[] =>
    nameOf(file.path).startsWith("part-") ? andAbove(parentOf(file.path)) : [];
  const read = (folder: string): Effect.Effect<Found, FileError> =>
    Effect.flatMap(locate(stores, childOf(folder, SUCCESS)), ({ volume, path }) =>
      volume.use("read", path, async (store): Promise<Found> => {
        const file = await store.stat(path);
        const text = file?.size ? (await complete(storedRange(onDriver(store, file), 0, file.size))).toString() : "";
        return [folder, file && (text.startsWith('{"hibana":1,') ? JSON.parse(text) : {})];
      }),
    );
  return Effect.map(Effect.forEach(new Set(files.flatMap(foldersOf)), read, CONCURRENT), (found) => {
    const manifests = new Map(found);
    return files.map((split) => ({
      ...split,
      manifest: foldersOf(split)
        .map((folder) => manifests.get(folder))
        .find(Boolean),
    }));
  });
}
