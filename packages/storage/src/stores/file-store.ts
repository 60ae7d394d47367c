import { readdir, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import {
  type BlockData,
  type BlockId,
  type BlockStore,
  Config,
  DiskStore,
  ExecutorEnv,
  OffHeapStore,
} from "@hibana/core";
import { DiskFullError, explainWriteError, writeScratchFile } from "@hibana/task";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import { blockFolder } from "../blocks/protocol.ts";
import { attempt, CHUNK_BYTES, chunkOf, fileData } from "./block-data.ts";
import { BlockTable } from "./block-table.ts";

/** `partition-length-unique.v1`. The length exposes truncation, and no reader ever sees its file replaced. */
const FILE_NAME = /^(\d+)-(\d+)-[\da-f-]+\.v1$/;

interface BlockFile {
  readonly path: string;
  readonly length: number;
  /** The readers, and the store itself until the block is removed. */
  users: number;
}

function discard(path: string): Effect.Effect<void> {
  return Effect.ignore(attempt(() => rm(path, { force: true })));
}

async function* chunksOf(data: BlockData): AsyncGenerator<Uint8Array> {
  if (data.resident) return yield* data.resident.views(0, data.length);
  for (let offset = 0; offset < data.length; offset += CHUNK_BYTES) {
    const chunk = await Effect.runPromise(Effect.either(chunkOf(data, offset)));
    if (chunk._tag === "Left") throw chunk.left;
    yield chunk.right;
  }
}

/** A file for each block, in a folder for each dataset. */
class FileStore implements BlockStore {
  protected readonly files = new BlockTable<BlockFile>();
  protected readonly root: string;
  protected usedBytes = 0;

  constructor(root: string) {
    this.root = root;
  }

  put(block: BlockId, data: BlockData): Effect.Effect<boolean, Error> {
    const folder = blockFolder(this.root, block.rddId);
    const path = join(folder, `${block.partition}-${data.length}-${crypto.randomUUID()}.v1`);
    const isStagedHere = data.path !== undefined && dirname(data.path) === folder;
    const staged = isStagedHere ? data.path : `${path}.tmp`;
    return attempt(async () => {
      if (!isStagedHere) await writeScratchFile(staged, chunksOf(data));
      await rename(staged, path).catch((error) => Promise.reject(explainWriteError(error, path)));
      this.track(block, path, data.length);
      return true;
    }).pipe(
      Effect.onError(() => discard(staged)),
      Effect.uninterruptible,
    );
  }

  open(block: BlockId): Effect.Effect<BlockData | undefined, Error, Scope.Scope> {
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

  removeRdd(rddId: number): Effect.Effect<void> {
    return Effect.suspend(() => Effect.forEach(this.files.blocksOf(rddId), (block) => this.remove(block)));
  }

  protected track(block: BlockId, path: string, length: number): void {
    this.files.set(block, { path, length, users: 1 });
    this.usedBytes += length;
  }

  private release(file: BlockFile | undefined): Effect.Effect<void> {
    if (!file || --file.users > 0) return Effect.void;
    this.usedBytes -= file.length;
    return discard(file.path);
  }
}

/** Files in shared memory, where the store also finds the blocks of other executors, dead or alive. */
class SharedFileStore extends FileStore {
  private readonly capacity: number;

  constructor(root: string, capacity: number) {
    super(root);
    this.capacity = capacity;
  }

  override put(block: BlockId, data: BlockData): Effect.Effect<boolean, Error> {
    return Effect.suspend(() => {
      if (this.usedBytes + data.length > this.capacity) return Effect.succeed(false);
      this.usedBytes += data.length;
      return super.put(block, data).pipe(
        Effect.catchIf(
          (error) => error instanceof DiskFullError,
          () => Effect.succeed(false),
        ),
        Effect.ensuring(
          Effect.sync(() => {
            this.usedBytes -= data.length;
          }),
        ),
      );
    });
  }

  override open(block: BlockId): Effect.Effect<BlockData | undefined, Error, Scope.Scope> {
    return Effect.zipRight(this.discover(block.rddId, block.partition), super.open(block));
  }

  override remove(block: BlockId): Effect.Effect<void> {
    return Effect.zipRight(this.discover(block.rddId, block.partition), super.remove(block));
  }

  override removeRdd(rddId: number): Effect.Effect<void> {
    return Effect.zipRight(this.discover(rddId), super.removeRdd(rddId));
  }

  /** Takes on files that others wrote: one partition's, or all of the dataset's. */
  private discover(rddId: number, wanted?: number): Effect.Effect<void> {
    return Effect.promise(async () => {
      if (wanted !== undefined && this.files.get({ rddId, partition: wanted })) return;
      const folder = blockFolder(this.root, rddId);
      for (const name of await readdir(folder).catch(() => [])) {
        const [, partition, length] = FILE_NAME.exec(name)?.map(Number) ?? [];
        if (partition === undefined || partition !== (wanted ?? partition)) continue;
        const known = this.files.get({ rddId, partition });
        const path = join(folder, name);
        if (!known) this.track({ rddId, partition }, path, length);
        else if (known.path !== path && wanted === undefined) await rm(path, { force: true });
      }
    });
  }
}

export const diskStoreLayer: Layer.Layer<DiskStore, never, ExecutorEnv> = Layer.effect(
  DiskStore,
  Effect.map(ExecutorEnv, (env) => new FileStore(env.localDir)),
);

export const offHeapCapacity: Effect.Effect<number, never, ExecutorEnv | Config> = Effect.zipWith(
  Config,
  ExecutorEnv,
  (config, env) => config.get("memory.offHeap.size") ?? env.info.memoryBytes,
);

export const offHeapStoreLayer: Layer.Layer<OffHeapStore, never, ExecutorEnv | Config> = Layer.effect(
  OffHeapStore,
  Effect.zipWith(ExecutorEnv, offHeapCapacity, (env, capacity) => new SharedFileStore(env.offHeapDir, capacity)),
);
