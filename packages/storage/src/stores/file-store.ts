import { readdir, rename } from "node:fs/promises";
import { dirname, join } from "node:path";
import {
  type BlockData,
  type BlockId,
  type BlockStore,
  Config,
  DiskStore,
  discardPaths,
  ExecutorEnv,
  OffHeapStore,
  runToPromise,
  type SharedBlockStore,
  type StorageFailure,
  tryStorage,
} from "@hibana/core";
import { explainWriteError, writeScratchFile } from "@hibana/task";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import { blockFolder } from "../blocks/protocol.ts";
import { CHUNK_BYTES, chunkOf, fileData } from "./block-data.ts";
import { BlockTable } from "./block-table.ts";

/** `rdd-dataset-partition-length-unique.v1`. The length exposes truncation, and no reader ever sees its file replaced. */
const FILE_NAME = /^rdd-(\d+)-(\d+)-(\d+)-[\da-f-]+\.v1$/;

interface BlockFile {
  readonly path: string;
  readonly length: number;
  /** The readers, and the store itself until the block is removed. */
  users: number;
}

interface ListedFile extends BlockId {
  readonly path: string;
  readonly length: number;
}

async function* chunksOf(data: BlockData): AsyncGenerator<Uint8Array> {
  if (data.resident) return yield* data.resident.views(0, data.length);
  for (let offset = 0; offset < data.length; offset += CHUNK_BYTES) yield runToPromise(chunkOf(data, offset));
}

/** A file for each block. */
class FileStore implements BlockStore {
  protected readonly files = new BlockTable<BlockFile>();
  protected readonly folder: string;
  protected readonly pathsInUse = new Set<string>();
  protected usedBytes = 0;

  constructor(root: string) {
    this.folder = blockFolder(root);
  }

  put(block: BlockId, data: BlockData): Effect.Effect<boolean, StorageFailure> {
    const { folder } = this;
    const path = join(folder, `rdd-${block.rddId}-${block.partition}-${data.length}-${crypto.randomUUID()}.v1`);
    const isStagedHere = data.path !== undefined && dirname(data.path) === folder;
    const staged = isStagedHere ? data.path : `${path}.tmp`;
    return tryStorage(async () => {
      if (!isStagedHere) await writeScratchFile(staged, chunksOf(data));
      await rename(staged, path).catch((error) => Promise.reject(explainWriteError(error, path)));
      this.track(block, path, data.length);
      return true;
    }).pipe(
      Effect.onError(() => discardPaths([staged])),
      Effect.uninterruptible,
    );
  }

  open(block: BlockId): Effect.Effect<BlockData | undefined, never, Scope.Scope> {
    return Effect.acquireRelease(
      Effect.sync(() => {
        const file = this.files.get(block);
        if (file) file.users++;
        return file;
      }),
      (file) => this.release(file),
    ).pipe(Effect.map((file) => file && fileData(file.path, file.length)));
  }

  remove(block: BlockId): Effect.Effect<void> {
    return Effect.suspend(() => this.release(this.files.delete(block)));
  }

  protected track(block: BlockId, path: string, length: number): void {
    this.files.set(block, { path, length, users: 1 });
    this.pathsInUse.add(path);
    this.usedBytes += length;
  }

  private release(file: BlockFile | undefined): Effect.Effect<void> {
    if (!file || --file.users > 0) return Effect.void;
    this.pathsInUse.delete(file.path);
    this.usedBytes -= file.length;
    return discardPaths([file.path]);
  }
}

/** Files in shared memory, where the store also finds the blocks of other executors, dead or alive. */
class SharedFileStore extends FileStore implements SharedBlockStore {
  private readonly capacity: number;
  /** What the folder held when it was last listed, so that inheriting many blocks lists it once. */
  private readonly listed = new BlockTable<ListedFile>();

  constructor(root: string, capacity: number) {
    super(root);
    this.capacity = capacity;
  }

  override put(block: BlockId, data: BlockData): Effect.Effect<boolean, StorageFailure> {
    return Effect.suspend(() => {
      if (this.usedBytes + data.length > this.capacity) return Effect.succeed(false);
      this.listed.delete(block);
      this.usedBytes += data.length;
      return super.put(block, data).pipe(
        Effect.catchTag("DiskFullError", () => Effect.succeed(false)),
        Effect.ensuring(
          Effect.sync(() => {
            this.usedBytes -= data.length;
          }),
        ),
      );
    });
  }

  override open(block: BlockId): Effect.Effect<BlockData | undefined, never, Scope.Scope> {
    return Effect.gen(this, function* () {
      if (this.files.get(block)) return;
      if (!this.listed.get(block)) for (const file of yield* this.list()) this.listed.set(file, file);
      const file = this.listed.delete(block);
      if (file) this.track(block, file.path, file.length);
    }).pipe(Effect.zipRight(super.open(block)));
  }

  removeRdd(rddId: number): Effect.Effect<void> {
    return Effect.gen(this, function* () {
      for (const block of this.files.blocksOf(rddId)) yield* this.remove(block);
      for (const block of this.listed.blocksOf(rddId)) this.listed.delete(block);
      for (const file of yield* this.list()) {
        if (file.rddId === rddId && !this.pathsInUse.has(file.path)) yield* discardPaths([file.path]);
      }
    });
  }

  private list(): Effect.Effect<ListedFile[]> {
    return Effect.promise(async () =>
      (await readdir(this.folder).catch(() => [])).flatMap((name) => {
        const [, rddId, partition, length] = FILE_NAME.exec(name)?.map(Number) ?? [];
        return rddId === undefined ? [] : [{ rddId, partition, length, path: join(this.folder, name) }];
      }),
    );
  }
}

export const diskStoreLayer: Layer.Layer<DiskStore, never, ExecutorEnv> = Layer.effect(
  DiskStore,
  Effect.map(ExecutorEnv, (env) => new FileStore(env.localDir)),
);

export const offHeapCapacity: Effect.Effect<number, never, Config> = Effect.map(Config, (config) =>
  config.get("memory.offHeap.size"),
);

export const offHeapStoreLayer: Layer.Layer<OffHeapStore, never, ExecutorEnv | Config> = Layer.effect(
  OffHeapStore,
  Effect.zipWith(ExecutorEnv, offHeapCapacity, (env, capacity) => new SharedFileStore(env.offHeapDir, capacity)),
);
