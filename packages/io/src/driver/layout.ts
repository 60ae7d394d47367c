import { type FileEntry, FileError } from "@hibana/core";
import * as Effect from "effect/Effect";
import { folderPrefix } from "../hive.ts";
import { nameOf, relativeTo } from "../paths.ts";
import type { Journal } from "./journal.ts";
import { LOCK } from "./lock.ts";
import { SUCCESS } from "./manifest.ts";
import { stagingOf } from "./owner.ts";
import type { Place, Route } from "./volume.ts";

export interface OutputSpec extends Place {
  readonly mode: Journal["mode"];
  readonly partitionBy: readonly string[];
  /** What an overwrite removes: all, the partition folders that get files, or those that a test picks. */
  readonly replace: "all" | "written" | ((folder: string) => boolean);
}

/** The part of an output that one save changes. Its paths are within the output. */
export interface Reach extends Route {
  replaces(path: string): boolean;
}

/** `folders` are those that get files, as `key=value/…/`. */
export function reachOf({ mode, partitionBy, replace }: OutputSpec, folders: ReadonlySet<string>): Reach {
  const written = new Set(
    [...folders].flatMap((path) => [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index))),
  );
  const isPicked = typeof replace === "function" ? replace : (leaf: string): boolean => written.has(leaf);
  const isReplaced = (names: readonly string[]): boolean =>
    mode === "overwrite" &&
    (replace === "all" ||
      (names.length > partitionBy.length && isPicked(names.slice(0, partitionBy.length).join("/"))));
  return {
    replaces: (path) => isReplaced(path.split("/")),
    isDeep: (folder) => mode === "overwrite" && replace !== "written" && folder === "",
    enters(folder, { path, isLink }) {
      const names = folder.split("/");
      if (stagingOf(path)) return false;
      if (written.has(folder)) return true;
      // What a link leads to is not the output's to remove.
      if (isReplaced(names)) return isLink === false;
      return typeof replace === "function" && (names.length < partitionBy.length || isReplaced([...names, ""]));
    },
  };
}

/** Leaves out what saves keep in a folder while they run. */
export function contentIn(entries: readonly FileEntry[]): FileEntry[] {
  return entries.filter(({ path }) => !stagingOf(path) && nameOf(path) !== LOCK);
}

/** Parts in two layouts would be read as one dataset, with the old rows beside the new. */
export function checkLayout(output: OutputSpec, kept: readonly FileEntry[]): Effect.Effect<void, FileError> {
  const { path: root, partitionBy } = output;
  const isStranger = ({ path, isFolder }: FileEntry): boolean => {
    const names = relativeTo(root, path).split("/");
    const depth = names.findIndex(
      (name, at) => at >= partitionBy.length || !name.startsWith(folderPrefix(partitionBy[at])),
    );
    if (depth < 0) return false;
    if (isFolder || depth < names.length - 1) return names[depth].includes("=");
    return depth < partitionBy.length && names[depth].startsWith("part-");
  };
  const stranger = kept.find(isStranger);
  if (!stranger) return Effect.void;
  const layout = `partitionBy ${JSON.stringify(partitionBy)}`;
  const message = `${stranger.path} does not fit ${layout}. Use the output's own layout, or remove it first.`;
  return new FileError({ path: root, message });
}

/** What an overwrite removes: its files one by one, and the folders that are empty or were not entered. */
export function staleIn(
  output: Place,
  reach: Reach,
  content: readonly FileEntry[],
  targets: readonly string[],
): string[] {
  const paths = content.map(({ path }) => relativeTo(output.path, path));
  const parents = new Set([...paths, ...targets].map((path) => path.slice(0, Math.max(0, path.lastIndexOf("/")))));
  const kept = new Set([...targets, SUCCESS]);
  return paths.filter((path, at) => {
    if (kept.has(path) || parents.has(path)) return false;
    return reach.replaces(path) || (content[at].isFolder && reach.replaces(`${path}/`));
  });
}
