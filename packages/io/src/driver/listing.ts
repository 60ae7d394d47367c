import { type FileEntry, FileError, type Paths } from "@hibana/core";
import * as Effect from "effect/Effect";
import type * as Either from "effect/Either";
import { folderFields } from "../hive.ts";
import { childOf, nameOf, parentOf, relativeTo } from "../paths.ts";
import type { Split } from "../read/split.ts";
import { compileGlob, everything, type Glob, hasWildcards } from "./glob.ts";
import { LEASE_MS, LOCK } from "./lock.ts";
import { type Manifest, parseManifest, SUCCESS } from "./manifest.ts";
import { stagingOf } from "./owner.ts";
import { markersAbove, settleCommits, stagingsIn } from "./recovery.ts";
import {
  attempt,
  backOff,
  CONCURRENT,
  locate,
  type Place,
  readText,
  type Stores,
  statOf,
  type Volume,
  walk,
} from "./volume.ts";

/** A whole file, with the manifest of the save that it is a part of. */
export interface Input extends Split {
  readonly manifest?: Manifest | undefined;
}

export interface ListOptions {
  /** Whether a folder may hold wanted files. `root` is where the path's or pattern's listing began. */
  enters?(folder: string, root: string): boolean;
  /** Whether a pattern may match nothing. */
  readonly mayBeEmpty?: boolean;
}

/** What one pass found for one path. */
interface Sight extends Place {
  /** All that was listed, hidden or not. */
  readonly entries: readonly FileEntry[];
  readonly files: readonly Split[];
  /** Why there is nothing to read. */
  readonly problem?: string | undefined;
}

function wholeFile({ scheme }: Volume, root: string, file: FileEntry): Split {
  return { scheme, file, fields: folderFields(root, file.path), start: 0, end: file.size };
}

/** Names that start with `_` or `.` are hidden, but for `key=value` folders. */
function isHidden(relativePath: string): boolean {
  return /(?:^|\/)[_.](?![^/=]*=[^/]*\/)/.test(relativePath);
}

function lookBelow(place: Place, glob: Glob, options: ListOptions): Effect.Effect<Sight, FileError> {
  const { volume, path: root } = place;
  const enters = (folder: string, { path }: FileEntry): boolean =>
    !isHidden(`${folder}/`) && glob.enters(folder) && options.enters?.(path, root) !== false;
  return Effect.map(
    walk(place, { enters, isDeep: (folder) => !options.enters && (glob.deep || glob.matches(folder)) }),
    (entries) => {
      const wanted = entries.filter(({ path, isFolder }) => {
        const relative = relativeTo(root, path);
        return !isFolder && !isHidden(relative) && glob.matches(relative);
      });
      wanted.sort((a, b) => (a.path < b.path ? -1 : 1));
      return { ...place, entries, files: wanted.map((file) => wholeFile(volume, root, file)) };
    },
  );
}

function look(stores: Stores, written: string, options: ListOptions): Effect.Effect<Sight[], FileError> {
  return Effect.gen(function* () {
    const place = yield* locate(stores, written);
    const { volume, path } = place;
    // What exists is taken literally, so `report[1].csv` needs no escaping.
    const file = yield* statOf(volume, path);
    if (file?.isFolder) {
      const sight = yield* lookBelow(place, everything, options);
      // A folder that only a running or killed save has made is not an empty dataset.
      const isUnborn = sight.entries.every((entry) => stagingOf(entry.path) || nameOf(entry.path) === LOCK);
      const problem = `The input path ${path} does not exist: no save into it has finished.`;
      return [isUnborn && sight.entries.length > 0 ? { ...sight, problem } : sight];
    }
    if (file) return [{ ...place, entries: [file], files: [wholeFile(volume, path, file)] }];
    if (!hasWildcards(path)) {
      if (written.includes(",")) return yield* lookAtAll(stores, written.split(","), options);
      return [{ ...place, entries: [], files: [], problem: `The input path ${path} does not exist.` }];
    }
    let base = parentOf(path);
    while (hasWildcards(base) && !(yield* statOf(volume, base))) base = parentOf(base);
    const glob = yield* attempt("understand the pattern", path, () => compileGlob(relativeTo(base, path)));
    const sight = yield* lookBelow({ volume, path: base }, glob, options);
    const isFine = sight.files.length > 0 || options.mayBeEmpty;
    return [isFine ? sight : { ...sight, problem: `The pattern ${path} matches no files.` }];
  });
}

function lookAtAll(stores: Stores, paths: readonly string[], options: ListOptions): Effect.Effect<Sight[], FileError> {
  const lists = Effect.forEach(paths, (path) => look(stores, path, options), paths.length > 1 ? CONCURRENT : undefined);
  return Effect.map(lists, (sights) => sights.flat());
}

/** One pass over all the paths, and over the outputs that they are in. */
interface Pass {
  readonly sights: readonly Sight[];
  /** For each file system, what saves have made or are making. */
  readonly traces: ReadonlyArray<{ readonly volume: Volume; readonly entries: readonly FileEntry[] }>;
}

const isMarker = ({ path }: FileEntry): boolean => path.endsWith(`/${SUCCESS}`) || stagingOf(path) !== undefined;

function passOver(stores: Stores, paths: readonly string[], options: ListOptions): Effect.Effect<Pass, FileError> {
  return Effect.gen(function* () {
    const sights = yield* lookAtAll(stores, paths, options);
    const traces = yield* Effect.forEach(Map.groupBy(sights, ({ volume }) => volume.scheme).values(), (group) => {
      const { volume } = group[0];
      const listed = group.flatMap(({ entries }) => entries);
      const starts = [...group, ...listed.filter(({ isLink }) => isLink)].map(({ path }) => path);
      const own = listed.filter((entry) => isMarker(entry) || (!entry.isFolder && entry.path.includes("/part-")));
      return Effect.map(markersAbove(volume, starts), (above) => ({
        volume,
        entries: [...own, ...above.filter(isMarker)],
      }));
    });
    return { sights, traces };
  });
}

function agree(first: Pass, second: Pass): boolean {
  const [before, after] = [first, second].map(({ traces }) => traces.flatMap(({ entries }) => entries));
  // With no marker, the parts are another program's, and it may be writing them all the time.
  if (!before.some(isMarker) && !after.some(isMarker)) return true;
  const [known, seen] = [before, after].map(
    (entries) => new Set(entries.map(({ path, size, version }) => stagingOf(path) ?? `${path} ${size} ${version}`)),
  );
  return known.size === seen.size && known.isSubsetOf(seen);
}

function withManifests({ sights, traces }: Pass): Effect.Effect<Input[], FileError> {
  return Effect.gen(function* () {
    const failed = sights.find(({ problem }) => problem);
    if (failed?.problem) return yield* new FileError({ path: failed.path, message: failed.problem });
    const markers = traces.flatMap(({ volume, entries }) =>
      entries.filter(({ path }) => nameOf(path) === SUCCESS && !stagingOf(path)).map((file) => ({ volume, file })),
    );
    const read = ({ volume, file }: (typeof markers)[number]): Effect.Effect<[string, Manifest], FileError> =>
      Effect.flatMap(file.isFolder ? Effect.succeed("") : readText(volume, file), (text) =>
        attempt("read", file.path, () => [file.path, parseManifest(text)]),
      );
    const manifests = new Map(yield* Effect.forEach(markers, read, CONCURRENT));
    const manifestOf = (folder: string): Manifest | undefined =>
      manifests.get(childOf(folder, SUCCESS)) ??
      (nameOf(folder).includes("=") ? manifestOf(parentOf(folder)) : undefined);
    const files = sights.flatMap((sight) => sight.files);
    return manifests.size === 0
      ? files
      : files.map((split) => ({ ...split, manifest: manifestOf(parentOf(split.file.path)) }));
  });
}

/** The files in a folder, for a save that holds it. */
export function filesBelow(place: Place): Effect.Effect<Input[], FileError> {
  return Effect.flatMap(lookBelow(place, everything, {}), (sight) =>
    withManifests({ sights: [sight], traces: [sight] }),
  );
}

/**
 * The files that the paths name, in the order given and then by name. A listing takes time, so one that a save could
 * have touched counts only if a second one agrees with it, and no save was publishing between the two.
 */
export function listInputs(stores: Stores, paths: Paths, options: ListOptions = {}): Effect.Effect<Input[], FileError> {
  const all = [paths].flat();
  const pass = passOver(stores, all, options);
  const message = `Another application has been changing ${all[0]} for ${(2 * LEASE_MS) / 1000} seconds. Read it when that save has ended.`;
  return Effect.gen(function* () {
    const deadline = (yield* Effect.clockWith((clock) => clock.currentTimeMillis)) + 2 * LEASE_MS;
    for (let first = yield* pass, tries = 0; ; tries++) {
      const left = deadline - (yield* Effect.clockWith((clock) => clock.currentTimeMillis));
      const settle = Effect.timeoutFail(
        Effect.forEach(first.traces, ({ volume, entries }) => settleCommits(volume, stagingsIn(entries))),
        { duration: Math.max(left, LEASE_MS), onTimeout: () => new FileError({ path: all[0], message }) },
      );
      const settled = first.traces.some(({ entries }) => stagingsIn(entries).length > 0) ? yield* settle : [];
      const inputs: Either.Either<Input[], FileError> | false =
        !settled.includes(true) && (yield* Effect.either(withManifests(first)));
      const isPlain =
        first.traces.every(({ entries }) => entries.length === 0) &&
        first.sights.every(({ files }) => files.length > 0);
      if (inputs && isPlain) return yield* inputs;
      if (inputs && tries > 2) yield* backOff(tries, 2, 500);
      const second = yield* pass;
      if (inputs && agree(first, second)) return yield* inputs;
      if (left < 0 && tries > 2) return yield* new FileError({ path: all[0], message });
      first = second;
    }
  });
}
