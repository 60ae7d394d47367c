import { expect, test } from "bun:test";
import { existsSync, mkdirSync, symlinkSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { sortShuffleLayer } from "@hibana/shuffle";
import { storageLayer } from "@hibana/storage";
import { digestsOf, framesOf, StorageRig } from "@hibana/testkit";
import * as Layer from "effect/Layer";
import * as fc from "fast-check";
import { until } from "../support/scheduling.ts";

// The budget is 1 MB, of which blocks may take three quarters. A block of `FIFTH` takes a little under a fifth.
const KB = 1024;
const FIFTH = framesOf(10, 20_000);
const services = Layer.provideMerge(sortShuffleLayer, storageLayer);
const start = (options = {}) => StorageRig.start({ services, ...options });
const id = (rddId, partition = 0) => ({ rddId, partition });
const cache = (block, level, frames = FIFTH) => ({ do: "cache", ...block, level, frames });
const isLinux = process.platform === "linux";

/** The latest tier of each copy, by `dataset/partition@executor`. */
function tiers(rig) {
  const updates = rig.events.map((event) => [`${event.rddId}/${event.partition}@${event.executorId}`, event.tier]);
  return Object.fromEntries([...new Map(updates)].filter(([, tier]) => tier));
}

test.if(isLinux)("eviction takes the least recently used block, to disk only if its level allows", async () => {
  await using rig = await start();
  await rig.succeed([cache(id(0), "MEMORY_ONLY"), cache(id(1), "MEMORY_ONLY"), cache(id(2), "MEMORY_AND_DISK")]);
  await rig.read(id(0));
  await rig.succeed([cache(id(3), "MEMORY_ONLY")]);
  expect(tiers(rig)).toEqual({ "0/0@0": "memory", "2/0@0": "memory", "3/0@0": "memory" });
  expect(rig.files()).toEqual([]);
  await rig.succeed([cache(id(4), "MEMORY_ONLY")]);
  expect(tiers(rig)).toEqual({ "0/0@0": "memory", "2/0@0": "disk", "3/0@0": "memory", "4/0@0": "memory" });
  expect([await rig.read(id(1)), await rig.read(id(2))]).toEqual([null, digestsOf(FIFTH)]);
});

test.if(isLinux)("eviction passes over a block in use, until its reader closes or dies", async () => {
  for (const last of ["close", "die"]) {
    await using rig = await start();
    await rig.succeed([cache(id(0), "MEMORY_ONLY")]);
    const crowd = (from) => rig.succeed([0, 1, 2, 3].map((n) => cache(id(from + n), "MEMORY_ONLY")));
    await rig.run([{ do: "open", source: id(0) }, { do: "pause" }, { do: last }], { paused: () => crowd(10) });
    expect(Object.keys(tiers(rig))).toEqual(["0/0@0", "12/0@0", "13/0@0"]);
    await crowd(20);
    expect(await rig.read(id(0))).toBeNull();
  }
});

test.if(isLinux)("a dataset does not evict its own partitions", async () => {
  await using rig = await start();
  await rig.succeed([0, 1, 2, 3, 4].map((partition) => cache(id(0, partition), "MEMORY_ONLY")));
  expect(Object.keys(tiers(rig))).toEqual(["0/0@0", "0/1@0", "0/2@0"]);
});

test("a partition too large for memory gives its pages back, and reaches disk only if its level allows", async () => {
  await using rig = await start();
  let rddId = 0;
  const sizes = fc.tuple(fc.integer({ min: 1, max: 50 }), fc.constantFrom("MEMORY_ONLY", "MEMORY_AND_DISK"));
  const property = fc.asyncProperty(sizes, async ([count, level]) => {
    const frames = framesOf(count, 8 * Math.ceil(150_000 / count));
    let whileRunning: unknown;
    const paused = () => {
      whileRunning = rig.bytesInUse();
    };
    await rig.succeed([cache(id(++rddId), level, frames), { do: "pause" }], { paused });
    expect(whileRunning).toBe(0);
    expect(await rig.read(id(rddId))).toEqual(level === "MEMORY_ONLY" ? null : digestsOf(frames));
  });
  await fc.assert(property, { seed: 23, numRuns: 20 });
});

test.if(isLinux)(
  "execution evicts down to the protected half, and a block never takes memory from execution",
  async () => {
    await using rig = await start({ cores: 1 });
    await rig.succeed([0, 1, 2, 3, 4, 5, 6].map((n) => cache(id(n), "MEMORY_ONLY", framesOf(5, 20_000))));
    const grab = (kilobytes) => ({ do: "acquire", bytes: kilobytes * KB });
    const { granted } = await rig.succeed([grab(400), grab(200), cache(id(9), "MEMORY_ONLY", framesOf(1, 700_000))]);
    expect(granted).toEqual([true, false]);
    expect(Object.keys(tiers(rig))).toEqual([1, 2, 3, 4, 5, 6].map((n) => `${n}/0@0`));
    expect(rig.usage().executionBytes).toBe(0);
  },
);

test("a dead thread's execution memory comes back", async () => {
  await using rig = await start();
  const seen = [];
  const paused = () => seen.push(rig.usage().executionBytes);
  await rig.run([{ do: "acquire", bytes: 300 * KB }, { do: "pause" }, { do: "die" }], { paused });
  expect([...seen, rig.usage().executionBytes]).toEqual([300 * KB, 0]);
});

test("a replica is read when the first copy's executor is gone, even before the master knows", async () => {
  await using rig = await start({ executors: 3, conf: { "executor.memory": "32m" } });
  const frames = framesOf(50, 100_000);
  await rig.succeed([cache(id(0), "MEMORY_ONLY_2", frames)]);
  expect(rig.master.locations(0, 0)).toEqual(["0", "1"]);
  await rig.stopExecutor("0", false);
  expect(await rig.read(id(0), "2")).toEqual(digestsOf(frames));
  expect(rig.master.locations(0, 0)).toEqual(["1"]);
});

test("a replica goes to the next peer when one cannot be reached", async () => {
  await using rig = await start({ executors: 3 });
  await rig.stopExecutor("1", false);
  await rig.succeed([cache(id(0), "DISK_ONLY_2")]);
  expect(rig.master.locations(0, 0)).toEqual(["0", "2"]);
});

test("a replica that is lost with its executor is replaced, at once or when another executor comes", async () => {
  await using rig = await start({ executors: 3 });
  await rig.succeed([cache(id(0), "MEMORY_ONLY_2"), cache(id(1), "MEMORY_ONLY")]);
  const heldBy = (...executors) => until(() => String(rig.master.locations(0, 0)) === String(executors));
  await rig.stopExecutor("1");
  await heldBy("0", "2");
  expect(rig.master.locations(1, 0)).toEqual(["0"]);
  await rig.stopExecutor("0");
  await rig.addExecutor("3", "host-3");
  await heldBy("2", "3");
  await rig.stopExecutor("2");
  expect(await rig.read(id(0), "3")).toEqual(digestsOf(FIFTH));
});

test("a damaged replica is replaced", async () => {
  await using rig = await start({ executors: 2 });
  await rig.succeed([cache(id(0), "DISK_ONLY_2")]);
  truncateSync(rig.files()[0], 100);
  expect(await rig.read(id(0))).toEqual(digestsOf(FIFTH));
  await until(() => String(rig.master.locations(0, 0)) === "1,0");
  await rig.stopExecutor("1");
  expect(await rig.read(id(0))).toEqual(digestsOf(FIFTH));
});

test("a dataset that is unpersisted while a replica is being replaced leaves nothing behind", async () => {
  await using rig = await start({ executors: 3 });
  await rig.succeed([0, 1].map((partition) => cache(id(0, 2 * partition), "DISK_ONLY_2")));
  await rig.stopExecutor("1");
  await rig.use(rig.master.removeRdd(0));
  await rig.read(id(1), "2");
  expect([tiers(rig), rig.files().filter((path) => !path.includes("executor-1"))]).toEqual([{}, []]);
});

test("a block that fails part-way is dropped and reported as lost", async () => {
  await using rig = await start({ executors: 2 });
  const frames = framesOf(50, 100_000);
  const script = [{ do: "open", source: id(0) }, { do: "pull", rounds: 1 }, { do: "pause" }, { do: "pull" }];
  const faults = { 0: () => truncateSync(rig.files()[0], 100_016 * 30), 1: () => rig.stopExecutor("0", false) };
  for (const [on, paused] of Object.entries(faults)) {
    await rig.succeed([cache(id(0), "DISK_ONLY", frames)]);
    expect((await rig.run(script, { on, paused })).outcome.error.name).toBe("BlockLost");
    expect([rig.master.locations(0, 0), await rig.read(id(0), on)]).toEqual([[], null]);
  }
});

test("off-heap blocks outlive their executor, for its replacement and for that one's peers", async () => {
  await using rig = await start({ executors: 2 });
  await rig.succeed([0, 1, 2].map((partition) => cache(id(0, partition), "OFF_HEAP")));
  expect(rig.bytesInUse()).toBe(0);
  await rig.stopExecutor("0");
  await rig.addExecutor("2", "host-0");
  expect(await rig.read(id(0, 0), "2")).toEqual(digestsOf(FIFTH));
  expect(await rig.read(id(0, 1), "1")).toEqual(digestsOf(FIFTH));
  await rig.use(rig.master.removeRdd(0));
  expect(rig.files()).toEqual([]);
});

test("off-heap blocks that were unpersisted while their host had no executor are dropped by the next", async () => {
  await using rig = await start();
  await rig.succeed([cache(id(0), "OFF_HEAP"), cache(id(1), "OFF_HEAP")]);
  await rig.stopExecutor("0");
  await rig.use(rig.master.removeRdd(0));
  await rig.addExecutor("1", "host-0");
  expect([await rig.read(id(0), "1"), await rig.read(id(1), "1")]).toEqual([null, digestsOf(FIFTH)]);
  while (rig.files().length > 1) await new Promise(setImmediate);
  expect(rig.files()).toEqual([expect.stringContaining("rdd-1-0-")]);
});

test("off-heap storage stays within its limit", async () => {
  await using rig = await start({ conf: { "memory.offHeap.size": "500k" } });
  await rig.succeed([cache(id(1), "OFF_HEAP", framesOf(60, 20_000))]);
  await rig.succeed([0, 1, 2].map((partition) => cache(id(0, partition), "OFF_HEAP")));
  expect(Object.keys(tiers(rig))).toEqual(["0/0@0", "0/1@0"]);
  expect(rig.files()).toHaveLength(2);
});

test("a task that was running during an unpersist does not bring the dataset back", async () => {
  await using rig = await start();
  const script = [{ do: "open", source: id(0) }, { do: "pause" }, cache(id(0), "MEMORY_ONLY")];
  await rig.succeed(script, { paused: () => rig.use(rig.master.removeRdd(0)) });
  expect([await rig.read(id(0)), rig.bytesInUse()]).toEqual([null, 0]);
  await rig.succeed(script);
  expect(await rig.read(id(0))).toEqual(digestsOf(FIFTH));
});

test.if(existsSync("/dev/full"))("a full disk is an error that names the folder and the setting", async () => {
  await using rig = await start();
  const folder = join(rig.localDir("0"), "blocks");
  mkdirSync(folder);
  symlinkSync("/dev/full", join(folder, "task-0-0.tmp"));
  const { error } = (await rig.run([cache(id(0), "DISK_ONLY")])).outcome;
  expect(error.message).toContain(`No space is left on the disk that holds ${folder}`);
  expect(error.message).toContain('"local.dir"');
  expect(rig.master.locations(0, 0)).toEqual([]);
});
