import "./settings.ts";
import type {
  BlockManager,
  Config,
  DiskStore,
  ExecutorEnv,
  MemoryManager,
  MemoryStore,
  OffHeapStore,
  Transport,
} from "@hibana/core";
import * as Layer from "effect/Layer";
import { blockManagerLayer } from "./blocks/manager.ts";
import { memoryManagerLayer } from "./memory/manager.ts";
import { diskStoreLayer, offHeapStoreLayer } from "./stores/file-store.ts";
import { memoryStoreLayer } from "./stores/memory-store.ts";

export { blockManagerMasterLayer } from "./blocks/master.ts";
export { blockManagerLayer, diskStoreLayer, memoryManagerLayer, memoryStoreLayer, offHeapStoreLayer };

type Needs = ExecutorEnv | Transport | Config;

/** Stores to use instead of the built-in ones. */
export interface Stores {
  readonly memory?: Layer.Layer<MemoryStore, never, Needs | MemoryManager>;
  readonly disk?: Layer.Layer<DiskStore, never, Needs | MemoryManager>;
  readonly offHeap?: Layer.Layer<OffHeapStore, never, Needs | MemoryManager>;
}

export function storageLayerWith(stores: Stores): Layer.Layer<MemoryManager | BlockManager, never, Needs> {
  const { memory = memoryStoreLayer, disk = diskStoreLayer, offHeap = offHeapStoreLayer } = stores;
  return blockManagerLayer.pipe(
    Layer.provide(Layer.mergeAll(memory, disk, offHeap)),
    Layer.provideMerge(memoryManagerLayer),
  );
}

/** One executor's memory manager and block manager. */
export const storageLayer: Layer.Layer<MemoryManager | BlockManager, never, Needs> = storageLayerWith({});
