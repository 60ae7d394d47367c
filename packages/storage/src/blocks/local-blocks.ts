import type { BlockData, BlockId, BlockStore } from "@hibana/core";
import type { StorageLevel } from "@hibana/task";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { BlockTable } from "../stores/block-table.ts";
import type { BlockCopy, BlockUpdate, Tier } from "./protocol.ts";

interface Entry {
  /** `undefined` while the block is on its way into a store. */
  tier: Tier | undefined;
  readonly length: number;
  readonly stamp: number;
}

export interface OpenCopy {
  readonly copy: BlockCopy;
  readonly data: BlockData;
}

export type Report = (update: Omit<BlockUpdate, "executorId">) => Effect.Effect<void>;

function tiersOf(level: StorageLevel): Tier[] {
  const wanted = { memory: level.useMemory, disk: level.useDisk, offHeap: level.useOffHeap };
  return (["memory", "disk", "offHeap"] as const).filter((tier) => wanted[tier]);
}

/** Which store holds each of one executor's blocks. Every change is reported. */
export class LocalBlocks {
  private readonly entries = new BlockTable<Entry>();
  private readonly stores: Record<Tier, BlockStore>;
  private readonly report: Report;
  /** Changes to the table wait for one another when they concern the same block. */
  private readonly locks = new BlockTable<{ readonly turn: Effect.Semaphore; users: number }>();
  private stamps = 0;

  constructor(stores: Record<Tier, BlockStore>, report: Report) {
    this.stores = stores;
    this.report = report;
  }

  /** Stores a block in the first of its level's tiers that has room. A copy that is here already wins. */
  put(block: BlockId, level: StorageLevel, data: BlockData): Effect.Effect<boolean, Error> {
    return Effect.gen(this, function* () {
      if (this.entries.get(block)) return true;
      const entry: Entry = { tier: undefined, length: data.length, stamp: this.stamps++ };
      this.entries.set(block, entry);
      return yield* this.place(block, entry, tiersOf(level), data).pipe(
        Effect.onError(() => Effect.sync(() => this.entries.delete(block))),
      );
    }).pipe((effect) => this.exclusively(block, effect));
  }

  open(block: BlockId): Effect.Effect<OpenCopy | undefined, Error, Scope.Scope> {
    return Effect.gen(this, function* () {
      const entry = this.entries.get(block);
      const tier = entry?.tier;
      if (!tier) return undefined;
      const data = yield* this.stores[tier].open(block);
      if (data?.length === entry.length) return { data, copy: { block, length: entry.length, stamp: entry.stamp } };
      if (entry.tier !== tier) return yield* this.open(block);
      yield* this.drop(block);
      return undefined;
    });
  }

  /** Like `open`, for a block that the driver says is here: it may be one that another executor left in shared memory. */
  openOrInherit(block: BlockId): Effect.Effect<OpenCopy | undefined, Error, Scope.Scope> {
    return Effect.gen(this, function* () {
      if (!this.entries.get(block)) {
        const data = yield* this.stores.offHeap.open(block);
        if (this.entries.get(block)) return yield* this.open(block);
        if (data) this.entries.set(block, { tier: "offHeap", length: data.length, stamp: this.stamps++ });
        else yield* this.report({ block, tier: null, bytes: 0 });
      }
      return yield* this.open(block);
    });
  }

  drop(block: BlockId): Effect.Effect<void> {
    return Effect.gen(this, function* () {
      const tier = this.entries.delete(block)?.tier;
      if (!tier) return;
      yield* this.report({ block, tier: null, bytes: 0 });
      yield* this.stores[tier].remove(block);
    }).pipe((effect) => this.exclusively(block, effect));
  }

  dropRdd(rddId: number): Effect.Effect<void> {
    return Effect.gen(this, function* () {
      const blocks = this.entries.blocksOf(rddId);
      yield* Effect.forEach(blocks, (block) => this.drop(block), { concurrency: "unbounded", discard: true });
      // Shared memory may also hold blocks from executors that have died.
      yield* this.stores.offHeap.removeRdd(rddId);
    });
  }

  /** Also runs when a block is evicted, with the tiers that are left. */
  private place(block: BlockId, entry: Entry, tiers: readonly Tier[], data: BlockData): Effect.Effect<boolean, Error> {
    const isCurrent = (): boolean => this.entries.get(block) === entry;
    return Effect.gen(this, function* () {
      for (const [index, tier] of tiers.entries()) {
        const moveOn = (evicted: BlockData): Effect.Effect<void, Error> =>
          this.exclusively(
            block,
            Effect.suspend(() =>
              isCurrent() ? this.place(block, entry, tiers.slice(index + 1), evicted) : Effect.void,
            ),
          );
        if (!(yield* this.stores[tier].put(block, data, moveOn))) continue;
        entry.tier = tier;
        yield* this.report({ block, tier, bytes: data.length });
        return true;
      }
      this.entries.delete(block);
      if (entry.tier) yield* this.report({ block, tier: null, bytes: 0 });
      return false;
    });
  }

  private exclusively<Value, Failure>(
    block: BlockId,
    change: Effect.Effect<Value, Failure>,
  ): Effect.Effect<Value, Failure> {
    return Effect.suspend(() => {
      const lock = this.locks.get(block) ?? { turn: Effect.unsafeMakeSemaphore(1), users: 0 };
      this.locks.set(block, lock);
      lock.users++;
      const leave = Effect.sync(() => --lock.users === 0 && this.locks.delete(block));
      return Effect.ensuring(lock.turn.withPermits(1)(change), leave);
    }).pipe(Effect.uninterruptible);
  }
}
