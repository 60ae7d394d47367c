import { invariant, type ShuffleBlockLocation } from "@hibana/core";
import { cached } from "@hibana/runtime";
import { tally } from "../collections.ts";
import { type BlockSizes, compressSizes } from "./block-sizes.ts";

interface MapOutput {
  readonly executorId: string;
  readonly mapId: number;
  readonly sizes: BlockSizes;
}

/** What is known of one shuffle. It outlives jobs, so it holds no part of the lineage. */
export class Shuffle {
  readonly id: number;
  stageId = -1;
  /** Attempts that its stage has had, over all jobs. */
  attempts = 0;
  missing: number;
  readonly outputs: (MapOutput | undefined)[];
  /** Marks the map partitions whose accumulator updates were delivered. */
  readonly accumulated: Uint8Array;
  /** The print of each map partition's latest output. */
  readonly prints: Int32Array;
  /** Whether it has been whole since it was last cleared, so that reducers may have read it. */
  wasWhole = false;
  /** Outputs by executor. */
  readonly holders = new Map<string, number>();

  constructor(id: number, numMaps: number) {
    this.id = id;
    this.missing = numMaps;
    this.outputs = new Array(numMaps).fill(undefined);
    this.accumulated = new Uint8Array(numMaps);
    this.prints = new Int32Array(numMaps);
  }
}

/** Where every map task's output is. */
export class MapOutputs {
  /** Rises whenever output is unregistered. */
  epoch = 0;
  readonly shuffles = new Map<number, Shuffle>();
  /** For each executor, the last epoch whose tasks may have written files that are now gone. */
  private readonly filesLostAt = new Map<string, number>();

  /** A shuffle is registered when it is first asked for. */
  of({ shuffleId, parent }: { shuffleId: number; parent: { numPartitions: number } }): Shuffle {
    return cached(this.shuffles, shuffleId, () => new Shuffle(shuffleId, parent.numPartitions));
  }

  /** Whether the executor lost its files after a task with this epoch was launched. */
  lostFilesSince(executorId: string, epoch: number): boolean {
    return epoch <= (this.filesLostAt.get(executorId) ?? -1);
  }

  add(shuffle: Shuffle, mapIndex: number, executorId: string, mapId: number, sizes: Float64Array): void {
    invariant(!shuffle.outputs[mapIndex], "output that reducers may have read is never replaced");
    shuffle.outputs[mapIndex] = { executorId, mapId, sizes: compressSizes(sizes) };
    shuffle.missing--;
    shuffle.wasWhole ||= shuffle.missing === 0;
    tally(shuffle.holders, executorId, 1);
  }

  /** Does nothing if another task's output has taken its place. */
  removeOutput(shuffleId: number, mapIndex: number, mapId: number): void {
    const shuffle = this.shuffles.get(shuffleId);
    if (shuffle?.outputs[mapIndex]?.mapId !== mapId) return;
    this.unregister(shuffle, mapIndex);
    this.epoch++;
  }

  removeExecutor(executorId: string): void {
    this.filesLostAt.set(executorId, this.epoch++);
    for (const shuffle of this.shuffles.values()) {
      for (let index = 0; shuffle.holders.has(executorId); index++) {
        if (shuffle.outputs[index]?.executorId === executorId) this.unregister(shuffle, index);
      }
    }
  }

  clear(shuffle: Shuffle): void {
    for (let index = 0; index < shuffle.outputs.length; index++) this.unregister(shuffle, index);
    shuffle.wasWhole = false;
    this.epoch++;
  }

  holdsOutput(executorId: string): boolean {
    return this.shuffles.values().some((shuffle) => shuffle.holders.has(executorId));
  }

  /** A reducer's non-empty blocks, or `null` while any output is missing. */
  blocks(shuffleId: number, reducer: number): ShuffleBlockLocation[] | null {
    const shuffle = this.shuffles.get(shuffleId);
    if (!shuffle || shuffle.missing > 0) return null;
    const blocks: ShuffleBlockLocation[] = [];
    for (let mapIndex = 0; mapIndex < shuffle.outputs.length; mapIndex++) {
      const { executorId, mapId, sizes } = shuffle.outputs[mapIndex] as MapOutput;
      const bytes = sizes.of(reducer);
      if (bytes > 0) blocks.push({ executorId, mapIndex, mapId, bytes });
    }
    return blocks;
  }

  private unregister(shuffle: Shuffle, mapIndex: number): void {
    const output = shuffle.outputs[mapIndex];
    if (!output) return;
    shuffle.outputs[mapIndex] = undefined;
    shuffle.missing++;
    tally(shuffle.holders, output.executorId, -1);
  }
}
