import type { ModuleRef } from "@hibana/closure";
import type { ByteSource } from "@hibana/records";
import type { ReadBuffer } from "../files/sources.ts";
import type { StorageLevel } from "../storage-level.ts";
import type { Host } from "./host.ts";
import type { TaskLaunch, TaskMetrics } from "./messages.ts";
import type { PageBuffer, Spans, Tenant } from "./pages.ts";
import type { IndexRange } from "./plan.ts";

/** An export together with the plain data to call it with. */
export interface PluginRef extends ModuleRef {
  readonly options?: unknown;
}

/** The running attempt, as plugins see it. */
export interface TaskHandle {
  readonly launch: TaskLaunch;
  /** Plugins add to these counters. */
  readonly metrics: TaskMetrics;
}

/**
 * Takes frames: encoded batches, opaque here, whose length is a multiple of 8. A frame is valid only during the call.
 * The runner ends every writer with either `commit` or `abort`, unless the thread dies.
 */
export interface BlockWriter {
  write(frame: Uint8Array): void;
  /** A block that did not fit is dropped without an error. */
  commit(): void;
  abort(): void;
}

/** Gives back the frames that were written, in order. Each starts on an 8-byte boundary and is valid until the next is pulled. */
export type Frames = Iterable<Uint8Array>;

/** The thread's side of the block manager. */
export interface BlockClient {
  /** A persisted partition from this executor or another, or `undefined` when it must be computed. */
  read(task: TaskHandle, rddId: number, partition: number): Frames | undefined;
  writer(task: TaskHandle, rddId: number, partition: number, level: StorageLevel): BlockWriter;
}

export interface ShuffleWriter {
  /** Reducers come in any order. A frame is valid only during the call. */
  write(reducer: number, frame: Uint8Array): void;
  /** Makes the output readable, and returns the bytes stored for each reducer. */
  commit(): Float64Array;
  abort(): void;
}

/** The thread's side of a shuffle manager. */
export interface ShuffleClient {
  /** The map index is the task's partition, and the map id is its task id. */
  writer(task: TaskHandle, shuffleId: number, numReducers: number): ShuffleWriter;
  /** Frames in order of map index. Throws `FetchFailure` for a missing or damaged block. */
  read(task: TaskHandle, shuffleId: number, reducer: number): Frames;
  /** The same, from some of the maps. Without it, one task does all the work of a skewed partition. */
  readMaps?(task: TaskHandle, shuffleId: number, reducer: number, maps: IndexRange): Frames;
}

/** The thread's side of the memory manager. Whatever a task still holds is returned when it ends. */
export interface MemoryClient {
  /** Asks for more execution memory, all or nothing. A refusal means "spill". */
  acquire(task: TaskHandle, bytes: number): boolean;
  release(task: TaskHandle, bytes: number): void;
  /** Storage memory for a block or a map output. */
  buffer(tenant: Tenant): PageBuffer;
  /** Reads what `Resident.share` gave, in place. It is valid only while the main thread keeps the pages pinned. */
  source(shared: Spans | Uint8Array, buffer?: ReadBuffer): ByteSource;
}

export interface ThreadPlugins {
  readonly blocks: BlockClient;
  readonly shuffle: ShuffleClient;
  readonly memory: MemoryClient;
}

/** What a plugin's thread part exports. `memory` is built first, then `blocks`, then `shuffle`. */
export type ThreadPart<Client, Options = unknown, Earlier = Partial<ThreadPlugins>> = (
  host: Host,
  options: Options,
  earlier: Earlier,
) => Client;

export type ThreadPartRefs = { readonly [Name in keyof ThreadPlugins]: PluginRef };
