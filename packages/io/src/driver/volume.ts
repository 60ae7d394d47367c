import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { type Awaitable, didYouMean, type FileEntry, FileError, type FileStore } from "@hibana/core";
import * as Effect from "effect/Effect";
import { complete, messageOf } from "../settle.ts";
import { connect, type StoreRef } from "../stores/connect.ts";

/** How many requests the driver makes of a store at once. */
export const CONCURRENT = { concurrency: 16 } as const;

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
  return Effect.tryPromise({
    try: async () => run(),
    catch: (cause) => new FileError({ path, message: `Cannot ${action} ${path}: ${messageOf(cause)}`, cause }),
  });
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

export function childrenOf(volume: Volume, folder: string): Effect.Effect<readonly FileEntry[], FileError> {
  return volume.use("list", folder, (store) => store.list(folder, false));
}
