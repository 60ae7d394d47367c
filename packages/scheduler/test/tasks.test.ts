import { describe, expect, test } from "bun:test";
import { ClusterError } from "@hibana/core";
import { StorageLevel } from "@hibana/task";
import { Harness } from "./harness.ts";

describe("retries", () => {
  test("a task gets four attempts, and its last error is the job's", () => {
    const h = new Harness({ a1: 1 });
    h.submit(h.source(1));
    for (let attempt = 0; attempt < 4; attempt++) {
      expect(h.tasks).toMatchObject([{ attemptNumber: attempt }]);
      h.fail(h.tasks[0]);
    }
    expect(h.ended.get(0)).toMatchObject({ _tag: "TaskFailedError", attempts: 4, cause: { name: "RangeError" } });
    expect(h.ended.get(0).message).toBe("RangeError: too far\nPartition 0 of count at job.ts:1 failed 4 times.");
  });

  test("kills, denials and preemption cost no attempt, but a crash does", () => {
    const h = new Harness({ a1: 1 }, { "task.maxFailures": 1 });
    h.submit(h.source(1));
    h.end(h.tasks[0], { _tag: "Killed" });
    h.end(h.tasks[0], { _tag: "CommitDenied" });
    h.lose("a1");
    h.add("a2", 1);
    expect(h.ended.size).toBe(0);
    h.lose("a2", { causedByApplication: true, reason: "out of memory" });
    expect(h.ended.get(0).message).toStartWith("ExecutorLost: executor a2 was lost: out of memory");
  });
});

describe("pools", () => {
  function shares(conf, pools, cores) {
    const h = new Harness({}, conf);
    for (const pool of pools) h.submit(h.source(100), { pool });
    h.add("a1", cores);
    return pools.map((_, stage) => h.tasks.filter(({ stageId }) => stageId === stage).length);
  }

  test("FIFO gives everything to the first job, whatever its pool", () => {
    expect(shares({}, ["z", "a"], 6)).toEqual([6, 0]);
  });

  test("FAIR shares between pools, which are FIFO inside, and names break ties", () => {
    expect(shares({ "scheduler.mode": "FAIR" }, ["z", "a", "a", undefined], 7)).toEqual([2, 3, 0, 2]);
  });

  test("minimum shares come first, then weights", () => {
    const conf = { "scheduler.pools": { small: { minShare: 4 }, heavy: { weight: 3 }, plain: {} } };
    expect(shares(conf, ["small", "heavy", "plain"], 4)).toEqual([4, 0, 0]);
    expect(shares(conf, ["small", "heavy", "plain"], 12)).toEqual([4, 6, 2]);
  });

  test("nested pools divide their parent's share", () => {
    const team = { schedulingMode: "FAIR", pools: { x: { weight: 2, schedulingMode: "FAIR" }, y: {} } };
    expect(shares({ "scheduler.pools": { team, other: {} } }, ["x", "x", "y", "other"], 12)).toEqual([2, 2, 2, 6]);
  });
});

describe("locality", () => {
  const on = (host, executorId) => ({ preferredLocations: () => [{ host, executorId }] });

  test("the cache comes first, then a dataset's own wish, then its parent's", () => {
    const h = new Harness({ a1: 1, b1: 1, c1: 1 });
    const parent = h.source(3, on("c"));
    const rdd = h.map(parent, {
      level: StorageLevel.MEMORY_ONLY,
      preferredLocations: (index) => (index < 2 ? [{ host: "b" }] : []),
    });
    h.cache.set(rdd.id, [["a1"]]);
    h.submit(h.map(rdd));
    expect(h.placed).toEqual(["0.0/0@a1", "0.0/1@b1", "0.0/2@c1"]);
  });

  test("a reducer prefers executors with a fifth of its input", () => {
    const h = new Harness({ a1: 1, b1: 1, c1: 1 });
    const rdd = h.reduce(h.source(3), 1);
    h.submit(rdd);
    const bytes = { a1: 1000, b1: 6000, c1: 3000 };
    for (const task of h.tasks) h.succeed(task, 1000, { mapSizes: Float64Array.of(bytes[task.executorId]) });
    expect(h.scheduler.preferredLocations(rdd, 0).map(({ executorId }) => executorId)).toEqual(["b1", "c1"]);
  });

  test("it relaxes from process to node, rack and any, with one wait for each", () => {
    const h = new Harness({}, { "locality.wait": "1s", "locality.wait.node": "2s" });
    for (const [id, rack] of Object.entries({ c1: "far", b1: "near", a2: "near", a1: "near" })) h.add(id, 1, rack);
    h.submit(h.source(9, on("a", "a1")));
    h.wait(10_000);
    const starts = h.sent("TaskStarted").map(({ time, task }) => [time, task.executorId, task.locality]);
    expect(starts).toEqual([
      [0, "a1", "process"],
      [1000, "a2", "node"],
      [3000, "b1", "rack"],
      [4000, "c1", "any"],
    ]);
  });

  test("near launches do not restart the wait while a core is refused", () => {
    const h = new Harness({ a1: 1, b1: 1 });
    h.submit(h.source(100, on("a")));
    for (let round = 0; round < 5; round++) {
      expect(h.tasks).toHaveLength(1);
      h.wait(99);
      h.wave();
    }
    h.wait(5);
    expect(h.tasks).toHaveLength(2);
  });

  test("short tasks wait only about as long as they take", () => {
    const h = new Harness({ a1: 1, b1: 1 });
    h.submit(h.source(100, on("a")));
    h.wait(20);
    h.wave(20);
    h.wait(20);
    expect(h.tasks).toHaveLength(2);
  });

  test.each([{ a1: 2 }, { a1: 1, b1: 1 }])("a host with no executor is not waited for: %j", (executors) => {
    const h = new Harness(executors);
    h.submit(h.source(4, on("elsewhere")));
    expect(h.tasks).toHaveLength(2);
  });

  test("the cluster manager hears which hosts are wanted", () => {
    const h = new Harness({});
    h.submit(h.source(3, on("a")));
    h.add("a1", 1);
    expect(h.scheduler.demand()).toMatchObject({
      pendingTasks: 2,
      preferredHosts: new Map([["a", 2]]),
      runningTasks: new Map([["a1", 1]]),
    });
  });

  test("a preference that throws fails only its own job", () => {
    const h = new Harness({ a1: 1, b1: 1 });
    h.submit(h.source(1, { preferredLocations: () => JSON.parse("{") }));
    h.submit(h.source(1));
    h.drain();
    expect([...h.ended.values()]).toMatchObject([{ _tag: "JobAbortedError" }, "ok"]);
  });
});

describe("launching ahead", () => {
  test("starts only once tasks have proved short, and deepens", () => {
    const h = new Harness({ a1: 2 });
    h.submit(h.source(10_000));
    const waves = Array.from({ length: 5 }, () => h.wave(0.01).length);
    expect(waves[0]).toBe(2);
    expect(waves[1]).toBeWithin(3, 20);
    expect(waves[4]).toBe(2 + 256);
    expect(h.scheduler.tasks.executors.byId.get("a1").running.size).toBe(2);
  });

  test("lets the queue drain for another pool", () => {
    const h = new Harness({ a1: 2 }, { "scheduler.mode": "FAIR" });
    h.submit(h.source(10_000), { pool: "a" });
    for (let round = 0; round < 5; round++) h.wave(0.01);
    h.submit(h.source(5), { pool: "b" });
    h.wave(0.01);
    expect(h.tasks.filter(({ stageId }) => stageId === 1)).toHaveLength(1);
  });

  test("moves a stuck queue to an idle executor, at no cost in attempts", () => {
    const h = new Harness({ a1: 1 });
    h.submit(h.source(4));
    h.wave(0.01);
    h.add("b1", 1);
    h.wait(200);
    expect(h.sent("Recall")).toEqual([{ _tag: "Recall", executorId: "a1", taskIds: [2, 3] }]);
    for (const task of h.tasks.slice(1)) h.end(task, { _tag: "Killed" });
    expect(h.tasks.map(({ executorId, attemptNumber }) => [executorId, attemptNumber])).toEqual([
      ["a1", 0],
      ["b1", 0],
      ["b1", 0],
    ]);
  });
});

describe("speculation", () => {
  function withStraggler(executors) {
    const h = new Harness(executors, { speculation: true, "speculation.quantile": 0.75, "speculation.interval": 10 });
    h.submit(h.source(4));
    const [slow, ...quick] = h.tasks;
    h.wait(100);
    for (const task of quick) h.succeed(task, 100);
    return { h, slow };
  }

  test("copies a task that has run three times the median, on another host, and kills the loser", () => {
    const { h, slow } = withStraggler({ a1: 2, a2: 2, b1: 1 });
    h.wait(200);
    expect(h.placed).toEqual(["0.0/0@a1"]);
    h.wait(5000);
    expect(h.placed).toEqual(["0.0/0@a1", "0.0/0@b1"]);
    const copy = h.tasks[1];
    expect([copy, slow].map((task) => h.scheduler.tasks.mayCommit(task))).toEqual([true, false]);
    h.succeed(copy);
    expect(h.sent("Kill")).toMatchObject([{ taskIds: [slow.taskId] }]);
  });

  test.each([
    [{ a1: 2, a2: 2 }, ["0.0/0@a1", "0.0/0@a2"]],
    [{ a1: 4 }, ["0.0/0@a1"]],
  ])("on one host, needs another executor: %j", (executors, placed) => {
    const { h } = withStraggler(executors);
    h.wait(5000);
    expect(h.placed).toEqual(placed);
  });
});

describe("exclusion", () => {
  const conf = { "excludeOnFailure.enabled": true };

  test("an executor that fails in stages that succeed is left out until the timeout", () => {
    const h = new Harness({ a1: 1, b1: 1 }, { ...conf, "excludeOnFailure.timeout": "10s" });
    h.submit(h.source(4));
    while (h.tasks.length > 0) for (const task of h.tasks) task.executorId === "a1" ? h.fail(task) : h.succeed(task);
    expect(h.sent("ExecutorExcluded")).toMatchObject([
      { executorId: "a1", stageId: 0 },
      { executorId: "a1", until: 10_000 },
    ]);
    h.submit(h.source(2));
    h.wait(9000);
    expect(h.placed).toEqual(["1.0/0@b1"]);
    h.wait(1100);
    expect(h.placed).toEqual(["1.0/0@b1", "1.0/1@a1"]);
  });

  test("a task that is excluded everywhere fails with its own error", () => {
    const h = new Harness({ a1: 1, b1: 1 }, conf);
    h.submit(h.source(1));
    h.fail(h.tasks[0]);
    h.fail(h.tasks[0]);
    h.wait(100);
    expect(h.ended.get(0).message).toMatch(
      /^RangeError: too far\n.*failed 2 times. It is excluded from every executor/,
    );
  });

  test("under dynamic allocation it gets a fresh executor", () => {
    const h = new Harness({ a1: 1, b1: 1 }, { ...conf, "dynamicAllocation.enabled": true });
    h.submit(h.source(1));
    h.fail(h.tasks[0]);
    h.fail(h.tasks[0]);
    h.wait(2000);
    expect(h.sent("ReleaseExecutors")).toHaveLength(1);
    expect(h.scheduler.demand().targetExecutors).toBe(2);
    h.add("c1", 1);
    expect(h.placed).toEqual(["0.0/0@c1"]);
  });

  test("the only executor is not excluded", () => {
    const h = new Harness({ a1: 1 }, conf);
    h.submit(h.source(1));
    h.fail(h.tasks[0]);
    expect(h.placed).toEqual(["0.0/0@a1"]);
  });
});

describe("resources", () => {
  const dynamic = { "dynamicAllocation.enabled": true, "dynamicAllocation.minExecutors": 1 };

  test("requests double while there is a backlog, up to the need", () => {
    const h = new Harness({ a1: 2 }, dynamic);
    h.submit(h.source(24));
    h.wait(10_000);
    const targets = h.sent("ExecutorTargetChanged").map(({ time, target }) => [time, target]);
    expect(targets).toEqual([
      [1100, 2],
      [2100, 4],
      [3100, 8],
      [4100, 12],
    ]);
  });

  test("idle executors go, but not those with cached blocks or with output that a job may read", () => {
    const h = new Harness({ a1: 1, b1: 1, c1: 1 }, { ...dynamic, "dynamicAllocation.minExecutors": 0 });
    const released = () => h.sent("ReleaseExecutors").flatMap(({ executorIds }) => executorIds);
    h.submit(h.reduce(h.source(2), 1));
    h.wave();
    h.wait(61_000);
    expect(released()).toEqual(["c1"]);
    h.cache.set(0, [["a1"]]);
    h.drain();
    h.wait(61_000);
    expect(released()).toEqual(["c1", "b1"]);
  });

  test("a job with no executor says why, again and again, until any timeout", () => {
    const h = new Harness({}, { "scheduler.resourceTimeout": "30s" });
    h.step({ _tag: "Waiting", reason: "no worker has 8g free" });
    h.submit(h.source(1));
    h.wait(20_000);
    expect(h.sent("Warn").map(({ message }) => message)).toEqual(
      [5, 15].map((s) => `Tasks have waited ${s} s for an executor: no worker has 8g free`),
    );
    h.wait(11_000);
    expect(h.ended.get(0)).toMatchObject({
      _tag: "ClusterError",
      message: expect.stringContaining("no worker has 8g"),
    });
    expect(h.scheduler.wakeAt).toBe(Infinity);
  });

  test("a failed cluster fails running and later jobs", () => {
    const h = new Harness({});
    const error = new ClusterError({ message: "gone" });
    h.submit(h.source(1));
    h.step({ _tag: "Failed", error });
    h.submit(h.source(1));
    expect([...h.ended.values()]).toEqual([error, error]);
  });
});
