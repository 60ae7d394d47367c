// Swaps these plugins into any job that is started from this folder.
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as Layer from "effect/Layer";
import { defineConfig } from "hibana";
import { FileSystem, SchedulingPolicy } from "hibana/core";
import { backgroundCluster } from "./background-cluster.ts";
import { logfmt } from "./logfmt.ts";
import { onDemandCluster } from "./on-demand-cluster.ts";
import { roundRobin } from "./round-robin.ts";

const root = process.env.LAKE_ROOT ?? join(tmpdir(), "hibana-lake");

export default defineConfig({
  plugins: {
    // A cluster manager replaces `master`, so this one steps aside for a real cluster.
    clusterManager: process.env.HIBANA_MASTER ? undefined : onDemandCluster(2),
    // Try HIBANA_MASTER=background://applications.
    clusterProviders: [backgroundCluster],
    schedulingPolicy: Layer.succeed(SchedulingPolicy, roundRobin),
    fileSystem: Layer.succeed(FileSystem, {
      schemes: { lake: { module: import.meta.resolve("./lake-store.ts"), export: "lakeStore", options: { root } } },
    }),
    formats: { logfmt },
    sources: {
      numbers: { partitions: [0, 500], compute: (first: number) => Array.from({ length: 500 }, (_, n) => first + n) },
    },
    shuffleManager: { module: import.meta.resolve("./heap-shuffle.ts"), export: "heapShuffleLayer" },
    memoryStore: {
      module: import.meta.resolve("./zstd-store.ts"),
      export: "zstdStoreLayer",
      options: { maxBytes: 64 * 2 ** 20 },
    },
  },
});
