import { homedir } from "node:os";
import { type FileEntry, FileError, type HibanaError } from "@hibana/core";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { childOf, nameOf, relativeTo } from "../paths.ts";
import type { StagingRef } from "../write/staging.ts";
import { hasJournal, publish, removalsOf } from "./journal.ts";
import { checkLayout, contentIn, type OutputSpec, reachOf, staleIn } from "./layout.ts";
import { type Holder, hold } from "./lock.ts";
import { type Manifest, manifestText, SUCCESS } from "./manifest.ts";
import { Owners, stagingOf } from "./owner.ts";
import { claimStaging, journalsAmong, markersAbove, settleCommits, stagingsIn, sweep } from "./recovery.ts";
import { CONCURRENT, childrenOf, exists, patient, statOf, textAt, walk, writeText } from "./volume.ts";

export interface NewPart {
  /** Where a task staged it. */
  readonly path: string;
  /** The `key=value/` folders that it belongs in, or nothing. */
  readonly folder: string;
  /** Such as `part-00000`. */
  readonly name: string;
  readonly ending: string;
}

/** It runs while no other save can change the output. */
export type CommitPlan = Effect.Effect<Manifest & { readonly files: readonly NewPart[] }, HibanaError>;

/** A save has two phases: tasks stage files in a hidden folder, then the driver publishes one attempt's for each partition. */
export interface Committer {
  readonly staging: StagingRef;
  /** Gives the parts' paths. `folders` are those that the staged files are meant for. */
  commit(folders: ReadonlySet<string>, plan: CommitPlan): Effect.Effect<string[], HibanaError>;
}

/** One application's open saves into one folder. They publish in turn, and do not count as another's to each other. */
interface Siblings {
  count: number;
  readonly turn: Effect.Semaphore;
  readonly published: Set<string>;
}

const applications = new WeakMap<object, Map<string, Siblings>>();

function joinSiblings(application: object, path: string): Effect.Effect<Siblings, never, Scope.Scope> {
  const outputs = applications.get(application) ?? new Map<string, Siblings>();
  applications.set(application, outputs);
  const join = Effect.sync(() => {
    const siblings = outputs.get(path) ?? { count: 0, turn: Effect.unsafeMakeSemaphore(1), published: new Set() };
    outputs.set(path, siblings);
    siblings.count++;
    return siblings;
  });
  return Effect.acquireRelease(join, (siblings) => Effect.sync(() => --siblings.count === 0 && outputs.delete(path)));
}

function refuse({ path }: OutputSpec, message: string): Effect.Effect<never, FileError> {
  return new FileError({ path, message });
}

function checkContent(output: OutputSpec, content: readonly FileEntry[]): Effect.Effect<void, FileError> {
  const { volume, path, mode, replace } = output;
  return Effect.gen(function* () {
    // Some S3 stores go on listing a folder for a while after it is emptied.
    if (mode === "error" && (yield* Effect.exists(content, (entry) => exists(volume, entry.path)))) {
      return yield* refuse(
        output,
        `The output ${path} already exists. Remove it, or set mode to "overwrite" or "append".`,
      );
    }
    if (mode === "append" || (mode === "overwrite" && replace !== "all")) return yield* checkLayout(output, content);
    const isPrecious = (): boolean => [process.cwd(), homedir()].some((own) => `${own}/`.startsWith(childOf(path, "")));
    if (mode === "overwrite" && volume.scheme === "file" && isPrecious()) {
      return yield* refuse(
        output,
        `Overwriting ${path} would erase the working or home folder. Save into a folder inside it.`,
      );
    }
  });
}

/** Settles what killed runs left, and refuses an output that cannot take this save. Gives what it holds. */
function prepare(output: OutputSpec): Effect.Effect<FileEntry[], FileError> {
  const { volume, path, mode } = output;
  return Effect.gen(function* () {
    const [entries, above] = yield* Effect.all([childrenOf(volume, path), markersAbove(volume, [path])], CONCURRENT);
    if (yield* settleCommits(volume, stagingsIn([...entries, ...above]))) return yield* prepare(output);
    yield* sweep(volume, stagingsIn(entries));
    const content = contentIn(entries);
    yield* checkContent(output, content);
    if (mode !== "overwrite" || !content.some(({ isFolder }) => isFolder)) return content;
    const enters = (folder: string, entry: FileEntry): boolean =>
      !stagingOf(entry.path) && (entry.isLink === false || folder.split("/").length <= output.partitionBy.length);
    const tree = yield* walk(output, { enters, isDeep: () => true });
    return (yield* settleCommits(volume, stagingsIn(tree))) ? yield* prepare(output) : contentIn(tree);
  });
}

/** The paths that a process which was taken over while paused could still remove when it wakes. */
function unsafePaths({ volume, staging }: Holder, stagings: readonly string[]): Effect.Effect<Set<string>, FileError> {
  return Effect.gen(function* () {
    const { ownerOf } = yield* Owners;
    const others = stagings.filter((other) => other !== staging && ownerOf(nameOf(other)) !== "dead");
    return new Set((yield* Effect.forEach(others, (other) => removalsOf(volume, other), CONCURRENT)).flat());
  });
}

/** `application` is any object that all of its saves share. */
export function openCommitter(spec: OutputSpec, application: object): Effect.Effect<Committer, FileError, Scope.Scope> {
  const output = { ...spec, volume: patient(spec.volume) };
  const { volume, path, mode } = output;
  return Effect.gen(function* () {
    const found = yield* statOf(spec.volume, path);
    if (found?.isFolder === false) {
      return yield* refuse(
        output,
        `The output ${path} already exists, and is a file. A save writes a folder of parts.`,
      );
    }
    const { turn, published } = yield* joinSiblings(application, path);
    const before = new Map((yield* prepare(spec)).map((entry) => [entry.path, entry.version]));
    if (!found)
      yield* Effect.addFinalizer(() => Effect.ignore(spec.volume.use("remove", path, (store) => store.prune?.(path))));
    const holder = yield* claimStaging(output);
    const { staging, jobId } = holder;
    const marker = childOf(staging, "marker");
    yield* writeText(spec.volume, marker, "");

    /** Whether another application saved this while the job ran. */
    const isAnothers = ({ path, isFolder, version }: FileEntry): boolean =>
      !isFolder &&
      (nameOf(path).startsWith("part-") || (before.size === 0 && nameOf(path) === SUCCESS)) &&
      before.get(path) !== version &&
      !published.has(path);

    const commit: Committer["commit"] = (folders, plan) =>
      Effect.gen(function* () {
        let reach = reachOf(output, folders);
        const survey = Effect.map(
          Effect.all([walk(output, reach), markersAbove(volume, [path])], CONCURRENT),
          ([entries, above]) => ({ entries, stagings: stagingsIn([...entries, ...above]) }),
        );
        let { entries, stagings } = yield* hold(holder, survey, hasJournal(volume, staging));
        const unfinished = yield* journalsAmong(holder, stagings);
        if (unfinished.length > 0) return { unfinished };
        const previous = yield* textAt(volume, childOf(path, SUCCESS));
        yield* checkContent(output, contentIn(entries));
        const { files, ...described } = yield* plan;
        if (files.some(({ folder }) => !folders.has(folder))) {
          const wider = new Set(files.map(({ folder }) => folder));
          reach = reachOf(output, wider);
          entries = yield* walk(output, reach);
          if (!new Set(stagingsIn(entries)).isSubsetOf(new Set(stagings))) return { unfinished, wider };
          yield* checkContent(output, contentIn(entries));
        }
        const content = contentIn(entries);
        const lost = content.find(
          (entry) =>
            mode === "overwrite" &&
            isAnothers(entry) &&
            (before.size === 0 || reach.replaces(relativeTo(path, entry.path))),
        );
        if (lost) {
          return yield* refuse(
            output,
            `Another application saved ${lost.path} while this save ran, so this one has changed nothing.`,
          );
        }
        const staged = new Set((yield* childrenOf(volume, staging)).map((entry) => entry.path));
        const missing = files.find((file) => !staged.has(file.path));
        if (missing) return yield* refuse(output, `The driver cannot see ${missing.path}, which a task wrote.`);
        const unsafe = yield* unsafePaths(holder, stagings);
        for (const entry of content) if (entry.isFolder) unsafe.add(entry.path);
        const targets = files.map(({ folder, name, ending }) =>
          mode === "append" || unsafe.has(childOf(path, folder + name + ending))
            ? `${folder}${name}-${jobId}${ending}`
            : folder + name + ending,
        );
        const moves = files.map((file, at) => [nameOf(file.path), targets[at]] as const);
        const stale = staleIn(output, reach, content, targets);
        yield* publish(holder, { mode, moves, stale, previous }, manifestText(described));
        const paths = targets.map((target) => childOf(path, target));
        for (const own of [...paths, childOf(path, SUCCESS)]) published.add(own);
        return { paths };
      }).pipe(
        Effect.scoped,
        turn.withPermits(1),
        Effect.flatMap(({ paths, unfinished = [], wider = folders }) =>
          paths ? Effect.succeed(paths) : Effect.zipRight(settleCommits(volume, unfinished), commit(wider, plan)),
        ),
      );
    return { staging: { store: volume.ref, folder: staging, marker }, commit };
  });
}
