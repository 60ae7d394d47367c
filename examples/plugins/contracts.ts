// Checks each example against its contract suite:
// bun test --preload hibana/preload --timeout 120000 ./examples/plugins/contracts.ts
import { afterAll, describe, test } from "bun:test";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { createContext } from "hibana";
import { ClusterManager } from "hibana/core";
import { storageLayerWith } from "hibana/storage";
import * as kit from "hibana/testkit";
import { backgroundCluster } from "./background-cluster.ts";
import { heapShuffleLayer } from "./heap-shuffle.ts";
import { lakeStore } from "./lake-store.ts";
import { logfmt } from "./logfmt.ts";
import { onDemandCluster } from "./on-demand-cluster.ts";
import { roundRobin } from "./round-robin.ts";
import { sqliteTable } from "./sqlite-source.ts";
import { zstdStoreLayer } from "./zstd-store.ts";

const folder = mkdtempSync(join(tmpdir(), "contracts-"));
afterAll(() => rmSync(folder, { recursive: true }));

function register(contract: kit.Contract): void {
  for (const [rule, check] of Object.entries(contract)) test(rule, check);
}

describe("cluster manager", () => {
  const contract = kit.clusterContract<{ manager?: ClusterManager["Type"] }>({
    start: () => ({}),
    connect(cluster, conf) {
      const clusterManager = Layer.tap(onDemandCluster(2), (built) =>
        Effect.sync(() => Object.assign(cluster, { manager: Context.get(built, ClusterManager) })),
      );
      return createContext({ conf, plugins: { clusterManager } });
    },
    // This manager's executors end abruptly, and the scheduler has not asked for this one to.
    killExecutor: ({ manager }, { id }) => manager && Effect.runPromise(manager.releaseExecutors([id])),
  });
  register(contract);
});

describe("cluster provider", () => {
  // The cluster manager of this folder's hibana.config.ts would replace the master.
  const plugins = { clusterProviders: [backgroundCluster], clusterManager: undefined };
  const contract = kit.clusterContract({
    start: () => `background://${join(folder, "applications")}`,
    connect: (master, conf) => createContext({ master, conf: { ...conf, "background.niceness": 1 }, plugins }),
    killExecutor: (_, { pid }) => process.kill(pid, "SIGKILL"),
  });
  register(contract);
});

describe("shuffle manager", () => register(kit.shuffleContract(heapShuffleLayer, { numRuns: 8 })));

describe("block store", () => {
  const storage = storageLayerWith({ memory: zstdStoreLayer({ maxBytes: 2 ** 20 }) });
  register(kit.storeContract(storage, "MEMORY_AND_DISK", { numRuns: 8 }));
});

describe("scheduling policy", () => {
  test("orders consistently, and keeps the scheduler's invariants", () => kit.checkPolicy(roundRobin, { runs: 50 }));
});

describe("file system", () => register(kit.fileStoreContract(lakeStore({ root: folder }), "lake://scratch")));

describe("file format", async () => {
  const entries = Array.from({ length: 500 }, (_, n) => ({
    id: n,
    message: `said "${n}"\nin 火花`,
    code: "7",
    user: null,
  }));
  const sc = await createContext({ master: "local[2]", plugins: { formats: { logfmt } } });
  afterAll(() => sc.stop());
  register(kit.formatContract(sc, "logfmt", entries));
});

describe("source", async () => {
  const path = join(folder, "shop.db");
  const orders = Array.from({ length: 100 }, (_, n) => ({ id: n * n, item: `item ${n}` }));
  using database = new DatabaseSync(path);
  database.exec("CREATE TABLE orders (id INTEGER PRIMARY KEY, item TEXT); BEGIN");
  for (const { id, item } of orders) database.prepare("INSERT INTO orders VALUES (?, ?)").run(id, item);
  database.exec("COMMIT");

  const sc = await createContext({ master: "local[2]" });
  afterAll(() => sc.stop());
  register(kit.sourceContract(sc, sqliteTable(path, "orders", 7), orders));
});
