import { rm } from "node:fs/promises";
import { DiskFullError, type Endpoint, endpoint, type Spans, type Tenant, type Written } from "@hibana/task";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { StorageError } from "../errors.ts";
import type { HasThreadPart, TaskCaller } from "./executor.ts";

/** How the built-in stores and shuffles fail. The interfaces below say `Error`, as a plugin may have its own. */
export type StorageFailure = StorageError | DiskFullError;

export function storageFailure(cause: unknown): StorageFailure {
  if (cause instanceof DiskFullError || cause instanceof StorageError) return cause;
  return new StorageError({ message: (cause as Error).message, cause });
}

export function tryStorage<Value>(run: () => Promise<Value>): Effect.Effect<Value, StorageFailure> {
  return Effect.tryPromise({ try: run, catch: storageFailure });
}

/** Removes scratch files or folders. What cannot be removed now goes with the executor's folder. */
export function discardPaths(paths: readonly string[]): Effect.Effect<void> {
  return Effect.ignore(tryStorage(() => Promise.all(paths.map((path) => rm(path, { force: true, recursive: true })))));
}

/** Bytes that count against the budget. They are freed as soon as they are neither pinned nor kept. */
export interface Resident {
  readonly length: number;
  views(offset: number, length: number): Uint8Array[];
  /** Parts of it, for a thread: spans of shared pages, which need a pin, or a copy if it is too small for a page. */
  share(parts: Spans): Spans | Uint8Array;
  /** Counts as a use, and prevents eviction until the function that it returns is called. */
  pin(): () => void;
  /** Keeps it until it is dropped or evicted. `beforeEviction` may save the bytes elsewhere. If that fails, they stay. */
  keep(beforeEviction: Effect.Effect<void, Error>): void;
  drop(): void;
}

export interface MemoryUsage {
  readonly cacheBytes: number;
  readonly shuffleBytes: number;
  readonly executionBytes: number;
  /** Pages that are free, but not yet given back to the operating system. */
  readonly idleBytes: number;
}

/** One executor's budget, shared by cache, shuffle output and execution. */
export class MemoryManager extends Context.Tag("hibana/MemoryManager")<
  MemoryManager,
  HasThreadPart & {
    /** Memory to fill, pinned until the scope closes, or `undefined` when there is no room. */
    allocate(tenant: Tenant, length: number): Effect.Effect<Resident | undefined, Error, Scope.Scope>;
    /** Takes over the pages of a thread's `PageBuffer`, pinned until the scope closes. */
    adopt(caller: TaskCaller, pages: Exclude<Written, Uint8Array>): Effect.Effect<Resident, Error, Scope.Scope>;
    usage(): MemoryUsage;
  }
>() {}

export interface BlockId {
  readonly rddId: number;
  readonly partition: number;
}

/** The bytes of a persisted partition. They carry their own checksums. */
export interface BlockData {
  readonly length: number;
  /** The range is always inside the block. */
  read(offset: number, length: number): Effect.Effect<Uint8Array, Error>;
  /** Set when the bytes are in the executor's memory, where threads read them in place. */
  readonly resident?: Resident | undefined;
  /** Set when the bytes are a whole file on this host, which threads read by themselves. */
  readonly path?: string | undefined;
}

/** Somewhere to keep persisted partitions. The block manager never puts a block that the store holds already. */
export interface BlockStore {
  /**
   * Stores a block, or gives `false` for lack of room. `data` is valid only during the call, and the store may take
   * over its `resident` or its file. A store that evicts the block later runs `beforeEviction` first.
   */
  put(
    block: BlockId,
    data: BlockData,
    beforeEviction: (data: BlockData) => Effect.Effect<void, Error>,
  ): Effect.Effect<boolean, Error>;
  /** The data stays readable until the scope closes, even if the block is removed meanwhile. */
  open(block: BlockId): Effect.Effect<BlockData | undefined, Error, Scope.Scope>;
  remove(block: BlockId): Effect.Effect<void>;
}

/** A store that the executors on one host share. */
export interface SharedBlockStore extends BlockStore {
  /** Removes a dataset's blocks, whichever executor put them. */
  removeRdd(rddId: number): Effect.Effect<void>;
}

/** Holds blocks of the `MEMORY_*` levels. */
export class MemoryStore extends Context.Tag("hibana/MemoryStore")<MemoryStore, BlockStore>() {}

/** Holds `DISK_ONLY` blocks, and `MEMORY_AND_DISK` blocks that memory has no room for. */
export class DiskStore extends Context.Tag("hibana/DiskStore")<DiskStore, BlockStore>() {}

/** Holds `OFF_HEAP` blocks, which every executor of the application on this host can open. */
export class OffHeapStore extends Context.Tag("hibana/OffHeapStore")<OffHeapStore, SharedBlockStore>() {}

/** Asks for one reducer's blocks from several map tasks, starting `offset` bytes into the first. */
export interface ShuffleFetch {
  readonly shuffleId: number;
  readonly reducer: number;
  readonly mapIds: readonly number[];
  readonly offset: number;
  readonly maxBytes: number;
}

/** Part of a block and the length of all of it, or why it cannot be read. */
export type ShuffleChunk = { readonly bytes: Uint8Array; readonly total: number } | { readonly lost: string };

/**
 * Served at an executor's address. The reply has a chunk for each block in turn, until `maxBytes` is reached. Whoever
 * serves it gives up the chunks' bytes.
 */
export const FetchShuffle: Endpoint<ShuffleFetch, readonly ShuffleChunk[]> = endpoint("shuffle.fetch");

/** One executor's persisted partitions. */
export class BlockManager extends Context.Tag("hibana/BlockManager")<BlockManager, HasThreadPart>() {}

/** Writes and serves one executor's map output. */
export class ShuffleManager extends Context.Tag("hibana/ShuffleManager")<
  ShuffleManager,
  HasThreadPart & { removeShuffle(shuffleId: number): Effect.Effect<void> }
>() {}

/** The driver's record of where persisted partitions are. */
export class BlockManagerMaster extends Context.Tag("hibana/BlockManagerMaster")<
  BlockManagerMaster,
  {
    /** Ids of the executors that hold the partition. It is current for every task whose end has been reported. */
    locations(rddId: number, partition: number): readonly string[];
    /** The scheduler calls these as executors come and go. */
    addExecutor(executor: { readonly id: string; readonly host: string }): void;
    removeExecutor(executorId: string): void;
    holdsBlocks(executorId: string): boolean;
    /** No task launched afterwards finds the blocks. */
    removeRdd(rddId: number): Effect.Effect<void>;
  }
>() {}
