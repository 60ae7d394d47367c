import { expect, test } from "bun:test";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ClusterManager, SchedulingPolicy } from "@hibana/core";
import { inProcessTransportLayer } from "@hibana/executor";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Queue from "effect/Queue";
import { createContext, TaskContext } from "hibana";
import { failure } from "../support/files.ts";
import { until, useApplications } from "../support/scheduling.ts";

const start = useApplications();

function waitFor(path) {
  while (!existsSync(path)) Bun.sleepSync(2);
}

/** Queues a job in each pool behind one that holds every core, and gives the jobs' positions in order of launch. */
async function launchOrder(pools, options) {
  const { sc, dir, heard } = await start(options);
  const [first, second] = [join(dir, "first"), join(dir, "second")];
  const cores = options.cores;
  const hold = (gate, tasks) => sc.range(0, tasks, 1, tasks).foreach(() => waitFor(gate));
  const jobs = [Promise.resolve(hold(first, cores))];
  await until(() => heard("TaskStarted").length === cores);
  for (const pool of pools) {
    jobs.push(
      sc.withPool(pool, async () => {
        await Bun.sleep(1);
        await hold(second, cores);
      }),
    );
    await until(() => heard("StageSubmitted").length === jobs.length);
  }
  writeFileSync(first, "");
  await until(() => heard("TaskStarted").length === 2 * cores);
  const order = heard("TaskStarted")
    .slice(cores)
    .map(({ task }) => task.stageId - 1);
  writeFileSync(second, "");
  await Promise.all(jobs);
  expect(heard("JobStarted").map(({ pool }) => pool)).toEqual([undefined, ...pools]);
  return order;
}

const waiting = { "scheduler.launchAhead": false };

test("FIFO serves the first job first", async () => {
  expect(await launchOrder(["b", "a"], { cores: 2, conf: waiting })).toEqual([0, 0]);
});

test("FAIR pools follow async context, and share by weight", async () => {
  const conf = { ...waiting, "scheduler.pools": { heavy: { weight: 3 } } };
  expect(await launchOrder(["light", "heavy"], { cores: 4, conf })).toEqual([1, 0, 1, 1]);
});

test("fairscheduler.xml gives minimum shares", async () => {
  const conf = (dir) => {
    const path = join(dir, "fairscheduler.xml");
    writeFileSync(path, '<allocations><pool name="urgent"><minShare>2</minShare></pool></allocations>');
    return { ...waiting, "spark.scheduler.mode": "FAIR", "spark.scheduler.allocation.file": path };
  };
  expect(await launchOrder(["batch", "urgent"], { cores: 3, conf })).toEqual([1, 1, 0]);
});

test("a bad pool or limit stops the context from starting", async () => {
  const messageFor = async (conf) => (await failure(createContext({ master: "local", conf }))).message;
  expect(await messageFor({ "scheduler.pools": { a: { wieght: 2 } } })).toContain('Did you mean "weight"?');
  const limits = { "dynamicAllocation.minExecutors": 3, "dynamicAllocation.maxExecutors": 2 };
  expect(await messageFor(limits)).toContain("is above");
});

test("the policy can be replaced", async () => {
  const schedulingPolicy = Layer.succeed(SchedulingPolicy, { compare: (a, b) => b.jobId - a.jobId });
  expect(await launchOrder(["a", "b"], { cores: 2, conf: waiting, plugins: { schedulingPolicy } })).toEqual([1, 1]);
});

test("a policy that throws fails the jobs", async () => {
  const schedulingPolicy = Layer.succeed(SchedulingPolicy, { compare: (a) => a.missing.field });
  const { sc } = await start({ cores: 1, plugins: { schedulingPolicy } });
  const slow = () => sc.range(0, 1000, 1, 1000).foreach(() => Bun.sleepSync(10));
  for (const error of await Promise.all([failure(slow()), failure(slow())])) {
    expect(error.message).toStartWith("The scheduler or its policy failed: TypeError");
  }
});

test("very short tasks each run once, and leave room for another pool", async () => {
  const { sc, heard } = await start({ executors: 2, cores: 1, conf: { "scheduler.mode": "FAIR" } });
  const big = Promise.resolve(sc.withPool("a", async () => await sc.range(0, 50_000, 1, 50_000).sum()));
  await until(() => heard("TaskEnded").length > 500);
  expect(await sc.withPool("b", async () => await sc.range(0, 4, 1, 4).count())).toBe(4);
  expect(await big).toBe((50_000 * 49_999) / 2);
  expect(heard("JobEnded").map(({ jobId }) => jobId)).toEqual([1, 0]);
  expect(heard("TaskEnded").filter(({ status }) => status === "succeeded")).toHaveLength(50_004);
});

test("short tasks are not stranded behind a slow one", async () => {
  const { sc, dir, heard } = await start({ executors: 2, cores: 1 });
  const gate = join(dir, "gate");
  const job = Promise.resolve(sc.range(0, 3000, 1, 3000).foreach((index) => index === 2000 && waitFor(gate)));
  await until(() => heard("TaskEnded").filter(({ status }) => status === "succeeded").length === 2999);
  writeFileSync(gate, "");
  await job;
});

test("tasks go to the executor that has their partition cached", async () => {
  const { sc, heard } = await start({ executors: 3, cores: 1, conf: { "locality.wait": "1h" } });
  const cached = sc
    .range(0, 3, 1, 3)
    .map(() => TaskContext.get().executorId)
    .cache();
  const holders = await cached.collect();
  expect(await sc.runJob(cached, () => TaskContext.get().executorId, [2, 0])).toEqual([holders[2], holders[0]]);
  expect(heard("TaskEnded").map(({ task }) => task.locality)).toEqual(["none", "none", "none", "process", "process"]);
});

test("listeners hear the graph of stages, and each task's metrics", async () => {
  const { sc, events, heard } = await start();
  const counts = sc
    .range(0, 100, 1, 2)
    .map((x) => [x % 5, 1])
    .reduceByKey((a, b) => a + b, 3);
  await counts.count();
  await counts.collect();
  const [first, second] = heard("JobStarted");
  expect(first).toMatchObject({ operation: "count", callSite: expect.stringContaining("scheduling/sharing.test.ts:") });
  expect(first.stages).toMatchObject([
    { stageId: 0, operation: "reduceByKey", numPartitions: 2, skipped: false, parentIds: [] },
    { stageId: 1, operation: "count", numPartitions: 3, parentIds: [0] },
  ]);
  expect(second.stages.map(({ stageId, skipped }) => [stageId, skipped])).toEqual([
    [0, true],
    [2, false],
  ]);
  const total = (stageId, metric) =>
    heard("TaskEnded").reduce((sum, { task, metrics }) => sum + (task.stageId === stageId ? metrics[metric] : 0), 0);
  expect([total(0, "shuffleWriteRecords"), total(1, "shuffleReadRecords")]).toEqual([10, 10]);
  expect(events.at(-1)).toMatchObject({ _tag: "JobEnded", jobId: 1, status: "succeeded" });
  expect(structuredClone(events)).toEqual(events);
});

test("dynamic allocation grows on a backlog, shrinks when idle, and grows again", async () => {
  const conf = {
    "dynamicAllocation.enabled": true,
    "dynamicAllocation.schedulerBacklogTimeout": "50ms",
    "dynamicAllocation.executorIdleTimeout": "200ms",
  };
  const { sc, dir, executorIds } = await start({ executors: 3, cores: 1, conf });
  await until(() => executorIds().length === 0);
  const gate = join(dir, "gate");
  const pairs = sc
    .range(0, 6, 1, 6)
    .map((x) => [x % 2, waitFor(gate) ?? x])
    .reduceByKey((a, b) => a + b);
  const job = Promise.resolve(pairs.collectAsMap());
  await until(() => executorIds().length === 3);
  writeFileSync(gate, "");
  const sums = new Map([
    [0, 6],
    [1, 9],
  ]);
  expect(await job).toEqual(sums);
  await until(() => executorIds().length === 0);
  expect(await pairs.collectAsMap()).toEqual(sums);
});

test("a job with no executor says why", async () => {
  const stingy = Effect.gen(function* () {
    const events = yield* Queue.unbounded();
    yield* events.offer({ _tag: "Waiting", reason: "no worker has 64g of memory" });
    return { events, defaultParallelism: Effect.succeed(1), setDemand: () => Effect.void };
  });
  const { sc, heard } = await start({
    conf: { "scheduler.resourceWarningDelay": 0, "scheduler.resourceTimeout": "300ms" },
    plugins: { clusterManager: Layer.merge(Layer.effect(ClusterManager, stingy), inProcessTransportLayer) },
  });
  const error = await failure(sc.range(0, 1).count());
  expect(error).toMatchObject({
    _tag: "ClusterError",
    message: expect.stringContaining("no worker has 64g of memory"),
  });
  expect(heard("ResourcesAwaited")[0].reason).toBe("no worker has 64g of memory");
});
