import { realpathSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { type Awaitable, didYouMean, type FileEntry, FileError, type FileStore } from "@hibana/core";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Random from "effect/Random";
import { childOf, parentOf, relativeTo } from "../paths.ts";
import { onDriver, storedRange } from "../read/bytes.ts";
import { complete, messageOf } from "../settle.ts";
import { connect, type StoreRef } from "../stores/connect.ts";

/** How many requests the driver makes of a store at once. */
export const CONCURRENT = { concurrency: 16 } as const;

/** Fibers would only slow down a store that never waits. */
export const concurrencyOn = ({ ref }: Volume): typeof CONCURRENT | undefined =>
  ref === "local" ? undefined : CONCURRENT;

export type Stores = Readonly<Record<string, StoreRef>>;

/** A file system, as the driver uses it. */
export interface Volume {
  readonly scheme: string;
  readonly ref: StoreRef;
  /** `action` completes "Cannot …". */
  use<Value>(
    action: string,
    path: string,
    run: (store: FileStore) => Awaitable<Value>,
  ): Effect.Effect<Value, FileError>;
}

export interface Place {
  readonly volume: Volume;
  /** Absolute, with no slash at the end. */
  readonly path: string;
}

export function attempt<Value>(
  action: string,
  path: string,
  run: () => Awaitable<Value>,
): Effect.Effect<Value, FileError> {
  const failure = (cause: unknown): FileError =>
    new FileError({ path, message: `Cannot ${action} ${path}: ${messageOf(cause)}`, cause });
  // The local store answers at once, and a listing makes thousands of calls.
  return Effect.flatMap(Effect.try({ try: run, catch: failure }), (value) =>
    typeof (value as PromiseLike<Value> | undefined)?.then === "function"
      ? Effect.tryPromise({ try: () => value as PromiseLike<Value>, catch: failure })
      : Effect.succeed(value as Value),
  );
}

export function locate(stores: Stores, written: string): Effect.Effect<Place, FileError> {
  return Effect.gen(function* () {
    if (typeof written !== "string" || written === "") {
      return yield* new FileError({ path: "", message: `Expected a path, but got ${JSON.stringify(written)}.` });
    }
    const url = written.replace(/^s3[an]:/, "s3:");
    const scheme = /^([a-z][a-z\d+.-]*):\/\//.exec(url)?.[1] ?? "file";
    if (!Object.hasOwn(stores, scheme)) {
      const message = `No file system serves ${scheme}:// in ${written}.${didYouMean(scheme, Object.keys(stores))}`;
      return yield* new FileError({ path: written, message });
    }
    const ref = stores[scheme];
    const store = yield* attempt("reach", written, () => complete(connect(ref)));
    const path = yield* attempt("understand", written, () =>
      scheme === "file" ? resolve(url.startsWith("file://") ? fileURLToPath(url) : url) : url.replace(/\/+$/, ""),
    );
    const volume: Volume = { scheme, ref, use: (action, at, run) => attempt(action, at, () => run(store)) };
    return { volume, path };
  });
}

/** A wait that grows with each try, and is never quite the same in two processes. */
export function backOff(tries: number, firstMs: number, longestMs: number): Effect.Effect<void> {
  const middle = Math.min(longestMs, firstMs * 1.5 ** tries);
  return Effect.flatMap(Random.nextRange(middle / 2, middle * 1.5), Effect.sleep);
}

/** For the time when a finished job's output is at stake: it repeats what fails for as long as the store advises. */
export function patient(volume: Volume): Volume {
  // Shared, so that the steps which clean up after a long outage do not each wait as long again.
  let failingSince: number | undefined;
  const use: Volume["use"] = (action, path, run) =>
    Effect.gen(function* () {
      for (let tries = 0, since: number | undefined; ; tries++) {
        const outcome = yield* Effect.either(volume.use(action, path, run));
        const retryForMs = outcome._tag === "Left" && (outcome.left.cause as { retryForMs?: number })?.retryForMs;
        if (!retryForMs) {
          failingSince = undefined;
          return yield* outcome;
        }
        const now = yield* Clock.currentTimeMillis;
        failingSince ??= now;
        since ??= failingSince;
        if (now - since >= retryForMs) return yield* outcome;
        yield* backOff(tries, 500, 15_000);
      }
    });
  return { ...volume, use };
}

/** Follows the links in a local path, as far as it exists. */
export function realPath({ volume, path }: Place): string {
  if (volume.scheme !== "file" || path === "/") return path;
  try {
    return realpathSync(path);
  } catch {
    return childOf(realPath({ volume, path: parentOf(path) }), relativeTo(parentOf(path), path));
  }
}

export interface Route {
  /** Whether to list a folder, given with its path from the root. */
  enters(folder: string, entry: FileEntry): boolean;
  /** Whether all that is below a folder is likely to be wanted. */
  isDeep(folder: string): boolean;
}

/** Lists a tree. A store without real folders may give files that are below those which are entered. */
export function walk({ volume, path: root }: Place, route: Route): Effect.Effect<FileEntry[], FileError> {
  const list = (folder: string): Effect.Effect<readonly FileEntry[], FileError> =>
    volume.use("list", folder, (store) => store.list(folder, route.isDeep(relativeTo(root, folder))));
  return Effect.gen(function* () {
    const levels: FileEntry[][] = [];
    for (let folders = [root]; folders.length > 0; ) {
      const entries = (yield* Effect.forEach(folders, list, concurrencyOn(volume))).flat();
      levels.push(entries);
      const entered = entries.filter((entry) => entry.isFolder && route.enters(relativeTo(root, entry.path), entry));
      folders = entered.map(({ path }) => path);
    }
    return levels.flat();
  });
}

export function readText(volume: Volume, file: FileEntry): Effect.Effect<string, FileError> {
  if (file.size === 0) return Effect.succeed("");
  return volume.use("read", file.path, (store) =>
    complete(storedRange(onDriver(store, file), 0, file.size)).then(String),
  );
}

/** A small file's text, if it is there. */
export function textAt(volume: Volume, path: string): Effect.Effect<string | undefined, FileError> {
  return Effect.flatMap(statOf(volume, path), (file) => (file ? readText(volume, file) : Effect.succeed(undefined)));
}

export function writeText(volume: Volume, path: string, text: string): Effect.Effect<void, FileError> {
  return volume.use("write", path, async (store) => {
    const writer = await store.create(path);
    try {
      await writer.write(Buffer.from(text));
      await writer.close();
    } finally {
      await writer.abort();
    }
  });
}

export function remove(volume: Volume, path: string): Effect.Effect<void, FileError> {
  return volume.use("remove", path, (store) => store.remove(path));
}

export function statOf(volume: Volume, path: string): Effect.Effect<FileEntry | undefined, FileError> {
  return volume.use("read", path, (store) => store.stat(path));
}

export function exists(volume: Volume, path: string): Effect.Effect<boolean, FileError> {
  return Effect.map(statOf(volume, path), Boolean);
}

/** It may be repeated, even by two processes at once. */
export function move(volume: Volume, from: string, to: string): Effect.Effect<void, FileError> {
  return volume.use("write", to, async (store) => {
    try {
      await store.move(from, to);
    } catch (error) {
      if ((await store.stat(from)) || !(await store.stat(to))) throw error;
    }
  });
}

/** The entries of a folder whose names start with `_`, as those of a save's own files do. */
export function markersIn(volume: Volume, folder: string): Effect.Effect<FileEntry[], FileError> {
  return volume.use("list", folder, async (store) =>
    (await store.list(folder, false, "_")).filter(({ path }) => relativeTo(folder, path).startsWith("_")),
  );
}

export function childrenOf(volume: Volume, folder: string): Effect.Effect<readonly FileEntry[], FileError> {
  return volume.use("list", folder, (store) => store.list(folder, false));
}
