import { describe, expect, test } from "bun:test";
import {
  appendFileSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { inProcessTransportLayer, LocalExecutors, localClusterManagerLayer } from "@hibana/executor";
import { sortShuffleLayer } from "@hibana/shuffle";
import { storageLayer } from "@hibana/storage";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { createContext, StorageLevel } from "hibana";

const PARTITIONS = 4;

/** A context with its own scratch folder, which records computations and block updates. */
async function start(conf = {}, options = {}) {
  const dir = mkdtempSync(join(tmpdir(), "storage-jobs-"));
  const log = join(dir, "computed.log");
  writeFileSync(log, "");
  const sc = await createContext({
    master: "local[2]",
    ...options,
    conf: { "local.dir": join(dir, "local"), ...conf },
  });
  const copies = new Map();
  sc.addListener((event) => {
    if (event._tag === "BlockUpdated") copies.set(`${event.rddId}/${event.partition}@${event.executorId}`, event);
  });
  return {
    sc,
    /** `[n, text]` for n below `count`, about 110 bytes each. */
    rows: (count) =>
      sc.range(0, count, 1, PARTITIONS).mapPartitions(function* (numbers) {
        appendFileSync(log, ".");
        for (const n of numbers) yield [n, `row ${n} `.padEnd(100, "x")];
      }),
    computations: () => readFileSync(log).length,
    copies: () => [...copies.values()].filter(({ tier }) => tier),
    files: (pattern = /./) =>
      readdirSync(join(dir, "local"), { recursive: true, withFileTypes: true })
        .filter((entry) => entry.isFile() && pattern.test(entry.name))
        .map((entry) => join(entry.parentPath, entry.name))
        .sort(),
    async [Symbol.asyncDispose]() {
      await sc.stop();
      const left = readdirSync(join(dir, "local"));
      rmSync(dir, { recursive: true });
      expect(left).toEqual([]);
    },
  };
}

/** Changes if any row is missing, repeated or altered. */
const checksum = (rdd) => rdd.map(([n, text]) => (text === `row ${n} `.padEnd(100, "x") ? n + 1 : Number.NaN)).sum();
const checksumOf = (count) => (count * (count + 1)) / 2;

const damages = {
  corrupt(path) {
    const bytes = readFileSync(path);
    writeFileSync(path, bytes.fill(0x55, bytes.length - 600, bytes.length - 500));
  },
  truncated: (path) => truncateSync(path, statSync(path).size >> 1),
  missing: (path) => rmSync(path),
};

describe("persist", () => {
  test("the twelve levels all behave differently", async () => {
    await using app = await start({ "local.executors": 2, "executor.memory": "2m", "memory.offHeap.size": "64m" });
    const observe = async (rdd, level, total) => {
      const before = app.computations();
      rdd.persist(level);
      expect([await rdd.count(), await rdd.count()]).toEqual([total, total]);
      const copies = app.copies();
      const seen = { copies, computed: app.computations() - before };
      rdd.unpersist();
      while (app.copies().length > 0) await new Promise(setImmediate);
      return seen;
    };
    const behaviours = {};
    for (const level of Object.values(StorageLevel)) {
      const small = await observe(app.rows(2000), level, 2000);
      // Each partition is larger than the budget, even compressed.
      const noise = app.rows(4).flatMap(() => Array.from({ length: 400_000 }, (_, i) => Math.sin(i)));
      const large = await observe(noise, level, 1_600_000);
      expect(small.computed).toBe(level.name === "NONE" ? 2 * PARTITIONS : PARTITIONS);
      expect(large.computed).toBe(large.copies.length === 0 ? 2 * PARTITIONS : PARTITIONS);
      const tiers = ({ copies }) => [...new Set(copies.map(({ tier }) => tier))].join() || "nowhere";
      const form = small.copies.some(({ bytes }) => bytes < 20_000) ? "compressed" : "raw";
      behaviours[level.name] = `${small.copies.length / PARTITIONS} ${form} ${tiers(small)}, else ${tiers(large)}`;
    }
    expect(behaviours).toEqual({
      NONE: "0 raw nowhere, else nowhere",
      DISK_ONLY: "1 raw disk, else disk",
      DISK_ONLY_2: "2 raw disk, else disk",
      MEMORY_ONLY: "1 raw memory, else nowhere",
      MEMORY_ONLY_2: "2 raw memory, else nowhere",
      MEMORY_ONLY_SER: "1 compressed memory, else nowhere",
      MEMORY_ONLY_SER_2: "2 compressed memory, else nowhere",
      MEMORY_AND_DISK: "1 raw memory, else disk",
      MEMORY_AND_DISK_2: "2 raw memory, else disk",
      MEMORY_AND_DISK_SER: "1 compressed memory, else disk",
      MEMORY_AND_DISK_SER_2: "2 compressed memory, else disk",
      OFF_HEAP: "1 raw offHeap, else offHeap",
    });
  });

  test.each([
    ["MEMORY_ONLY", true],
    ["MEMORY_AND_DISK", false],
  ])("%s blocks make way for a newer dataset", async (level, isRecomputed) => {
    await using app = await start({ "executor.memory": "8m" });
    const older = app.rows(30_000).persist(StorageLevel[level]);
    const newer = app.rows(35_000).cache();
    await older.count();
    await newer.count();
    expect(await checksum(newer)).toBe(checksumOf(35_000));
    expect(app.computations()).toBe(2 * PARTITIONS);
    expect(app.files().length > 0).toBe(!isRecomputed);
    expect(await checksum(older)).toBe(checksumOf(30_000));
    expect(app.computations() > 2 * PARTITIONS).toBe(isRecomputed);
  });

  test("changing a record does not change the cache", async () => {
    await using app = await start();
    const vectors = app.sc
      .range(0, 4000, 1, 2)
      .map(() => new Float64Array(16).fill(1))
      .cache();
    const spoil = vectors.map((vector) => vector.fill(vector[0] + 1)[0]);
    expect([await spoil.sum(), await spoil.sum(), await spoil.sum()]).toEqual([8000, 8000, 8000]);
  });

  test.each(Object.keys(damages))("a %s block is computed again", async (damage) => {
    await using app = await start();
    const rows = app.rows(80_000).persist(StorageLevel.DISK_ONLY);
    await rows.count();
    damages[damage](app.files()[1]);
    expect([await checksum(rows), await checksum(rows)]).toEqual([checksumOf(80_000), checksumOf(80_000)]);
    expect([app.computations(), app.files().length]).toEqual([PARTITIONS + 1, PARTITIONS]);
  });

  test("a task that reads many damaged blocks does not run out of attempts", async () => {
    await using app = await start({ "task.maxFailures": 1 });
    const rows = app.rows(80_000).persist(StorageLevel.DISK_ONLY);
    await rows.count();
    app.files().forEach(damages.corrupt);
    expect(await checksum(rows.coalesce(1))).toBe(checksumOf(80_000));
  });

  test.each([
    ["MEMORY_ONLY", true],
    ["MEMORY_ONLY_2", false],
    ["OFF_HEAP", false],
  ])("after an executor crashes, %s blocks are computed again: %p", async (level, isRecomputed) => {
    const executors = Promise.withResolvers();
    const services = Layer.provideMerge(sortShuffleLayer, storageLayer);
    const clusterManager = localClusterManagerLayer({ cores: 1, executors: 2, services }).pipe(
      Layer.provideMerge(inProcessTransportLayer),
      Layer.tap((built) => Effect.sync(() => executors.resolve(Context.get(built, LocalExecutors)))),
    );
    await using app = await start({}, { plugins: { clusterManager } });
    const replaced = new Promise((resolve) =>
      app.sc.addListener((event) => event._tag === "ExecutorAdded" && event.executor.id === "2" && resolve()),
    );
    const rows = app.rows(8000).persist(StorageLevel[level]);
    await rows.count();
    await Effect.runPromise((await executors.promise).crash(app.copies()[0].executorId));
    await replaced;
    expect(await checksum(rows)).toBe(checksumOf(8000));
    expect(app.computations() > PARTITIONS).toBe(isRecomputed);
  });

  test("losing one replica of every block causes no recomputation", async () => {
    await using app = await start({ "local.executors": 2 });
    const rows = app.rows(8000).persist(StorageLevel.DISK_ONLY_2);
    await rows.count();
    expect(app.files()).toHaveLength(2 * PARTITIONS);
    app.files().slice(0, PARTITIONS).forEach(damages.missing);
    expect([await checksum(rows), app.computations()]).toEqual([checksumOf(8000), PARTITIONS]);
  });
});

describe.each(["sort", "hash", "consolidated"])("the %s shuffle", (manager) => {
  const conf = { "shuffle.manager": manager, "executor.memory": "4m" };

  test("makes its own number of files", async () => {
    await using app = await start(conf, { master: "local[1]" });
    await app.rows(100_000).partitionBy(5).count();
    const counts = { sort: 2 * PARTITIONS, hash: PARTITIONS * 5, consolidated: 5 };
    expect(app.files()).toHaveLength(counts[manager]);
  });

  test("sorts, groups and joins ten times the memory of two executors", async () => {
    await using app = await start({ ...conf, "local.executors": 2 });
    const count = 750_000;
    const rows = app.rows(count);
    const sorted = rows.sortByKey(false, 3).zipWithIndex();
    expect(await checksum(sorted.filter(([[n], index]) => n === count - 1 - index).keys())).toBe(checksumOf(count));
    expect(await checksum(rows.groupBy(([n]) => n % 5000, 3).flatMap(([, group]) => group))).toBe(checksumOf(count));
    const joined = rows.join(
      rows.mapValues((text) => text.length),
      3,
    );
    expect(await checksum(joined.mapValues(([text, length]) => text.slice(0, length)))).toBe(checksumOf(count));
  });

  test.each(Object.keys(damages))("recovers from a %s file", async (damage) => {
    await using app = await start(conf);
    const shuffled = app.rows(100_000).partitionBy(3);
    await shuffled.count();
    damages[damage](app.files(/\.data$/)[0]);
    expect(await checksum(shuffled)).toBe(checksumOf(100_000));
    expect(app.computations()).toBeGreaterThan(PARTITIONS);
    if (manager !== "consolidated") expect(app.computations()).toBe(PARTITIONS + 1);
  });

  test("recovers when every file is gone", async () => {
    await using app = await start(conf);
    const shuffled = app.rows(100_000).repartition(12).partitionBy(3);
    await shuffled.count();
    app.files().forEach(damages.missing);
    expect(await checksum(shuffled)).toBe(checksumOf(100_000));
  });
});
