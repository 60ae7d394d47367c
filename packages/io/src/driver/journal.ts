import { FileError } from "@hibana/core";
import { orElse } from "@hibana/runtime";
import * as Effect from "effect/Effect";
import { childOf, nameOf, parentOf } from "../paths.ts";
import { confirm, type Holder } from "./lock.ts";
import { SUCCESS } from "./manifest.ts";
import { Owners } from "./owner.ts";
import { attempt, CONCURRENT, exists, move, remove, textAt, type Volume, writeText } from "./volume.ts";

// A holder may be paused at any step, and wake after another has taken over. So all that it adds to the output is moved
// out of a staging folder, which can happen only once, and all that it removes is announced first.

const JOURNAL = "commit.json";
const DRAFT = "commit.json.new";
const REMOVALS = "commit.removals";
const VERSION = 2;

/** All that publishing will do, written down first so that another run can finish or undo it. */
export interface Journal {
  readonly version: 1 | 2;
  readonly mode: "error" | "append" | "overwrite";
  /** From names in the staging folder to paths within the output. */
  readonly moves: ReadonlyArray<readonly [staged: string, target: string]>;
  /** Paths within the output that an overwrite removes. */
  readonly stale: readonly string[];
  /** What `_SUCCESS` held before, if it was there. Since version 2, which also stages the new one. */
  readonly previous?: string | undefined;
}

/** Removes paths within the output, and the folders that this empties. */
function erase(holder: Holder, paths: readonly string[]): Effect.Effect<void, FileError> {
  const { volume, staging } = holder;
  const output = parentOf(staging);
  const folders = new Set(paths.flatMap((path) => [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index))));
  return Effect.gen(function* () {
    if (paths.length === 0) return;
    yield* writeText(volume, childOf(staging, REMOVALS), JSON.stringify(paths));
    yield* confirm(holder);
    yield* all(paths.map((path) => remove(volume, childOf(output, path))));
    for (const folder of [...folders].sort().reverse()) {
      const path = childOf(output, folder);
      yield* volume.use("remove", path, (store) => store.prune?.(path));
    }
    yield* remove(volume, childOf(staging, REMOVALS));
  });
}

/** Waits for every step, even after one has failed, so that a late one cannot undo what comes next. */
function all(steps: ReadonlyArray<Effect.Effect<void, FileError>>): Effect.Effect<void, FileError> {
  return Effect.flatMap(Effect.all(steps.map(Effect.either), CONCURRENT), (ends) =>
    Effect.all(ends, { discard: true }),
  );
}

/** The paths that the owner of a staging folder was about to remove, and still may. */
export function removalsOf(volume: Volume, staging: string): Effect.Effect<string[], FileError> {
  // A list that is not whole was not acted on.
  const parse = (text = "[]"): string[] => orElse(() => JSON.parse(text), []);
  return Effect.map(textAt(volume, childOf(staging, REMOVALS)), (text) =>
    parse(text).map((path) => childOf(parentOf(staging), path)),
  );
}

function removeMarker(holder: Holder): Effect.Effect<void, FileError> {
  const marker = childOf(parentOf(holder.staging), SUCCESS);
  return Effect.zipRight(confirm(holder), remove(holder.volume, marker));
}

function replaceMarker(holder: Holder, text: string): Effect.Effect<void, FileError> {
  const { volume, staging } = holder;
  return Effect.gen(function* () {
    yield* writeText(volume, childOf(staging, DRAFT), text);
    yield* confirm(holder);
    yield* moveDraft(holder, childOf(parentOf(staging), SUCCESS));
  });
}

/** The next holder withdraws every draft, so one that was confirmed and is still there may be put in force. */
function moveDraft({ volume, staging }: Holder, to: string): Effect.Effect<void, FileError> {
  return move(volume, childOf(staging, DRAFT), to);
}

export function withdrawDraft(volume: Volume, staging: string): Effect.Effect<void, FileError> {
  const draft = childOf(staging, DRAFT);
  return Effect.flatMap(exists(volume, draft), (found) => (found ? remove(volume, draft) : Effect.void));
}

/** Every step may be repeated. */
function rollForward(holder: Holder, staging: string, journal: Journal): Effect.Effect<void, FileError> {
  const { volume } = holder;
  const place = ([staged, target]: Journal["moves"][number]): Effect.Effect<void, FileError> =>
    move(volume, childOf(staging, staged), childOf(parentOf(staging), target));
  return Effect.gen(function* () {
    if (journal.version > 1 && holder.staging !== staging && !(yield* exists(volume, childOf(staging, SUCCESS))))
      return;
    if (journal.mode === "overwrite") yield* removeMarker(holder);
    yield* all(journal.moves.map(place));
    yield* erase(holder, journal.stale);
    yield* journal.version > 1 ? place([SUCCESS, SUCCESS]) : replaceMarker(holder, "");
  });
}

function rollBack(holder: Holder, staging: string, journal: Journal): Effect.Effect<void, FileError> {
  const { volume } = holder;
  const { version, mode, moves, previous } = journal;
  return Effect.gen(function* () {
    yield* confirm(holder);
    yield* all([SUCCESS, ...moves.map(([staged]) => staged)].map((name) => remove(volume, childOf(staging, name))));
    const marker = yield* textAt(volume, childOf(parentOf(staging), SUCCESS));
    if (marker !== previous && (version > 1 || mode === "error")) {
      yield* previous === undefined ? removeMarker(holder) : replaceMarker(holder, previous);
    }
    yield* erase(
      holder,
      moves.map(([, target]) => target),
    );
    yield* remove(volume, childOf(staging, JOURNAL));
  });
}

export function hasJournal(volume: Volume, staging: string): Effect.Effect<boolean, FileError> {
  return exists(volume, childOf(staging, JOURNAL));
}

/** Once its journal is written, an overwrite can only go forward, since it replaces files as it goes. */
export function publish(
  holder: Holder,
  plan: Omit<Journal, "version">,
  marker: string,
): Effect.Effect<void, FileError> {
  const { volume, staging } = holder;
  const journal: Journal = { version: VERSION, ...plan };
  const path = childOf(staging, JOURNAL);
  const unsure = (error: FileError): FileError => {
    const outcome =
      journal.mode === "overwrite"
        ? `The folder reads as all old or all new. If any file was moved, the rest are in ${staging}, and the next read or save moves them into place.`
        : "The folder reads with all of this save's rows or with none: look before you save again.";
    return new FileError({ path: error.path, message: `${error.message}\n${outcome}`, cause: error.cause });
  };
  const forward = Effect.gen(function* () {
    yield* moveDraft(holder, path);
    yield* rollForward(holder, staging, journal);
    yield* remove(volume, path);
  });
  const recover = (error: FileError): Effect.Effect<void, FileError> =>
    Effect.gen(function* () {
      if (journal.mode === "overwrite" || !(yield* hasJournal(volume, staging))) return unsure(error);
      // While the journal is there, whoever comes next undoes what this cannot.
      yield* Effect.ignore(rollBack(holder, staging, journal));
      return error;
    }).pipe(
      Effect.orElseSucceed(() => unsure(error)),
      Effect.flatMap(Effect.fail),
    );
  return Effect.gen(function* () {
    yield* writeText(volume, childOf(staging, SUCCESS), marker);
    yield* writeText(volume, childOf(staging, DRAFT), JSON.stringify(journal));
    yield* confirm(holder);
    yield* Effect.catchAll(forward, recover);
    // Whoever takes over undoes any save but an overwrite, and may have begun before the journal went.
    if (journal.mode !== "overwrite") yield* Effect.mapError(confirm(holder), unsure);
  }).pipe(Effect.uninterruptible);
}

export function readJournal(volume: Volume, staging: string): Effect.Effect<Journal | undefined, FileError> {
  const parse = (text: string): Journal => {
    const journal: Journal = JSON.parse(text);
    if (journal.version !== 1 && journal.version !== VERSION) {
      throw new Error(`its journal has version ${journal.version}, which needs a later Hibana`);
    }
    const escapes = (path: string): boolean => path.split("/").some((name) => /^\.{0,2}$/.test(name));
    if ([...journal.moves.flat(), ...journal.stale].some(escapes)) throw new Error("its journal is damaged");
    return journal;
  };
  // Its owner may remove it at any moment.
  return Effect.flatMap(Effect.retry(textAt(volume, childOf(staging, JOURNAL)), { times: 1 }), (text) =>
    attempt("finish the interrupted save in", staging, () => (text === undefined ? undefined : parse(text))),
  );
}

/** Undoing lets a killed run be repeated. But version 1 cannot be told that it was undone, so it must be known dead. */
function isUndone(volume: Volume, staging: string, journal: Journal): Effect.Effect<boolean, FileError> {
  const isLost = ([staged, target]: Journal["moves"][number]): Effect.Effect<boolean, FileError> =>
    volume.use("read", staging, async (store) => {
      return !(await store.stat(childOf(staging, staged))) && !(await store.stat(childOf(parentOf(staging), target)));
    });
  return Effect.gen(function* () {
    if (journal.mode === "overwrite") return false;
    if (journal.version > 1 || (yield* Owners).ownerOf(nameOf(staging)) === "dead") return true;
    return yield* Effect.exists(journal.moves, isLost, CONCURRENT);
  });
}

/** Finishes or undoes what another process left half published. */
export function conclude(holder: Holder, staging: string): Effect.Effect<void, FileError> {
  const { volume } = holder;
  return Effect.gen(function* () {
    const journal = yield* readJournal(volume, staging);
    if (!journal) return;
    if (yield* isUndone(volume, staging, journal)) return yield* rollBack(holder, staging, journal);
    yield* rollForward(holder, staging, journal);
    yield* remove(volume, childOf(staging, JOURNAL));
  }).pipe(Effect.uninterruptible);
}
