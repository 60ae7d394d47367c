import type { BlockData, BlockId, BlockStore, SharedBlockStore, TaskCaller } from "@hibana/core";
import type { StorageLevel } from "@hibana/task";
import * as Effect from "effect/Effect";
import * as Scope from "effect/Scope";
import { BlockTable } from "../stores/block-table.ts";
import type { BlockCopy, BlockUpdate, Tier } from "./protocol.ts";

interface Entry {
  /** `undefined` while the block is on its way into a store. */
  tier: Tier | undefined;
  readonly length: number;
  readonly stamp: number;
  readonly wasWrittenToPages: boolean;
  /** Unknown for a block that another executor left in shared memory. */
  readonly level: StorageLevel | undefined;
}

export interface OpenCopy {
  readonly copy: BlockCopy;
  readonly data: BlockData;
  readonly isPristine: boolean;
  readonly level: StorageLevel | undefined;
}

type Stores = Record<Tier, BlockStore> & { readonly offHeap: SharedBlockStore };

export type Report = (update: Omit<BlockUpdate, "executorId">) => Effect.Effect<void>;

function tiersOf(level: StorageLevel): Tier[] {
  const wanted = { memory: level.useMemory, disk: level.useDisk, offHeap: level.useOffHeap };
  return (["memory", "disk", "offHeap"] as const).filter((tier) => wanted[tier]);
}

/** Which store holds each of one executor's blocks. Every change is reported. */
export class LocalBlocks {
  private readonly entries = new BlockTable<Entry>();
  private readonly stores: Stores;
  private readonly report: Report;
  /** Changes to one block wait for one another. */
  private readonly locks = new BlockTable<{ readonly turn: Effect.Semaphore; users: number }>();
  /** For each running task that has looked for a block, the datasets that have been dropped since. */
  private readonly watchers = new Set<Set<number>>();
  private readonly droppedDuring = new WeakMap<TaskCaller, Set<number>>();
  private clock = 0;

  constructor(stores: Stores, report: Report) {
    this.stores = stores;
    this.report = report;
  }

  noteTask(caller: TaskCaller): Effect.Effect<void> {
    if (this.droppedDuring.has(caller)) return Effect.void;
    const dropped = new Set<number>();
    this.droppedDuring.set(caller, dropped);
    this.watchers.add(dropped);
    return Scope.addFinalizer(
      caller.scope,
      Effect.sync(() => this.watchers.delete(dropped)),
    );
  }

  /** A task that was already running when a dataset was unpersisted must not bring its blocks back. */
  wasDroppedDuring(caller: TaskCaller, rddId: number): boolean {
    return this.droppedDuring.get(caller)?.has(rddId) ?? false;
  }

  /** Stores a block in the first of its level's tiers that has room. A copy that is here already wins. */
  put(block: BlockId, level: StorageLevel, data: BlockData): Effect.Effect<boolean, Error> {
    const store = Effect.suspend(() => {
      const known = this.entries.get(block);
      if (known) return Effect.as(this.reportEntry(block, known), true);
      const entry = this.addEntry(block, undefined, data, level);
      return Effect.onError(this.place(block, entry, tiersOf(level), data), () =>
        Effect.sync(() => this.entries.delete(block)),
      );
    });
    // It never queues: making room could wait for an eviction that is queued for the same block.
    return Effect.suspend(() => (this.locks.get(block) ? Effect.succeed(false) : this.exclusively(block, store)));
  }

  open(block: BlockId): Effect.Effect<OpenCopy | undefined, Error, Scope.Scope> {
    return Effect.gen(this, function* () {
      const entry = this.entries.get(block);
      const tier = entry?.tier;
      if (!tier) return undefined;
      const { length, stamp, wasWrittenToPages, level } = entry;
      const data = yield* this.stores[tier].open(block);
      if (entry.tier !== tier || this.entries.get(block) !== entry) return yield* this.open(block);
      if (data?.length !== length) return yield* Effect.as(this.drop(block), undefined);
      const isPristine = wasWrittenToPages && data.resident !== undefined;
      return { data, copy: { block, length, stamp }, isPristine, level };
    });
  }

  /** Like `open`, for a block that the driver says is here: it may be one that another executor left in shared memory. */
  openOrInherit(block: BlockId): Effect.Effect<OpenCopy | undefined, Error, Scope.Scope> {
    const inherit = Effect.gen(this, function* () {
      if (this.entries.get(block)) return;
      const data = yield* this.stores.offHeap.open(block);
      if (data) this.addEntry(block, "offHeap", data);
      yield* this.report({ block, tier: data ? "offHeap" : null, bytes: data?.length ?? 0 });
    });
    return Effect.zipRight(this.exclusively(block, Effect.scoped(inherit)), this.open(block));
  }

  drop(block: BlockId): Effect.Effect<void> {
    const drop = Effect.gen(this, function* () {
      const tier = this.entries.delete(block)?.tier;
      if (!tier) return;
      yield* this.report({ block, tier: null, bytes: 0 });
      yield* this.stores[tier].remove(block);
    });
    return this.exclusively(block, drop);
  }

  dropRdd(rddId: number): Effect.Effect<void> {
    return Effect.gen(this, function* () {
      for (const dropped of this.watchers) dropped.add(rddId);
      const drops = this.entries.blocksOf(rddId).map((block) => this.drop(block));
      yield* Effect.all(drops, { concurrency: "unbounded", discard: true });
      // Shared memory may also hold blocks from executors that have died.
      yield* this.stores.offHeap.removeRdd(rddId);
    });
  }

  private addEntry(
    block: BlockId,
    tier: Tier | undefined,
    { length, resident }: BlockData,
    level?: StorageLevel,
  ): Entry {
    const entry = { tier, length, stamp: this.clock++, wasWrittenToPages: resident !== undefined, level };
    this.entries.set(block, entry);
    return entry;
  }

  private reportEntry(block: BlockId, { tier, length, level }: Entry): Effect.Effect<void> {
    return this.report({ block, tier: tier ?? null, bytes: length, replicas: level?.replicas });
  }

  /** Also runs when a block is evicted, with the tiers that are left. */
  private place(block: BlockId, entry: Entry, tiers: readonly Tier[], data: BlockData): Effect.Effect<boolean, Error> {
    const unlessDropped = (change: Effect.Effect<unknown, Error>): Effect.Effect<void, Error> =>
      Effect.suspend(() => (this.entries.get(block) === entry ? Effect.asVoid(change) : Effect.void));
    return Effect.gen(this, function* () {
      for (const [index, tier] of tiers.entries()) {
        const moveOn = (evicted: BlockData): Effect.Effect<void, Error> =>
          unlessDropped(
            this.exclusively(block, unlessDropped(this.place(block, entry, tiers.slice(index + 1), evicted))),
          );
        if (!(yield* this.stores[tier].put(block, data, moveOn))) continue;
        entry.tier = tier;
        yield* this.reportEntry(block, entry);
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
