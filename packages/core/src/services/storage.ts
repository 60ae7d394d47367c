import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { HasThreadPart } from "./executor.ts";

/** One executor's budget, shared by cache and execution. */
export class MemoryManager extends Context.Tag("hibana/MemoryManager")<MemoryManager, HasThreadPart>() {}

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
