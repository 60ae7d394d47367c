import { type FileEntry, FileError, type Paths } from "@hibana/core";
import * as Effect from "effect/Effect";
import { folderFields } from "../hive.ts";
import { nameOf, parentOf, relativeTo } from "../paths.ts";
import type { Split } from "../read/split.ts";
import { compileGlob, everything, hasWildcards } from "./glob.ts";
import { finishCommits } from "./journal.ts";
import { isStaging } from "./owner.ts";
import { attempt, CONCURRENT, childrenOf, locate, type Place, type Stores, statOf, type Volume } from "./volume.ts";

function wholeFile({ scheme }: Volume, root: string, file: FileEntry): Split {
  return { scheme, file, fields: folderFields(root, file.path), start: 0, end: file.size };
}

/** Names that start with `_` or `.` are hidden, but for `key=value` folders. */
function isHidden(relativePath: string): boolean {
  return /(?:^|\/)[_.](?![^/=]*=[^/]*\/)/.test(relativePath);
}

export function filesBelow({ volume, path: root }: Place, glob = everything): Effect.Effect<Split[], FileError> {
  return Effect.gen(function* () {
    const found: Split[] = [];
    for (let folders = [root]; folders.length > 0; ) {
      const list = (folder: string): Effect.Effect<readonly FileEntry[], FileError> =>
        volume.use("list", folder, (store) => store.list(folder, glob.deep || glob.matches(relativeTo(root, folder))));
      const entries = (yield* Effect.forEach(folders, list, CONCURRENT)).flat();
      if (yield* finishCommits(volume, entries)) return yield* filesBelow({ volume, path: root }, glob);
      folders = [];
      for (const file of entries) {
        const relative = relativeTo(root, file.path);
        if (isHidden(file.isFolder ? `${relative}/` : relative)) continue;
        if (file.isFolder && glob.enters(relative)) folders.push(file.path);
        if (!file.isFolder && glob.matches(relative)) found.push(wholeFile(volume, root, file));
      }
    }
    return found.sort((a, b) => (a.file.path < b.file.path ? -1 : 1));
  });
}

/** A folder that only a running or killed save has made is not an empty dataset. */
function listFolder({ volume, path }: Place): Effect.Effect<Split[], FileError> {
  return Effect.gen(function* () {
    const files = yield* filesBelow({ volume, path });
    const children = files.length === 0 ? yield* childrenOf(volume, path) : [];
    if (children.length === 0 || !children.every((child) => isStaging(nameOf(child.path)))) return files;
    return yield* new FileError({
      path,
      message: `The input path ${path} does not exist: no save into it has finished.`,
    });
  });
}

function expand(stores: Stores, written: string): Effect.Effect<Split[], FileError> {
  return Effect.gen(function* () {
    const { volume, path } = yield* locate(stores, written);
    // What exists is taken literally, so `report[1].csv` needs no escaping.
    const file = yield* statOf(volume, path);
    if (file?.isFolder) return yield* listFolder({ volume, path });
    if (file) return [wholeFile(volume, path, file)];
    if (!hasWildcards(path)) {
      if (written.includes(",")) return yield* listInputs(stores, written.split(","));
      return yield* new FileError({ path, message: `The input path ${path} does not exist.` });
    }
    let base = parentOf(path);
    while (hasWildcards(base) && !(yield* statOf(volume, base))) base = parentOf(base);
    const glob = yield* attempt("understand the pattern", path, () => compileGlob(relativeTo(base, path)));
    const files = yield* filesBelow({ volume, path: base }, glob);
    return files.length > 0 ? files : yield* new FileError({ path, message: `The pattern ${path} matches no files.` });
  });
}

/** The files that the paths name, each as one split, in the order given and then by name. */
export function listInputs(stores: Stores, paths: Paths): Effect.Effect<Split[], FileError> {
  const lists = Effect.forEach([paths].flat(), (path) => expand(stores, path), CONCURRENT);
  return Effect.map(lists, (files) => files.flat());
}
