import { describe, expect, test } from "bun:test";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import { TaskContext } from "hibana";
import { failure, tree } from "../support/files.ts";
import { until, useApplications } from "../support/scheduling.ts";

const start = useApplications();

function waitFor(path) {
  while (!existsSync(path)) Bun.sleepSync(2);
}

const sorted = (numbers) => numbers.toSorted((a, b) => a - b);
const upTo = (count) => Array.from({ length: count }, (_, index) => index);

describe("cancelling", () => {
  /** The share of one core that this process uses. */
  async function cpuUse() {
    const [before, since] = [process.cpuUsage(), performance.now()];
    await Bun.sleep(300);
    const { user, system } = process.cpuUsage(before);
    return (user + system) / 1000 / (performance.now() - since);
  }

  const ways = {
    "by job group"(sc, action) {
      const ended = failure(sc.withJobGroup("spin", async () => await action));
      return async () => {
        sc.cancelJobGroup("spin");
        expect((await ended)._tag).toBe("JobCancelledError");
      };
    },
    "by interrupting its Effect"(_sc, action) {
      const fiber = Effect.runFork(action);
      return () => Effect.runPromise(Fiber.interrupt(fiber));
    },
  };

  test.each(Object.keys(ways))("%s stops an endless task's CPU use, and the context goes on", async (way) => {
    const { sc, dir, heard } = await start({ cores: 1 });
    const started = join(dir, "started");
    const spin = sc.parallelize([1], 1).foreach(() => {
      writeFileSync(started, "");
      while (true);
    });
    const cancel = ways[way](sc, spin);
    await until(() => existsSync(started));
    const spinning = await cpuUse();
    await cancel();
    await until(() => heard("TaskEnded").length === 1);
    expect(heard("TaskEnded")[0].status).toBe("killed");
    expect(heard("JobEnded")[0].status).toBe("cancelled");
    // The collector may still be busy for a moment. A thread that went on spinning would never let this pass.
    let resting = Infinity;
    for (let tries = 0; tries < 10 && resting > spinning / 10; tries++) resting = await cpuUse();
    expect(resting).toBeLessThan(spinning / 10);
    expect(await sc.range(0, 10).sum()).toBe(45);
  });

  test("by Ctrl-C does the same", async () => {
    const started = join((await start()).dir, "started");
    const child = Bun.spawn([process.execPath, join(import.meta.dir, "../fixtures/interrupted-job.ts"), started]);
    await until(() => existsSync(started) || child.exitCode !== null);
    child.kill("SIGINT");
    expect([await child.stdout.text(), await child.exited]).toEqual(["JobCancelledError\n45\n", 0]);
  });

  test("one job spares the stage that it shares with another", async () => {
    const { sc, dir, heard } = await start();
    const gate = join(dir, "gate");
    const shared = sc
      .range(0, 2, 1, 2)
      .map((x) => [x, waitFor(gate)])
      .groupByKey();
    const doomed = failure(sc.withJobGroup("doomed", async () => await shared.count()));
    const spared = Promise.resolve(shared.count());
    await until(() => heard("JobStarted").length === 2);
    sc.cancelJobGroup("doomed");
    await doomed;
    writeFileSync(gate, "");
    expect(await spared).toBe(2);
    expect(heard("TaskEnded").filter(({ task }) => task.stageId === 0)).toMatchObject([
      { status: "succeeded" },
      { status: "succeeded" },
    ]);
  });
});

describe("failing tasks", () => {
  test.each([
    ["throws", () => JSON.parse("{")],
    ["exits its thread", () => process.exit(3)],
  ])("a task that %s costs one attempt each time", async (_, misbehave) => {
    const { sc, heard } = await start();
    const failing = (times) =>
      sc.range(0, 3, 1, 3).map((x) => (x === 1 && TaskContext.get().attemptNumber < times ? misbehave() : x));
    expect(await failing(3).collect()).toEqual([0, 1, 2]);
    expect(heard("TaskEnded").filter(({ status }) => status === "failed")).toHaveLength(3);
    expect(await failure(failing(4).collect())).toMatchObject({ _tag: "TaskFailedError", partition: 1, attempts: 4 });
  });

  test.each([5, 15])("zipWithIndex fails if a partition of 10 has %d records the second time", async (size) => {
    const { sc, dir } = await start();
    const counted = join(dir, "counted");
    const changing = sc.range(0, 2, 1, 2).flatMap(() => upTo(existsSync(counted) ? size : 10));
    const indexed = changing.zipWithIndex();
    expect(await indexed.count()).toBe(20);
    writeFileSync(counted, "");
    expect((await failure(indexed.collect())).message).toContain("changed in size");
  });

  test("too large a result stops the job early, and suggests what to do", async () => {
    const { sc, heard } = await start({ conf: { "driver.maxResultSize": "1m", "scheduler.launchAhead": false } });
    const big = sc.range(0, 200, 1, 200).map(() => crypto.getRandomValues(new Uint8Array(60_000)));
    expect((await failure(big.collect())).message).toMatch(/driver.maxResultSize \(1 MiB\).*toLocalIterator.*save/);
    expect(heard("TaskStarted").length).toBeLessThan(25);
    expect(await Array.fromAsync(big.toLocalIterator())).toHaveLength(200);
  });

  test("an executor on which every task fails is excluded", async () => {
    const { sc, heard } = await start({ executors: 2, cores: 1, conf: { "excludeOnFailure.enabled": true } });
    const picky = sc.range(0, 20, 1, 20).map((x) => {
      if (TaskContext.get().executorId === "0") throw new Error("bad disk");
      Bun.sleepSync(10);
      return x;
    });
    expect(await picky.collect()).toEqual(upTo(20));
    expect(heard("TaskEnded").filter(({ status }) => status === "failed").length).toBeWithin(1, 3);
  });
});

describe("speculation", () => {
  const conf = { speculation: true, "speculation.quantile": 0.5, "scheduler.launchAhead": false };
  const options = { executors: 2, cores: 1, conf };
  const withStraggler = (sc) =>
    sc.range(0, 8, 1, 4).map((x) => {
      while (x === 7 && TaskContext.get().attemptNumber === 0);
      return x;
    });

  test("gets past a straggler, and counts it once", async () => {
    const { sc, heard } = await start(options);
    const total = sc.accumulator(0);
    const counted = withStraggler(sc).map((x) => {
      total.add(x);
      return [x % 2, x];
    });
    expect(await counted.groupByKey(1).count()).toBe(2);
    expect(total.value).toBe(28);
    const attempts = () => heard("TaskEnded").filter(({ task }) => task.stageId === 0 && task.partition === 3);
    await until(() => attempts().length === 2);
    expect(attempts().map(({ task, status }) => [task.speculative, status])).toEqual([
      [true, "succeeded"],
      [false, "killed"],
    ]);
  });

  test("saves each partition once", async () => {
    const { sc, dir } = await start(options);
    await withStraggler(sc).saveAsTextFile(join(dir, "out"));
    await sc.stop();
    const parts = { "part-00000": "0\n1\n", "part-00001": "2\n3\n", "part-00002": "4\n5\n", "part-00003": "6\n7\n" };
    expect(tree(join(dir, "out"))).toEqual({ ...parts, _SUCCESS: "" });
  });
});

describe("losing an executor", () => {
  // With no wait for locality, both executors take part in every stage.
  const options = { executors: 2, cores: 1, conf: { "locality.wait": 0 } };

  /** Deals out records by their position in a partition whose order is not fixed, as it here really is not. */
  const scattered = (sc) =>
    sc
      .range(0, 200, 1, 4)
      .distinct(4)
      .mapPartitions((records) => [...records].sort(() => Math.random() - 0.5))
      .zipWithUniqueId()
      .map(([x, id]) => [Math.floor(id / 4), x])
      .partitionBy(4)
      .values();

  test("reruns only the map partitions that it held, and counts each once", async () => {
    const { sc, heard, crash } = await start(options);
    const seen = sc.accumulator(0);
    const sums = sc
      .range(0, 60, 1, 6)
      .map((x) => [x % 3, seen.add(1) ? 0 : x])
      .reduceByKey((a, b) => a + b, 2);
    const before = await sums.collectAsMap();
    const held = heard("TaskEnded").filter(({ task }) => task.stageId === 0 && task.executorId === "0");
    await crash("0");
    await until(() => heard("ExecutorRemoved").length === 1);
    expect(await sums.collectAsMap()).toEqual(before);
    const rerun = heard("TaskEnded").filter(({ task }) => task.stageId === 0 && task.stageAttempt === 1);
    expect(sorted(rerun.map(({ task }) => task.partition))).toEqual(sorted(held.map(({ task }) => task.partition)));
    expect(seen.value).toBe(60);
  });

  test("in the middle of a job is survived", async () => {
    const { sc, dir, heard, crash } = await start(options);
    const gate = join(dir, "gate");
    const job = Promise.resolve(
      sc
        .range(0, 100, 1, 4)
        .repartition(8)
        .map((x) => waitFor(gate) ?? x)
        .collect(),
    );
    await until(() => heard("StageSubmitted").length === 2);
    await crash("0");
    writeFileSync(gate, "");
    expect(sorted(await job)).toEqual(upTo(100));
    expect(heard("TaskEnded").map(({ status }) => status)).toContain("fetchFailed");
  });

  test("reruns all of an indeterminate stage, and drops what was cached from it", async () => {
    const { sc, heard, crash } = await start(options);
    const cached = scattered(sc).cache();
    expect(await cached.count()).toBe(200);
    await crash("0");
    await until(() => heard("ExecutorRemoved").length === 1);
    expect(sorted(await cached.collect())).toEqual(upTo(200));
    expect(heard("StageSubmitted").findLast(({ stage }) => stage.stageId === 1)).toMatchObject({
      stageAttempt: 1,
      numTasks: 4,
    });
    expect(sorted(await cached.collect())).toEqual(upTo(200));
  });

  test("starts a job again that had gathered part of an indeterminate result", async () => {
    const { sc, dir, heard, crash } = await start(options);
    const gate = join(dir, "gate");
    const seen = sc.accumulator(0);
    const gated = scattered(sc).map((x) => {
      seen.add(1);
      return TaskContext.get().partitionId > 0 ? (waitFor(gate) ?? x) : x;
    });
    const job = gated.collect().then(sorted);
    await until(() => heard("TaskEnded").some(({ task }) => task.stageId === 2));
    await crash("0");
    writeFileSync(gate, "");
    expect([await job, seen.value]).toEqual([upTo(200), 200]);
    expect(heard("JobEnded").map(({ status }) => status)).toEqual(["failed", "succeeded"]);
  });

  const shuffled = (sc) => sc.range(0, 2000, 1, 4).mapPartitions((part) => [...part].sort(() => Math.random() - 0.5));
  const swap = ([a, b]) => [b, a];
  const salted = (sc) => sc.range(0, 2000, 1, 4).map((x) => [Math.floor(Math.random() * 8), x]);
  test.each([
    ["placed", (sc) => salted(sc).partitionBy(4).values()],
    [
      "combined",
      (sc) =>
        salted(sc)
          .reduceByKey((a, b) => a + b, 4)
          .values(),
    ],
    ["sorted", (sc) => salted(sc).sortByKey(true, 4).values()],
    ["dealt out", (sc) => shuffled(sc).repartition(4)],
    ["numbered and placed", (sc) => shuffled(sc).zipWithUniqueId().map(swap).partitionBy(4).values()],
    ["numbered and combined", (sc) => shuffled(sc).zipWithUniqueId().map(swap).reduceByKey(Math.max, 4).values()],
  ])("neither loses nor doubles records whose keys or order are random, and which are %s", async (_, shuffle) => {
    const { sc, dir, heard, crash } = await start(options);
    const gate = join(dir, "gate");
    const gated = shuffle(sc).map((x) => (TaskContext.get().partitionId > 0 ? (waitFor(gate) ?? x) : x));
    const job = gated.sum().then(Number);
    const isLast = ({ task }) => task.stageId === heard("StageSubmitted").at(-1).stage.stageId;
    const hasMapped = () => heard("StageSubmitted").at(-2)?.stage.shuffleId !== undefined;
    await until(() => hasMapped() && heard("TaskEnded").some(isLast));
    await crash("0");
    writeFileSync(gate, "");
    expect(await job).toBe(1_999_000);
  });

  test("drops what was cached from random keys when they are drawn again", async () => {
    const { sc, heard, crash } = await start(options);
    const cached = salted(sc).partitionBy(4).values().cache();
    await cached.count();
    await crash("0");
    await until(() => heard("ExecutorRemoved").length === 1);
    for (const _ of [0, 1]) expect(sorted(await cached.collect())).toEqual(upTo(2000));
  });

  test("a cached partition that an action has used never changes in silence", async () => {
    const { sc, heard, crash } = await start(options);
    const draws = salted(sc).keys().cache();
    const same = sc
      .range(0, 2000, 1, 4)
      .map((x) => x + 0 * Math.random())
      .cache();
    await draws.union(same).count();
    await crash("0");
    await until(() => heard("ExecutorRemoved").length === 1);
    expect(await same.collect()).toEqual(upTo(2000));
    expect((await failure(draws.collect())).message).toMatch(/cached keys at .*came out differently.*checkpoint/);
    const again = await draws.collect();
    expect(await draws.collect()).toEqual(again);
    expect(await draws.unpersist().cache().collect()).not.toEqual(again);
  });

  test("a job that loses a random cached partition starts over, and all its readers agree", async () => {
    const { sc, dir, heard, crash } = await start(options);
    const gate = join(dir, "gate");
    const draws = salted(sc).keys().cache();
    const opposites = draws.map((x) => -x).repartition(1);
    const both = opposites.union(draws).map((x) => (TaskContext.get().partitionId > 0 ? (waitFor(gate) ?? x) : x));
    const job = both.sum().then(Number);
    await until(() => heard("StageSubmitted").length === 2);
    await crash("0");
    writeFileSync(gate, "");
    expect(await job).toBe(0);
  });

  test("tasks that compute one random cached partition side by side agree on it", async () => {
    const { sc } = await start(options);
    const draws = sc.range(0, 50, 1, 1).map(Math.random).cache();
    const all = await draws.union(draws).collect();
    expect(all.slice(50)).toEqual(all.slice(0, 50));
  });

  test("a combiner that picks at random is noticed when its map task runs again", async () => {
    const { sc, heard, crash } = await start(options);
    const pairs = sc.range(0, 2000, 1, 4).keyBy((x) => x % 200);
    const picked = pairs.reduceByKey((a, b) => (Math.random() < 0.5 ? a : b), 4);
    const records = picked.toLocalIterator();
    await records.next();
    await crash("0");
    await until(() => heard("ExecutorRemoved").length === 1);
    expect((await failure(Array.fromAsync(records))).message).toContain("could lose or double records");
  });

  test.each([
    ["fails if its keys are random", true],
    ["goes on if they are not", false],
  ])("an iterator that has given some partitions %s", async (_, isRandom) => {
    const { sc, heard, crash } = await start(options);
    const pairs = isRandom ? salted(sc) : sc.range(0, 2000, 1, 4).keyBy((x) => x % 8);
    const records = pairs.partitionBy(4).values().toLocalIterator();
    const first = await records.next();
    await crash("0");
    await until(() => heard("ExecutorRemoved").length === 1);
    const rest = Array.fromAsync(records);
    if (isRandom) expect((await failure(rest)).message).toContain("could lose or double records");
    else expect(sorted([first.value, ...(await rest)])).toEqual(upTo(2000));
  });

  test("fails a foreach that has acted on part of an indeterminate result", async () => {
    const { sc, dir, heard, crash } = await start(options);
    const gate = join(dir, "gate");
    const gated = scattered(sc).map((x) => (TaskContext.get().partitionId > 0 ? (waitFor(gate) ?? x) : x));
    const job = failure(gated.foreach(() => {}));
    await until(() => heard("TaskEnded").some(({ task }) => task.stageId === 2));
    await crash("0");
    writeFileSync(gate, "");
    expect((await job).message).toContain("could lose or double records");
    expect(sorted(await gated.collect())).toEqual(upTo(200));
  });
});
