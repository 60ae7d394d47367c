import { describe, expect, test } from "bun:test";
import { oneToOne } from "@hibana/core";
import { StorageLevel } from "@hibana/task";
import { Harness } from "./harness.ts";

const level = StorageLevel.MEMORY_ONLY;

/** Counts every look at a dataset's dependencies. */
function watched(rdd, looks) {
  const { dependencies } = rdd;
  return Object.defineProperty(rdd, "dependencies", {
    get() {
      looks.count++;
      return dependencies;
    },
  });
}

describe("stages", () => {
  test("a diamond runs its shared shuffle once, and a later job skips it", () => {
    const h = new Harness({ a1: 8 });
    const top = h.reduce(h.source(2), 2);
    const bottom = h.node("join", 2, [h.shuffle(h.map(top), 2), h.shuffle(h.map(top), 2)]);
    h.submit(bottom);
    expect(h.sent("JobStarted")[0].stages.map(({ parentIds }) => parentIds)).toEqual([[], [0], [0], [1, 2]]);
    expect(h.drain()).toBe(8);
    h.submit(bottom);
    expect(h.sent("JobStarted")[1].stages.map(({ stageId, skipped }) => [stageId, skipped])).toEqual([
      [1, true],
      [2, true],
      [4, false],
    ]);
    expect(h.drain()).toBe(2);
    expect([...h.ended.values()]).toEqual(["ok", "ok"]);
  });

  test("jobs and shuffles with no partitions end", () => {
    const h = new Harness({ a1: 1 });
    h.submit(h.source(3), { partitions: [] });
    h.submit(h.reduce(h.source(0), 2));
    expect(h.drain()).toBe(2);
    expect([...h.ended.values()]).toEqual(["ok", "ok"]);
  });

  test("results go to their positions in the request", () => {
    const h = new Harness({ a1: 2 });
    h.submit(h.source(1e6), { partitions: [999_999, 5] });
    h.succeed(h.tasks.find(({ partition }) => partition === 5));
    expect(h.sent("DeliverResult").map(({ index }) => index)).toEqual([1]);
  });

  test("a fully cached dataset hides its shuffle, until a task fails to read that", () => {
    const h = new Harness({ a1: 4 });
    const cached = h.map(h.reduce(h.source(1), 2), { level });
    h.cache.set(cached.id, [["a1"], ["a1"]]);
    h.submit(cached);
    expect(h.sent("JobStarted")[0].stages).toMatchObject([{ rdds: [{ id: cached.id, cached: true }], parentIds: [] }]);
    for (const task of h.tasks)
      h.end(task, { _tag: "FetchFailed", message: "", origin: { shuffleId: 0, unreachable: false } });
    h.wait(50);
    expect(h.placed).toEqual(["1.0/0@a1"]);
    expect(h.drain()).toBe(3);
  });

  test("a shared stage outlives one job, and its failure fails all that need it", () => {
    const h = new Harness({ a1: 2 });
    const shuffled = h.reduce(h.source(2), 1);
    for (let job = 0; job < 3; job++) h.submit(h.map(shuffled));
    h.cancel(0);
    expect(h.sent("Kill")).toEqual([]);
    h.fail(h.tasks[0], false);
    expect([...h.ended.values()].map(({ _tag }) => _tag)).toEqual([
      "JobCancelledError",
      "TaskFailedError",
      "TaskFailedError",
    ]);
    expect(h.sent("Kill")).toMatchObject([{ taskIds: [1] }]);
  });

  test("results past the limit stop the job early", () => {
    const h = new Harness({ a1: 2 });
    h.submit(h.source(100), { maxResultBytes: 25, operation: "collect" });
    expect(h.drain()).toBe(4);
    expect(h.sent("DeliverResult")).toHaveLength(2);
    expect(h.ended.get(0).message).toMatch(
      /collect at job.ts:1 passed driver.maxResultSize \(25 bytes\): 3 of 100 .*toLocalIterator.*save/,
    );
  });

  test("a removed shuffle is forgotten", () => {
    const h = new Harness({ a1: 1 });
    h.submit(h.reduce(h.source(1), 1));
    h.drain();
    expect(h.scheduler.outputs.blocks(0, 0)).toMatchObject([{ executorId: "a1", mapIndex: 0, mapId: 0 }]);
    h.step({ _tag: "ShuffleRemoved", shuffleId: 0 });
    expect(h.scheduler.outputs.blocks(0, 0)).toBeNull();
  });
});

describe("long lineages", () => {
  test("a job of 10,000 stages runs, and can be cancelled", () => {
    const h = new Harness({ a1: 1, b1: 1 });
    let rdd = h.source(1);
    for (let stage = 1; stage < 10_000; stage++) rdd = h.reduce(rdd, 1);
    h.cancel(h.submit(rdd));
    expect(h.scheduler.dag.graph.stages.size).toBe(0);
    h.end(h.tasks[0], { _tag: "Killed" });
    const job = h.submit(rdd);
    expect(h.drain()).toBe(10_000);
    expect(h.ended.get(job)).toBe("ok");
  });

  test("a chain of 10,000 maps is not walked for each task", () => {
    const h = new Harness({ a1: 1, b1: 1 });
    const looks = { count: 0 };
    let rdd = h.source(1000, { preferredLocations: (partition) => [{ host: partition % 2 ? "a" : "b" }] });
    for (let depth = 0; depth < 10_000; depth++) rdd = watched(h.map(rdd), looks);
    h.submit(rdd);
    expect(h.placed).toEqual(["0.0/0@b1", "0.0/1@a1"]);
    expect(looks.count).toBeLessThan(100_000);
  });

  test("thirty nested self-zips are located in linear time", () => {
    const h = new Harness({ a1: 1, b1: 1 });
    const looks = { count: 0 };
    let rdd = h.source(1);
    for (let depth = 0; depth < 30; depth++) rdd = watched(h.node("zip", 1, [oneToOne(rdd), oneToOne(rdd)]), looks);
    expect(h.scheduler.preferredLocations(rdd, 0)).toEqual([]);
    expect(looks.count).toBeLessThan(200);
  });

  test.each(["shuffles", "indeterminate shuffles", "caches"])("a job's cost does not grow behind %s", (kind) => {
    const h = new Harness({ a1: 4, b1: 4 }, { "locality.wait": 0 });
    const looks = { count: 0 };
    const costs = [];
    let rdd = h.source(2);
    for (let round = 0; round < 500; round++) {
      rdd = watched(kind === "caches" ? h.map(rdd, { level }) : h.reduce(rdd, 2, kind !== "shuffles"), looks);
      looks.count = 0;
      h.submit(rdd);
      h.drain();
      h.cache.set(rdd.id, [["a1"], ["b1"]]);
      costs.push(looks.count);
    }
    expect(costs[499]).toBe(costs[5]);
  });

  test("no dataset is held once its jobs have ended", async () => {
    const h = new Harness({ a1: 4, b1: 4 });
    const run = () => {
      const rdd = h.map(h.reduce(h.map(h.reduce(h.source(2), 2, true), { level }), 2));
      h.submit(rdd);
      h.drain();
      return new WeakRef(rdd.dependencies[0].parent.dependencies[0]);
    };
    const references = Array.from({ length: 100 }, run);
    await Bun.sleep(0);
    Bun.gc(true);
    // The collector scans the stack conservatively, so a few may stay.
    expect(references.filter((reference) => reference.deref()).length).toBeLessThan(10);
  });
});

describe("fetch failures", () => {
  function afterMaps(conf, erratic) {
    const h = new Harness({ a1: 2, b1: 2 }, conf);
    h.submit(h.reduce(h.source(4), 4, erratic));
    return { h, maps: h.wave().sort((a, b) => a.partition - b.partition) };
  }
  const partitions = (h) => h.tasks.map(({ stageId, partition }) => `${stageId}/${partition}`).sort();

  test("are gathered, count once, and rerun only what is missing", () => {
    const { h, maps } = afterMaps({ "stage.maxConsecutiveAttempts": 2 });
    const [done, ...rest] = h.tasks;
    h.succeed(done);
    for (const [index, task] of rest.entries()) h.failFetch(task, maps[index % 2]);
    expect(h.tasks).toEqual([]);
    h.wait(50);
    expect(partitions(h)).toEqual(["0/0", "0/1"]);
    expect(h.drain()).toBe(5);
    expect(h.ended.get(0)).toBe("ok");
  });

  test("from a superseded attempt are ignored", () => {
    const { h, maps } = afterMaps();
    const [early, late] = h.tasks;
    h.failFetch(early, maps[0]);
    h.wait(50);
    h.succeed(h.tasks.at(-1));
    const { epoch } = h.scheduler.outputs;
    h.failFetch(late, maps[1], true);
    expect(h.scheduler.outputs.epoch).toBe(epoch);
    expect(h.sent("StageEnded").filter(({ status }) => status === "failed")).toHaveLength(1);
  });

  test("abort the stage at its fourth attempt", () => {
    const h = new Harness({ a1: 1 });
    h.submit(h.reduce(h.source(1), 1));
    for (let attempt = 0; attempt < 4; attempt++) {
      expect(h.ended.size).toBe(0);
      const [writer] = h.wave();
      h.failFetch(h.tasks[0], writer);
      h.wait(50);
    }
    expect(h.ended.get(0).message).toMatch(/count at job.ts:1 .* 4 attempts .*no such block/);
  });

  test("remove the files that outlived their executor", () => {
    const { h, maps } = afterMaps();
    h.lose("a1", { shuffleFilesSurvive: true });
    expect(h.scheduler.outputs.blocks(0, 0)).toHaveLength(4);
    h.failFetch(
      h.tasks[0],
      maps.find(({ executorId }) => executorId === "a1"),
      true,
    );
    expect(h.scheduler.outputs.shuffles.get(0).missing).toBe(2);
  });

  test("rerun all of an indeterminate stage, and discard its readers' results", () => {
    const { h, maps } = afterMaps({}, true);
    const [failing, ...stale] = h.tasks;
    h.failFetch(failing, maps[0]);
    h.wait(50);
    for (const task of stale) h.succeed(task);
    expect(h.sent("DeliverResult")).toEqual([]);
    expect(partitions(h)).toEqual(["0/0", "0/1", "0/2", "0/3"]);
    expect(h.drain()).toBe(8);
  });

  test.each(["delivered", "committed"])("fail a job that has %s part of an indeterminate stage's output", (effect) => {
    const { h, maps } = afterMaps({}, true);
    const [done, failing] = h.tasks;
    if (effect === "delivered") h.succeed(done);
    else expect(h.scheduler.tasks.mayCommit(done)).toBe(true);
    h.failFetch(failing, maps[0]);
    h.wait(50);
    expect(h.ended.get(0).message).toMatch(/could lose or double records.*checkpoint/);
  });
});
