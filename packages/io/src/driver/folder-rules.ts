import type { ParquetOptions, ReadOptions } from "@hibana/core";
import type { Waiting } from "@hibana/task";
import * as Effect from "effect/Effect";
import type { Survey } from "../format.ts";
import { compressionOf } from "../paths.ts";
import { closeAll, onDriver } from "../read/bytes.ts";
import { unpackedChunks } from "../read/content.ts";
import type { Split } from "../read/split.ts";
import { complete } from "../settle.ts";
import { connect } from "../stores/connect.ts";
import type { FolderRules } from "./narrow.ts";
import type { Stores } from "./volume.ts";

/** A request to a remote store is slow, so there one file speaks for all. */
const MAX_LOCAL_FILES = 1000;

function* startOf(stores: Stores, { scheme, file }: Split, options: ReadOptions): Waiting<string> {
  const source = onDriver(yield* connect(stores[scheme]), file);
  try {
    const chunk = yield* (yield* unpackedChunks(source, compressionOf(file.path, options.compression)))();
    return chunk ? new TextDecoder(options.encoding as "utf-8").decode(chunk) : "";
  } catch {
    // The task that reads it will say what is wrong.
    return "";
  } finally {
    closeAll(source.readers);
  }
}

/**
 * A record's own field wins over its folder's, so the folder's name then says nothing of it. Gives the folder fields
 * that are named in the options, or as a word at the start of a file.
 */
function ownFieldsOf(stores: Stores, files: readonly Split[], options: ReadOptions): Effect.Effect<Set<string>> {
  return Effect.promise(async () => {
    const inFolders = files.filter(({ fields, file }) => fields.length > 0 && file.size > 0);
    const header = "header" in options && Array.isArray(options.header) ? options.header : [];
    const own = new Set<string>(header);
    for (const split of inFolders.slice(0, stores[inFolders[0]?.scheme] === "local" ? MAX_LOCAL_FILES : 1)) {
      const text = await complete(startOf(stores, split, options));
      for (const [name] of split.fields) {
        const spellings = [name, JSON.stringify(name).slice(1, -1)].map(RegExp.escape).join("|");
        // A name that is not ASCII may be written with escapes.
        const isEscaped = /[^ -~]/.test(name) && text.includes("\\u");
        if (isEscaped || new RegExp(`(?<!\\w)(?:${spellings})(?!\\w)`).test(text)) own.add(name);
      }
    }
    return own;
  });
}

export function folderRules(
  stores: Stores,
  files: readonly Split[],
  options: ReadOptions & Pick<ParquetOptions, "columns">,
  { ownFields }: Survey,
): Effect.Effect<FolderRules> {
  const unchosen = files
    .flatMap(({ fields }) => fields.map(([name]) => name))
    .filter((name) => options.columns?.includes(name) === false);
  const own: Effect.Effect<Iterable<string>> = ownFields
    ? Effect.succeed(ownFields)
    : ownFieldsOf(stores, files, options);
  return Effect.map(own, (names: Iterable<string>) => ({
    excluded: new Set([...names, ...unchosen]),
    mayBeOther: !ownFields,
  }));
}
