// Wraps the example plugins so that each notes when it is really used. It is copied beside them.
import * as Context from "effect/Context";
import * as Layer from "effect/Layer";
import { ClusterManager, MemoryStore, SchedulingPolicy, ShuffleManager } from "hibana/core";
import examples from "./examples.config.ts";
import { heapShuffleLayer } from "./heap-shuffle.ts";
import { note, noting } from "./spies-thread.ts";
import { zstdStoreLayer } from "./zstd-store.ts";

const changed = (layer, tag, change) =>
  Layer.map(layer, (built) => Context.add(built, tag, change(Context.get(built, tag))));

export const store = ({ log, maxBytes }) =>
  changed(zstdStoreLayer({ maxBytes }), MemoryStore, (store) => noting(log, "memoryStore", store, "put"));

export const shuffle = (options) =>
  changed(heapShuffleLayer, ShuffleManager, (manager) => ({
    ...manager,
    threadPart: { module: import.meta.resolve("./spies-thread.ts"), export: "shuffleClient", options },
  }));

export function spiedOn(log) {
  const { clusterManager, clusterProviders, schedulingPolicy, sources, memoryStore, fileSystem, formats } =
    examples.plugins;
  const { compute } = sources.numbers;
  const notedCompute = (first) => {
    note(log, "sources");
    return compute(first);
  };
  return {
    clusterManager:
      clusterManager && changed(clusterManager, ClusterManager, (it) => noting(log, "clusterManager", it, "setDemand")),
    schedulingPolicy: changed(schedulingPolicy, SchedulingPolicy, (it) =>
      noting(log, "schedulingPolicy", it, "compare"),
    ),
    clusterProviders,
    fileSystem,
    formats,
    sources: { numbers: { ...sources.numbers, compute: notedCompute } },
    shuffleManager: { module: import.meta.url, export: "shuffle", options: { log } },
    memoryStore: { module: import.meta.url, export: "store", options: { ...memoryStore.options, log } },
  };
}
