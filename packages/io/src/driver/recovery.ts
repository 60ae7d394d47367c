import type { FileEntry, FileError } from "@hibana/core";
import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import type * as Scope from "effect/Scope";
import { childOf, nameOf, parentOf } from "../paths.ts";
import { conclude, hasJournal, readJournal, removalsOf, withdrawDraft } from "./journal.ts";
import { type Holder, hold, LEASE_MS, LOCK, outwait } from "./lock.ts";
import { isAbandoned, Owners, stagingOf } from "./owner.ts";
import { CONCURRENT, concurrencyOn, exists, markersIn, type Place, realPath, remove, type Volume } from "./volume.ts";

const WAIT_FOR_VERSION_1 = Schedule.spaced("50 millis").pipe(Schedule.upTo(LEASE_MS));

export function stagingsIn(entries: readonly FileEntry[]): string[] {
  return [...new Set(entries.flatMap(({ path }) => stagingOf(path) ?? []))];
}

/** A new staging folder, which goes when the scope closes, unless it has a journal for the next run to settle. */
export function claimStaging({ volume, path }: Place): Effect.Effect<Holder & { jobId: string }, never, Scope.Scope> {
  return Effect.gen(function* () {
    const claim = yield* Effect.acquireRelease(
      Effect.map(Owners, (owners) => owners.claim()),
      ({ release }) => Effect.sync(release),
    );
    const staging = childOf(path, claim.name);
    yield* Effect.addFinalizer(() =>
      Effect.ignore(Effect.unlessEffect(remove(volume, staging), hasJournal(volume, staging))),
    );
    return { volume, staging, jobId: claim.jobId };
  });
}

/** Removes the staging folders that killed runs left, but for those that are half published. */
export function sweep(volume: Volume, stagings: readonly string[]): Effect.Effect<void, FileError> {
  return Effect.gen(function* () {
    const owners = yield* Owners;
    for (const staging of stagings) {
      if (isAbandoned(owners, nameOf(staging)) && !(yield* hasJournal(volume, staging))) yield* remove(volume, staging);
    }
  });
}

/** For a holder: stops the others from starting a journal, and gives those that have one. */
export function journalsAmong(holder: Holder, stagings: readonly string[]): Effect.Effect<string[], FileError> {
  const { volume } = holder;
  const others = stagings.filter((staging) => staging !== holder.staging);
  const check = (staging: string): Effect.Effect<boolean, FileError> =>
    Effect.zipRight(withdrawDraft(volume, staging), hasJournal(volume, staging));
  return Effect.filter(others, check, CONCURRENT);
}

/** Waits for a save that has a journal to end, and settles it if its owner does not. */
export function settleCommit(volume: Volume, staging: string): Effect.Effect<void, FileError> {
  const output = parentOf(staging);
  const survey = Effect.map(markersIn(volume, output), (entries) => ({ stagings: stagingsIn(entries) }));
  const isUnderWay = Effect.zipWith(
    Owners,
    readJournal(volume, staging),
    ({ ownerOf }, journal) => journal?.version === 1 && ownerOf(nameOf(staging)) === "running",
  );
  return Effect.gen(function* () {
    yield* outwait(volume, staging);
    yield* Effect.repeat(isUnderWay, { schedule: WAIT_FOR_VERSION_1, while: (underWay) => underWay });
    if (!(yield* hasJournal(volume, staging))) return;
    const holder = yield* claimStaging({ volume, path: output });
    const { stagings } = yield* hold(holder, survey, hasJournal(volume, staging));
    for (const unfinished of yield* journalsAmong(holder, stagings)) {
      yield* conclude(holder, unfinished);
      if ((yield* removalsOf(volume, unfinished)).length === 0) yield* remove(volume, unfinished);
    }
    yield* sweep(volume, stagings);
  }).pipe(Effect.scoped, Effect.tap(Effect.ignore(volume.use("remove", output, (store) => store.prune?.(output)))));
}

/** Settles every half-published save among these. It says whether there was one, which outdates a listing. */
export function settleCommits(volume: Volume, stagings: readonly string[]): Effect.Effect<boolean, FileError> {
  return Effect.gen(function* () {
    const unfinished = yield* Effect.filter(stagings, (staging) => hasJournal(volume, staging), CONCURRENT);
    for (const staging of unfinished) yield* settleCommit(volume, staging);
    return unfinished.length > 0;
  });
}

const isDenied = ({ cause }: FileError): boolean =>
  /^(EACCES|EPERM|AccessDenied)$/.test(String((cause as { code?: unknown })?.code));

const isWithin = (path: string, folder: string): boolean => `${path}/`.startsWith(childOf(folder, ""));

/** The marker files and staging folders of the outputs that these paths may be a part of. */
export function markersAbove(volume: Volume, paths: readonly string[]): Effect.Effect<FileEntry[], FileError> {
  const starts = [...new Set(paths.flatMap((path) => [path, realPath({ volume, path })]))];
  // A part or a `key=value` folder says where its output is. Any other folder is listed only if it has a lock.
  const folders = new Map<string, boolean>();
  for (const start of starts) {
    let isNear = true;
    for (let path = start; !/^([^/]*:\/\/[^/]*|\/)$/.test(path); path = parentOf(path)) {
      isNear &&= /^part-|=/.test(nameOf(path));
      folders.set(parentOf(path), isNear || folders.get(parentOf(path)) === true);
    }
  }
  const near = (folder: string): Effect.Effect<FileEntry[], FileError> =>
    Effect.catchIf(markersIn(volume, folder), isDenied, () => Effect.succeed([]));
  const far = (folder: string): Effect.Effect<FileEntry[], FileError> =>
    Effect.gen(function* () {
      if (!(yield* Effect.orElseSucceed(exists(volume, childOf(folder, LOCK)), () => false))) return [];
      const entries = yield* near(folder);
      const matters = ({ path }: FileEntry): Effect.Effect<boolean, FileError> =>
        Effect.map(readJournal(volume, path), (journal) => {
          const changed = journal && [...journal.stale, ...journal.moves.map(([, target]) => target)];
          const touches = (name: string): boolean =>
            starts.some((start) => isWithin(childOf(folder, name), start) || isWithin(start, childOf(folder, name)));
          return changed?.some(touches) ?? true;
        });
      return yield* Effect.filter(
        entries.filter(({ path }) => stagingOf(path)),
        matters,
      );
    });
  const lists = Effect.forEach(folders, ([folder, isNear]) => (isNear ? near : far)(folder), concurrencyOn(volume));
  return Effect.map(lists, (entries) => entries.flat());
}
