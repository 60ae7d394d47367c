import { type HibanaError, type SaveRequest, UsageError } from "@hibana/core";
import { preview } from "@hibana/records";
import { cached } from "@hibana/runtime";
import * as Effect from "effect/Effect";
import { folderFields, folderPrefix, namesFolder } from "../hive.ts";
import { childOf } from "../paths.ts";
import type { OutputSpec } from "./layout.ts";
import { realPath } from "./volume.ts";

const misuse = (message: string): Effect.Effect<never, UsageError> => new UsageError({ message });

/** Works out what an overwrite removes. */
export function replacedBy(
  { options: { mode, replace } }: SaveRequest,
  partitionBy: readonly string[],
): Effect.Effect<OutputSpec["replace"], HibanaError> {
  if (replace !== undefined && mode !== "overwrite") return misuse('The option "replace" needs mode "overwrite".');
  if (partitionBy.length === 0) {
    return replace === undefined || replace === "all"
      ? Effect.succeed("all")
      : misuse('The option "replace" picks partition folders, so it needs "partitionBy".');
  }
  if (typeof replace === "string") return Effect.succeed(replace);
  if (!replace) return Effect.succeed("written");
  const unknown = replace.flatMap((fields) => Object.keys(fields)).find((field) => !partitionBy.includes(field));
  if (unknown !== undefined) {
    return misuse(`The field "${unknown}" in "replace" is not in partitionBy ${JSON.stringify(partitionBy)}.`);
  }
  const known = new Map<string, boolean>();
  const isListed = (folder: string): boolean => {
    // A day is listed whether or not its folder's name, or the list, adds midnight to it.
    const values = folderFields("", `/${folder}/`).map(([field, text]) => [field, text, "date"] as const);
    return replace.some((fields) => namesFolder(fields, values));
  };
  return Effect.succeed((folder) => cached(known, folder, () => isListed(folder)));
}

/** Where a partitioned overwrite reads its own output, no default is safe. */
export function checkOwnInput({ options, inputs }: SaveRequest, output: OutputSpec): Effect.Effect<void, HibanaError> {
  if (output.mode !== "overwrite" || output.partitionBy.length === 0 || options.replace !== undefined)
    return Effect.void;
  return Effect.flatMap(inputs, (folders) => {
    const prefix = folderPrefix(output.partitionBy[0]);
    const own = childOf(realPath(output), "");
    const isOwn = (path: string): boolean => {
      const real = path.includes("://") ? path : realPath({ ...output, path });
      return [
        [path, childOf(output.path, "")],
        [real, own],
      ].some(([folder, root]) => folder.startsWith(root + prefix));
    };
    if (!folders.some(isOwn)) return Effect.void;
    return misuse(
      `This job reads ${output.path} and overwrites it by partition, so a partition that gets no rows would keep its old ones. Say what to replace: replace: "all", "written" (the folders that get rows), or a list such as [{ ${output.partitionBy[0]}: … }].`,
    );
  });
}

/** Rows outside the list would lie beside that folder's old ones, or replace what the user meant to keep. */
export function checkListed({ replace }: OutputSpec, folders: Iterable<string>): Effect.Effect<void, UsageError> {
  const outside = typeof replace === "function" && [...folders].find((folder) => !replace(folder.slice(0, -1)));
  return outside ? misuse(`The job has rows for ${preview(outside)}, which "replace" does not list.`) : Effect.void;
}
