import { expect, test } from "bun:test";
import { existsSync, mkdirSync, readdirSync, rmSync, statSync, symlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { FetchShuffle, TransportError } from "@hibana/core";
import { consolidatedShuffleLayer, hashShuffleLayer, readShuffleFiles, sortShuffleLayer } from "@hibana/shuffle";
import { storageLayer } from "@hibana/storage";
import { digestsOf, framesOf, StorageRig } from "@hibana/testkit";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";

const layers = { sort: sortShuffleLayer, hash: hashShuffleLayer, consolidated: consolidatedShuffleLayer };
const managers = Object.keys(layers);
const start = (manager, options = {}) =>
  StorageRig.start({ services: Layer.provideMerge(layers[manager], storageLayer), ...options });
/** Deals the frames to the reducers in turn. */
const map = (shuffleId, numReducers, frames) => ({
  do: "map",
  shuffleId,
  numReducers,
  frames: frames.map((frame, index) => ({ ...frame, reducer: index % numReducers })),
});
const source = (shuffleId, reducer = 0) => ({ shuffleId, reducer });
const readAll = [{ do: "open", source: source(0) }, { do: "pull" }];
/** Passes fetches of shuffle blocks through `around`. */
const aroundFetches = (around) => (transport) => ({
  ...transport,
  call: (address, endpoint, request) => {
    const call = transport.call(address, endpoint, request);
    return endpoint === FetchShuffle ? Effect.suspend(() => around(call, request)) : call;
  },
});

test.each([
  ["sort", 6 * 2],
  ["hash", 6 * 5],
  ["consolidated", 2 * 5],
])("%s: 6 maps on 2 cores for 5 reducers make %d files", async (manager, count) => {
  await using rig = await start(manager);
  for (const first of [0, 2, 4]) {
    // The second task runs while the first holds its core.
    const run = (partition, paused) =>
      rig.succeed([map(0, 5, framesOf(40, 20_000)), { do: "pause" }], { partition, paused });
    await run(first, () => run(first + 1));
  }
  expect(rig.files()).toHaveLength(count);
});

test("a tiny sort output takes no file and no page", async () => {
  await using rig = await start("sort");
  await rig.succeed([map(0, 4, framesOf(4, 64))]);
  expect(rig.files()).toEqual([]);
  expect(rig.usage().shuffleBytes).toBeWithin(4 * 64, 2048);
  await rig.removeShuffle(0);
  expect(rig.usage()).toEqual({ cacheBytes: 0, shuffleBytes: 0, executionBytes: 0, idleBytes: 0 });
});

test("tiny sort outputs go to disk when there is no room for them", async () => {
  await using rig = await start("sort", { conf: { "memory.storageFraction": 0 } });
  await rig.succeed([map(0, 1, framesOf(4, 64))]);
  expect(rig.files().map((path) => basename(path))).toEqual(["map-0.data", "map-0.index"]);
  expect(await rig.read(source(0))).toEqual(digestsOf(framesOf(4, 64)));
});

test("sort output stays in memory, and the next shuffle reuses its pages", async () => {
  await using rig = await start("sort", { conf: { "executor.memory": "64m" } });
  const touched = [];
  for (const shuffleId of [0, 1, 2]) {
    await rig.succeed([map(shuffleId, 4, framesOf(100, 100_000))]);
    expect(rig.files()).toEqual([]);
    await rig.removeShuffle(shuffleId);
    touched.push(rig.usage().idleBytes);
  }
  expect(touched[0]).toBeWithin(10e6, 11e6);
  expect(touched).toEqual([touched[0], touched[0], touched[0]]);
});

test.if(process.platform === "linux")(
  "sort output moves to disk for execution, for the cache and for a newer shuffle",
  async () => {
    const frames = framesOf(20, 20_000);
    const pressures = [
      { do: "acquire", bytes: 900_000 },
      { do: "cache", rddId: 0, partition: 0, level: "MEMORY_ONLY", frames },
      map(1, 1, frames),
    ];
    for (const pressure of pressures) {
      await using rig = await start("sort", { cores: 1 });
      await rig.succeed([map(0, 1, frames)]);
      expect(rig.files()).toEqual([]);
      expect((await rig.succeed([pressure])).granted).not.toContain(false);
      expect(rig.files().map((path) => basename(path))).toEqual(["map-0.data", "map-0.index"]);
      expect(await rig.read(source(0))).toEqual(digestsOf(frames));
    }
  },
);

test.each(managers)("%s: thousands of reducers with tiny frames leave no file open", async (manager) => {
  await using rig = await start(manager, { conf: { "executor.memory": "4m" } });
  const frames = framesOf(20_000, 200);
  const openFiles = () => readdirSync("/dev/fd").length;
  await rig.succeed([]);
  const counts = [];
  const paused = () => counts.push(openFiles());
  await rig.succeed([{ do: "pause" }, map(0, 2000, frames), { do: "pause" }], { paused });
  expect(counts[1]).toBeLessThan(counts[0] + 20);
  expect(await rig.read(source(0, 1999))).toEqual(digestsOf(frames.filter((_, index) => index % 2000 === 1999)));
});

test.each(managers)("%s: files of a task that outlives its shuffle are removed", async (manager) => {
  await using rig = await start(manager);
  const frames = framesOf(100, 20_000);
  const script = [{ ...map(0, 2, frames), end: "none" }, { do: "pause" }];
  await rig.succeed(script, { paused: () => rig.removeShuffle(0) });
  expect(readdirSync(rig.localDir("0"))).toEqual([]);
});

test.each(["hash", "consolidated"])("%s: indexes keep to the budget, and the rest go to disk", async (manager) => {
  await using rig = await start(manager, { cores: 1, conf: { "executor.memory": "1m" } });
  const maps = Array.from({ length: 12 }, (_, partition) => framesOf(1, 64, partition));
  const indexFiles = () => rig.files().filter((path) => path.endsWith(".index")).length;
  // Each index takes about 60 kB.
  for (const [partition, frames] of maps.entries()) await rig.succeed([map(0, 5000, frames)], { partition });
  expect(rig.usage().shuffleBytes).toBeWithin(300_000, 2 ** 19 + 1);
  const unkept = indexFiles();
  expect(unkept).toBeWithin(1, maps.length);
  await rig.succeed([map(1, 20_000, maps[0])]);
  expect(indexFiles()).toBeGreaterThan(unkept);
  expect(await rig.read(source(0))).toEqual(digestsOf(maps.flat()));
});

test.each(managers)("%s: a failed attempt's bytes leave the disk", async (manager) => {
  await using rig = await start(manager, { cores: 1 });
  const sizes = () => rig.files().map((path) => [path, statSync(path).size]);
  const fail = () => rig.run([{ ...map(0, 2, framesOf(100, 20_000)), end: "none" }, { do: "throw" }], { partition: 1 });
  await fail();
  expect(sizes()).toEqual([]);
  const frames = framesOf(100, 20_000, 1);
  await rig.succeed([map(0, 2, frames)], { partition: 0 });
  const before = sizes();
  await fail();
  expect(sizes()).toEqual(before);
  expect(await rig.read(source(0))).toEqual(digestsOf(frames.filter((_, index) => index % 2 === 0)));
});

test("a consolidated file that was deleted never gives one map's frames as another's", async () => {
  await using rig = await start("consolidated", { cores: 1 });
  await rig.succeed([map(0, 1, framesOf(2, 800, 1))], { partition: 0 });
  rmSync(rig.files()[0]);
  await rig.succeed([map(0, 1, framesOf(2, 800, 2))], { partition: 1 });
  expect((await rig.run(readAll)).outcome.origin.map.mapIndex).toBe(0);
});

test.each(managers)("%s: with a shuffle service, a dead executor's folder is enough", async (manager) => {
  await using rig = await start(manager, { executors: 2, conf: { "shuffle.service.enabled": true } });
  const maps = [framesOf(2, 8, 1), framesOf(60, 100_000, 2)];
  for (const [partition, frames] of maps.entries()) await rig.succeed([map(0, 1, frames)], { partition });
  await rig.stopExecutor("0");
  const serve = (request) => Effect.sync(() => readShuffleFiles(rig.localDir("0"), request));
  await rig.use(rig.transport.serve("0", FetchShuffle, serve));
  expect(await rig.read(source(0), "1")).toEqual(digestsOf(maps.flat()));
});

test("a request names blocks by number, never by path", () => {
  const request = { shuffleId: 0, reducer: 0, mapIds: ["../other"], offset: 0, maxBytes: 8 };
  expect(() => readShuffleFiles("unused", request)).toThrow("whole numbers");
});

test("a fetch is retried, and then blames the executor", async () => {
  let [calls, failures] = [0, 2];
  const down = new TransportError({ message: "no answer", unreachable: true });
  const intercept = aroundFetches((call) => (calls++ < failures ? down : call));
  const conf = { "shuffle.io.retryWait": "1ms", "shuffle.io.maxRetries": 2 };
  await using rig = await start("sort", { executors: 2, intercept, conf });
  await rig.succeed([map(0, 1, framesOf(2, 800))]);
  expect(await rig.read(source(0), "1")).toEqual(digestsOf(framesOf(2, 800)));
  [calls, failures] = [0, Infinity];
  const { origin } = (await rig.run(readAll, { on: "1" })).outcome;
  expect(origin).toEqual({ shuffleId: 0, map: { mapIndex: 0, mapId: 0, executorId: "0" }, unreachable: true });
  expect(calls).toBe(3);
});

test.each([
  ["arrive damaged", (chunk) => ({ ...chunk, bytes: chunk.bytes.with(100, chunk.bytes[100] ^ 1) })],
  ["do not arrive", () => ({ bytes: new Uint8Array(0), total: 0 })],
])("bytes that %s fail the fetch", async (_, spoil) => {
  const intercept = aroundFetches((call) => Effect.map(call, (chunks) => chunks.map(spoil)));
  await using rig = await start("sort", { executors: 2, intercept });
  await rig.succeed([map(0, 1, framesOf(2, 800))]);
  expect((await rig.run(readAll, { on: "1" })).outcome._tag).toBe("FetchFailed");
});

test("a reader fetches ahead, but only so far, and asks for small blocks together", async () => {
  const requests = [];
  const intercept = aroundFetches((call, request) => requests.push(request) && call);
  await using rig = await start("sort", { executors: 2, intercept, conf: { "reducer.maxSizeInFlight": "400k" } });
  for (let partition = 0; partition < 20; partition++) {
    await rig.succeed([map(0, 1, framesOf(partition < 10 ? 1 : 50, 10_000))], { partition });
  }
  let asked = 0;
  const paused = () => {
    asked = requests.reduce((sum, request) => sum + request.maxBytes, 0);
  };
  // The twelve frames lie in the first two chunks.
  await rig.succeed([readAll[0], { do: "pull", rounds: 12 }, { do: "pause" }], { on: "1", paused });
  expect(requests[0].mapIds).toHaveLength(10);
  expect(asked).toBeWithin(300 * 1024, 600 * 1024 + 1);
});

test.if(existsSync("/dev/full")).each([
  ["sort", "map-0.data"],
  ["hash", "map-0-0.data"],
  ["consolidated", "core-0-0.data"],
])("%s: a full disk is an error that names the folder and the setting", async (manager, name) => {
  await using rig = await start(manager, { cores: 1 });
  const folder = join(rig.localDir("0"), "shuffle-0");
  mkdirSync(folder);
  symlinkSync("/dev/full", join(folder, name));
  const { error } = (await rig.run([map(0, 2, framesOf(100, 20_000))])).outcome;
  expect(error.message).toContain(`No space is left on the disk that holds ${folder}`);
  expect(error.message).toContain('"local.dir"');
  expect([rig.files(), rig.bytesInUse()]).toEqual([[], 0]);
});

test.if(existsSync("/dev/full"))("output that cannot be moved to a full disk stays in memory", async () => {
  await using rig = await start("sort", { cores: 1 });
  const frames = framesOf(20, 20_000);
  await rig.succeed([map(0, 1, frames)]);
  mkdirSync(join(rig.localDir("0"), "shuffle-0"));
  symlinkSync("/dev/full", join(rig.localDir("0"), "shuffle-0", "map-0.data"));
  const { error } = (await rig.run([{ do: "acquire", bytes: 900_000 }])).outcome;
  expect(error.message).toContain("No space is left");
  expect(await rig.read(source(0))).toEqual(digestsOf(frames));
});
