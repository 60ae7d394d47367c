import { homedir } from "node:os";
import { type FileEntry, FileError } from "@hibana/core";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { folderPrefix } from "../hive.ts";
import { childOf, nameOf, relativeTo } from "../paths.ts";
import type { StagingRef } from "../write/staging.ts";
import { finishCommits, hasJournal, type Journal, publish, SUCCESS } from "./journal.ts";
import { claimStaging, isAbandoned, isStaging } from "./owner.ts";
import { CONCURRENT, childrenOf, type Place, remove, statOf, writeText } from "./volume.ts";

/** A save has two phases: tasks stage files in a hidden folder, then the driver publishes one attempt's for each partition. */
export interface Committer {
  readonly staging: StagingRef;
  readonly jobId: string;
  commit(files: ReadonlyArray<{ readonly path: string; readonly target: string }>): Effect.Effect<void, FileError>;
}

export interface OutputSpec extends Place {
  readonly mode: Journal["mode"];
  readonly partitionBy: readonly string[];
}

/** Saves in one process publish in turn, so that each sees what the one before it did. */
const publishing = Effect.unsafeMakeSemaphore(1);

function refuse({ path }: Place, message: string): Effect.Effect<never, FileError> {
  return new FileError({ path, message });
}

/** What the folder holds once interrupted saves are settled, leaving out staging folders. */
function contentOf(output: Place, folder: string): Effect.Effect<readonly FileEntry[], FileError> {
  return Effect.gen(function* () {
    const entries = yield* childrenOf(output.volume, folder);
    if (yield* finishCommits(output.volume, entries)) return yield* contentOf(output, folder);
    const abandoned = entries.filter(({ path }) => isStaging(nameOf(path)) && isAbandoned(nameOf(path)));
    yield* Effect.forEach(abandoned, ({ path }) => remove(output.volume, path));
    return entries.filter(({ path }) => !isStaging(nameOf(path)));
  });
}

/** Parts in two layouts would be read as one dataset, with the old rows beside the new. */
function checkLayout(output: OutputSpec, content: readonly FileEntry[], depth: number): Effect.Effect<void, FileError> {
  const field = output.partitionBy.at(depth);
  const stranger = content.find(({ path, isFolder }) => {
    const name = nameOf(path);
    if (isFolder) return name.includes("=") && !(field && name.startsWith(folderPrefix(field)));
    return field !== undefined && name.startsWith("part-");
  });
  if (!stranger) return Effect.void;
  const layout = `partitionBy ${JSON.stringify(output.partitionBy)}`;
  return refuse(output, `${stranger.path} does not fit ${layout}. Use the output's own layout, or remove it first.`);
}

function checkOutput(output: OutputSpec): Effect.Effect<void, FileError> {
  const { volume, path, mode, partitionBy } = output;
  return Effect.gen(function* () {
    if ((yield* statOf(volume, path))?.isFolder === false) {
      return yield* refuse(
        output,
        `The output ${path} already exists, and is a file. A save writes a folder of parts.`,
      );
    }
    const content = yield* contentOf(output, path);
    // Some S3 stores go on listing a folder for a while after it is emptied.
    const isThere = (entry: FileEntry): Effect.Effect<boolean, FileError> =>
      Effect.map(statOf(volume, entry.path), Boolean);
    if (mode === "error" && (yield* Effect.exists(content, isThere))) {
      return yield* refuse(
        output,
        `The output ${path} already exists. Remove it, or set mode to "overwrite" or "append".`,
      );
    }
    if (mode === "append" || partitionBy.length > 0) return yield* checkLayout(output, content, 0);
    const isPrecious = (): boolean => [process.cwd(), homedir()].some((own) => `${own}/`.startsWith(childOf(path, "")));
    if (mode === "overwrite" && volume.scheme === "file" && isPrecious()) {
      return yield* refuse(
        output,
        `Overwriting ${path} would erase the working or home folder. Save into a folder inside it.`,
      );
    }
  });
}

/** Checks the partition folders that the job writes, and gives what an overwrite must remove. */
function staleFiles(output: OutputSpec, targets: readonly string[]): Effect.Effect<string[], FileError> {
  const { mode, partitionBy } = output;
  if (mode === "error") return Effect.succeed([]);
  const kept = new Set([...targets, SUCCESS]);
  const folders = new Set(partitionBy.length === 0 ? [""] : []);
  for (const names of targets.map((target) => target.split("/"))) {
    for (let depth = 1; depth < names.length; depth++) folders.add(names.slice(0, depth).join("/"));
  }
  const inspect = (folder: string): Effect.Effect<string[], FileError> =>
    Effect.gen(function* () {
      const depth = folder === "" ? 0 : folder.split("/").length;
      const content = yield* contentOf(output, folder === "" ? output.path : childOf(output.path, folder));
      if (mode === "append" || depth < partitionBy.length)
        return yield* Effect.as(checkLayout(output, content, depth), []);
      return content.map(({ path }) => relativeTo(output.path, path)).filter((path) => !kept.has(path));
    });
  return Effect.map(Effect.forEach(folders, inspect, CONCURRENT), (lists) => lists.flat());
}

export function openCommitter(output: OutputSpec): Effect.Effect<Committer, FileError, Scope.Scope> {
  const { volume, path, mode } = output;
  return Effect.gen(function* () {
    const existed = (yield* statOf(volume, path)) !== undefined;
    yield* checkOutput(output);
    const claim = yield* Effect.acquireRelease(Effect.sync(claimStaging), ({ release }) => Effect.sync(release));
    const folder = childOf(path, claim.name);
    const cleanUp = Effect.gen(function* () {
      if (yield* hasJournal(volume, folder)) return;
      yield* remove(volume, folder);
      if (!existed) yield* volume.use("remove", path, (store) => store.prune?.(path));
    });
    yield* Effect.addFinalizer(() => Effect.ignore(cleanUp));
    const marker = childOf(folder, "marker");
    yield* writeText(volume, marker, "");
    const commit: Committer["commit"] = (files) =>
      Effect.gen(function* () {
        yield* checkOutput(output);
        const staged = new Set((yield* childrenOf(volume, folder)).map((entry) => entry.path));
        const missing = files.find((file) => !staged.has(file.path));
        if (missing) return yield* refuse(output, `The driver cannot see ${missing.path}, which a task wrote.`);
        const stale = yield* staleFiles(
          output,
          files.map((file) => file.target),
        );
        yield* publish(volume, folder, { mode, stale, moves: files.map((file) => [nameOf(file.path), file.target]) });
      }).pipe(publishing.withPermits(1));
    return { staging: { store: volume.ref, folder, marker }, jobId: claim.jobId, commit };
  });
}
