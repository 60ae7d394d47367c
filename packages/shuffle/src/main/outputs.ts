import { rmSync, truncateSync } from "node:fs";
import {
  discardPaths,
  type MemoryManager,
  type Resident,
  type ShuffleBlockLocation,
  type StorageFailure,
  type TaskCaller,
  tryStorage,
} from "@hibana/core";
import { CorruptDataError } from "@hibana/records";
import { cached } from "@hibana/runtime";
import { joinPieces, sliceSpans, spannedBytes, type Written, writeScratchFile } from "@hibana/task";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Scope from "effect/Scope";
import {
  dataPath,
  type FileBlock,
  indexPath,
  locateFile,
  type MapOutputId,
  type ReadableBlock,
  readableFile,
  shuffleFolder,
} from "../files.ts";
import { type Layout, lookUp } from "../map-index.ts";
import type { Delivery } from "../protocol.ts";

/** An output with no entry is on disk with its index, or is not here at all. */
type Output =
  /** Its index is in memory, and in the sort layout so is its data. */
  | { readonly kind: "memory"; readonly resident: Resident; readonly indexStart: number }
  /** It fitted neither in memory nor on disk, and its task did not wait to hear so. */
  | { readonly kind: "failed"; readonly error: Error };

interface LocalShuffle {
  readonly outputs: Map<number, Output>;
  /** For each core, where its consolidated files end. Nothing before these positions is ever written again. */
  readonly ends: Map<number, Float64Array>;
  /** For each core, the last task that began to write its consolidated files. */
  readonly writers: Map<number, number>;
  hasFiles: boolean;
}

const SORTED = { layout: "sort", core: 0 } as const;

type InMemory = Extract<Output, { kind: "memory" }>;

function lookUpInMemory({ resident, indexStart }: InMemory, reducer: number): ReturnType<typeof lookUp> {
  const read = (offset: number, length: number): Uint8Array => joinPieces(resident.views(indexStart + offset, length));
  return lookUp(resident.length - indexStart, read, reducer);
}

/** One executor's map outputs. Each attempt has its own, under its task id, so attempts never disturb one another. */
export class LocalOutputs {
  private readonly shuffles = new Map<number, LocalShuffle>();
  private readonly localDir: string;
  private readonly layout: Layout;
  private readonly memory: MemoryManager["Type"];

  constructor(localDir: string, layout: Layout, memory: MemoryManager["Type"]) {
    this.localDir = localDir;
    this.layout = layout;
    this.memory = memory;
  }

  beginFiles(caller: TaskCaller, shuffleId: number, numReducers: number): Effect.Effect<Float64Array | null> {
    const { localDir, layout } = this;
    const id = { shuffleId, mapId: caller.launch.taskId };
    const shuffle = this.shuffle(shuffleId);
    shuffle.hasFiles = true;
    shuffle.writers.set(caller.slot, id.mapId);
    const removeFiles = Effect.suspend(() => {
      if (layout === "consolidated") this.cutBack(id, shuffle, caller.slot, numReducers);
      const count = { sort: 1, hash: numReducers, consolidated: 0 }[layout];
      const data = Array.from({ length: count }, (_, reducer) => dataPath(localDir, id, { layout, core: 0 }, reducer));
      return discardPaths([indexPath(localDir, id), ...data]);
    });
    return Effect.as(this.discardOnFailure(caller, id, shuffle, removeFiles), shuffle.ends.get(caller.slot) ?? null);
  }

  commitEnds(caller: TaskCaller, shuffleId: number, ends: Float64Array): void {
    this.shuffles.get(shuffleId)?.ends.set(caller.slot, ends);
  }

  commitMemory(caller: TaskCaller, shuffleId: number, written: Written, indexStart: number): Effect.Effect<void> {
    const id = { shuffleId, mapId: caller.launch.taskId };
    const shuffle = this.shuffle(shuffleId);
    const commit = Effect.gen(this, function* () {
      const resident = yield* this.admit(caller, shuffleId, written);
      if (resident) {
        shuffle.outputs.set(id.mapId, { kind: "memory", resident, indexStart });
        resident.keep(
          Effect.suspend(() => {
            const index = resident.views(indexStart, resident.length - indexStart);
            return this.moveToDisk(id, shuffle, resident.views(0, indexStart), index);
          }),
        );
      } else if (written instanceof Uint8Array) {
        yield* this.moveToDisk(id, shuffle, [written.subarray(0, indexStart)], [written.subarray(indexStart)]);
      }
    });
    const removeFiles = Effect.suspend(() => discardPaths(shuffle.hasFiles ? this.sortFiles(id) : []));
    return Effect.scoped(commit).pipe(
      Effect.catchAll((error) => Effect.sync(() => shuffle.outputs.set(id.mapId, { kind: "failed", error }))),
      Effect.zipRight(this.discardOnFailure(caller, id, shuffle, removeFiles)),
      Effect.uninterruptible,
    );
  }

  /** How a thread of this executor reads a block. Pages are pinned, and `unpins` gets the means to release them. */
  deliver(shuffleId: number, reducer: number, block: ShuffleBlockLocation, unpins: Array<() => void>): Delivery {
    const id = { shuffleId, mapId: block.mapId };
    const output = this.find(id);
    if (!output) return { block, kind: "file" };
    if (this.layout !== "sort") return { block, kind: "file", at: this.locate(id, output, reducer) };
    const data = output.resident.share(lookUpInMemory(output, reducer).spans);
    if (!(data instanceof Uint8Array)) unpins.push(output.resident.pin());
    return { block, kind: "memory", data };
  }

  /** For another executor. It must be read at once. */
  open(id: MapOutputId, reducer: number): ReadableBlock {
    const output = this.find(id);
    if (!output) return readableFile(locateFile(this.localDir, id, reducer));
    if (this.layout !== "sort") return readableFile(this.locate(id, output, reducer));
    const { spans } = lookUpInMemory(output, reducer);
    const read = (offset: number, length: number): Uint8Array => {
      const parts = sliceSpans(spans, offset, length);
      return joinPieces(parts.flatMap((start, i) => (i % 2 === 0 ? output.resident.views(start, parts[i + 1]) : [])));
    };
    return { length: spannedBytes(spans), read };
  }

  remove(shuffleId: number): Effect.Effect<void> {
    return Effect.suspend(() => {
      const shuffle = this.shuffles.get(shuffleId);
      this.shuffles.delete(shuffleId);
      for (const output of shuffle?.outputs.values() ?? []) if (output.kind === "memory") output.resident.drop();
      return shuffle?.hasFiles ? discardPaths([shuffleFolder(this.localDir, shuffleId)]) : Effect.void;
    });
  }

  private shuffle(shuffleId: number): LocalShuffle {
    const empty = (): LocalShuffle => ({ outputs: new Map(), ends: new Map(), writers: new Map(), hasFiles: false });
    return cached(this.shuffles, shuffleId, empty);
  }

  private find({ shuffleId, mapId }: MapOutputId): InMemory | undefined {
    const output = this.shuffles.get(shuffleId)?.outputs.get(mapId);
    if (output?.kind === "failed") throw new CorruptDataError(`it was never stored (${output.error.message})`);
    return output;
  }

  private locate(id: MapOutputId, output: InMemory, reducer: number): FileBlock {
    const found = lookUpInMemory(output, reducer);
    return { path: dataPath(this.localDir, id, found, reducer), spans: found.spans };
  }

  /**
   * Takes a failed attempt's bytes off its core's files, all at once so that the next task cannot begin meanwhile. One
   * that has begun already overwrites them.
   */
  private cutBack(id: MapOutputId, shuffle: LocalShuffle, core: number, numReducers: number): void {
    if (this.shuffles.get(id.shuffleId) !== shuffle || shuffle.writers.get(core) !== id.mapId) return;
    for (let reducer = 0; reducer < numReducers; reducer++) {
      const path = dataPath(this.localDir, id, { layout: "consolidated", core }, reducer);
      const end = shuffle.ends.get(core)?.[reducer];
      Either.try(() => (end ? truncateSync(path, end) : rmSync(path, { force: true })));
    }
  }

  private admit(
    caller: TaskCaller,
    shuffleId: number,
    written: Written,
  ): Effect.Effect<Resident | undefined, Error, Scope.Scope> {
    if (!(written instanceof Uint8Array)) return this.memory.adopt(caller, written);
    return Effect.tap(this.memory.allocate({ kind: "shuffle", id: shuffleId }, written.length), (resident) =>
      resident?.views(0, written.length)[0].set(written),
    );
  }

  private sortFiles(id: MapOutputId): string[] {
    return [dataPath(this.localDir, id, SORTED, 0), indexPath(this.localDir, id)];
  }

  private moveToDisk(
    id: MapOutputId,
    shuffle: LocalShuffle,
    data: Uint8Array[],
    index: Uint8Array[],
  ): Effect.Effect<void, StorageFailure> {
    const [dataFile, indexFile] = this.sortFiles(id);
    shuffle.hasFiles = true;
    return tryStorage(async () => {
      if (this.layout === "sort") await writeScratchFile(dataFile, data);
      await writeScratchFile(indexFile, index);
    }).pipe(
      Effect.tapError(() => discardPaths([dataFile, indexFile])),
      Effect.flatMap(() => {
        shuffle.outputs.delete(id.mapId);
        return this.removeLeftovers(id.shuffleId);
      }),
    );
  }

  /** Files may have been written after their shuffle was removed. */
  private removeLeftovers(shuffleId: number): Effect.Effect<void> {
    return this.shuffles.has(shuffleId) ? Effect.void : discardPaths([shuffleFolder(this.localDir, shuffleId)]);
  }

  private discardOnFailure(
    caller: TaskCaller,
    id: MapOutputId,
    shuffle: LocalShuffle,
    removeFiles: Effect.Effect<void>,
  ): Effect.Effect<void> {
    const discard = Effect.suspend(() => {
      if (caller.succeeded() && this.shuffles.get(id.shuffleId) === shuffle) return Effect.void;
      const output = shuffle.outputs.get(id.mapId);
      if (output?.kind === "memory") output.resident.drop();
      shuffle.outputs.delete(id.mapId);
      return Effect.zipRight(removeFiles, this.removeLeftovers(id.shuffleId));
    });
    return Scope.addFinalizer(caller.scope, discard);
  }
}
