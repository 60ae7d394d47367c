import { type FileEntry, FileError } from "@hibana/core";
import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import { childOf, nameOf, parentOf } from "../paths.ts";
import { onDriver, storedRange } from "../read/bytes.ts";
import { complete } from "../settle.ts";
import { isStaging, ownerOf } from "./owner.ts";
import { CONCURRENT, remove, statOf, type Volume, writeText } from "./volume.ts";

const JOURNAL = "commit.json";
const VERSION = 1;
const WAIT_FOR_OWNER = Schedule.spaced("50 millis").pipe(Schedule.upTo("1 minute"));

export const SUCCESS = "_SUCCESS";

/** All that publishing will do, written down first so that another run can finish or undo it. */
export interface Journal {
  readonly mode: "error" | "append" | "overwrite";
  /** From names in the staging folder to paths within the output. */
  readonly moves: ReadonlyArray<readonly [staged: string, target: string]>;
  /** Paths within the output that an overwrite removes. */
  readonly stale: readonly string[];
}

/** Every step may be repeated, even by two runs at once. */
function rollForward(volume: Volume, staging: string, journal: Journal): Effect.Effect<void, FileError> {
  const inOutput = (relative: string): string => childOf(parentOf(staging), relative);
  const move = ([staged, target]: Journal["moves"][number]): Effect.Effect<void, FileError> =>
    volume.use("write", inOutput(target), async (store) => {
      const [from, to] = [childOf(staging, staged), inOutput(target)];
      try {
        await store.move(from, to);
      } catch (error) {
        if ((await store.stat(from)) || !(await store.stat(to))) throw error;
      }
    });
  return Effect.gen(function* () {
    if (journal.mode === "overwrite") yield* remove(volume, inOutput(SUCCESS));
    // Waiting for every move, even after one has failed, keeps a late one from undoing a roll-back.
    const moved = yield* Effect.forEach(journal.moves, (step) => Effect.either(move(step)), CONCURRENT);
    yield* Effect.all(moved);
    yield* Effect.forEach(journal.stale, (path) => remove(volume, inOutput(path)), CONCURRENT);
    yield* writeText(volume, inOutput(SUCCESS), "");
    yield* remove(volume, childOf(staging, JOURNAL));
  });
}

function rollBack(volume: Volume, staging: string, journal: Journal): Effect.Effect<void, FileError> {
  const output = parentOf(staging);
  const withdraw = (target: string): Effect.Effect<void, FileError> =>
    volume.use("remove", target, async (store) => {
      await store.remove(target);
      for (let folder = parentOf(target); folder !== output; folder = parentOf(folder)) await store.prune?.(folder);
    });
  return Effect.gen(function* () {
    if (journal.mode === "error") yield* remove(volume, childOf(output, SUCCESS));
    yield* Effect.forEach(journal.moves, ([, target]) => withdraw(childOf(output, target)), CONCURRENT);
    yield* remove(volume, childOf(staging, JOURNAL));
  });
}

/** Once its journal is written, an overwrite can only go forward, since it replaces files as it goes. */
export function publish(volume: Volume, staging: string, journal: Journal): Effect.Effect<void, FileError> {
  const path = childOf(staging, JOURNAL);
  const explain = (error: FileError): FileError => {
    const message = `${error.message}\nThe new output is whole in ${staging}. The next read or save of its folder moves it into place.`;
    return new FileError({ path: error.path, message, cause: error.cause });
  };
  return Effect.gen(function* () {
    yield* writeText(volume, `${path}.new`, JSON.stringify({ version: VERSION, ...journal }));
    yield* volume.use("write", path, (store) => store.move(`${path}.new`, path));
    const forward = rollForward(volume, staging, journal);
    if (journal.mode === "overwrite") yield* Effect.mapError(forward, explain);
    else yield* Effect.tapError(forward, () => Effect.ignore(rollBack(volume, staging, journal)));
  }).pipe(Effect.uninterruptible);
}

export function hasJournal(volume: Volume, staging: string): Effect.Effect<boolean, FileError> {
  return Effect.map(statOf(volume, childOf(staging, JOURNAL)), (file) => file !== undefined);
}

function readJournal(volume: Volume, staging: string): Effect.Effect<Journal | undefined, FileError> {
  return volume.use("finish the interrupted save in", staging, async (store) => {
    const file = await store.stat(childOf(staging, JOURNAL));
    if (!file) return undefined;
    const bytes = await complete(storedRange(onDriver(store, file), 0, file.size));
    const journal: Journal & { version: number } = JSON.parse(bytes.toString());
    if (journal.version !== VERSION) throw new Error(`its journal has version ${journal.version}, not ${VERSION}`);
    const escapes = (path: string): boolean => path.split("/").some((name) => /^\.{0,2}$/.test(name));
    if ([...journal.moves.flat(), ...journal.stale].some(escapes)) throw new Error("its journal is damaged");
    return journal;
  });
}

function finishCommit(volume: Volume, staging: string): Effect.Effect<boolean, FileError> {
  const owner = (): string => ownerOf(nameOf(staging));
  const isUnderWay = Effect.map(hasJournal(volume, staging), (found) => found && owner() === "running");
  return Effect.gen(function* () {
    if (!(yield* hasJournal(volume, staging))) return false;
    yield* Effect.repeat(isUnderWay, { schedule: WAIT_FOR_OWNER, while: (underWay) => underWay });
    const journal = yield* readJournal(volume, staging);
    if (!journal) return true;
    // Undoing lets a killed run be rerun, but is safe only when its process is known to be gone.
    const undo = journal.mode !== "overwrite" && owner() === "dead";
    yield* Effect.uninterruptible((undo ? rollBack : rollForward)(volume, staging, journal));
    return true;
  });
}

/** Settles every half-published save among these entries. It says whether there was one, which outdates the listing. */
export function finishCommits(volume: Volume, entries: readonly FileEntry[]): Effect.Effect<boolean, FileError> {
  const folders = entries.flatMap(({ path, isFolder }) =>
    isFolder ? [path] : nameOf(path) === JOURNAL ? [parentOf(path)] : [],
  );
  const stagings = folders.filter((folder) => isStaging(nameOf(folder)));
  const finished = Effect.forEach(stagings, (staging) => finishCommit(volume, staging));
  return Effect.map(finished, (found) => found.includes(true));
}
