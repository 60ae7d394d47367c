import { describe, expect, test } from "bun:test";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { Transport } from "@hibana/core";
import { inProcessTransportLayer, localClusterManagerLayer } from "@hibana/executor";
import { Effect, Layer } from "effect";
import { StorageLevel, TaskContext } from "hibana";
import { executorServices } from "../../packages/hibana/src/executor-services.ts";
import { failureOf, observe } from "../support/rdd.ts";
import { until, useApplications } from "../support/scheduling.ts";

const start = useApplications();
const add = (a, b) => a + b;
const range = (count) => Array.from({ length: count }, (_, n) => n);
const rising = (numbers) => numbers.toSorted((a, b) => a - b);

/** Numbers that add 1 to the accumulator each time one is computed. */
function counted(sc, count, partitions) {
  const computed = sc.accumulator(0);
  return { computed, numbers: sc.range(0, count, 1, partitions).map((n) => computed.add(1) ?? n) };
}

describe("when only some tasks are recomputed", () => {
  /** Loses one of two executors, and with it some of every shuffle's output. */
  async function loseOne({ sc, crash, executorIds, heard }, rdd) {
    const before = await rdd.glom().collect();
    await crash(executorIds()[0]);
    await until(() => heard("ExecutorRemoved").length > 0);
    const { value: after, stages } = await observe(sc, rdd.glom().collect());
    expect(stages.length).toBeGreaterThan(1);
    return { before, after };
  }

  test("repartition, sample and randomSplit place every record as they did before", async () => {
    const app = await start({ cores: 1, executors: 2, conf: { "locality.wait": "0s" } });
    const keys = app.sc
      .range(0, 6000, 1, 8)
      .keyBy((n) => n % 3000)
      .reduceByKey(add)
      .keys();
    const parts = [keys.repartition(5), keys.sample(false, 0.5).repartition(3), ...keys.randomSplit([1, 2])];
    const { before, after } = await loseOne(app, app.sc.union(parts));
    expect(after).toEqual(before);
    expect(rising(after.slice(0, 5).flat())).toEqual(range(3000));
    expect(rising(after.slice(8).flat())).toEqual(range(3000));
  });

  test("samples and repartition do not depend on the order in which a hash table gives its keys", async () => {
    const { sc } = await start();
    const keysOf = (numbers) => sc.parallelize(numbers, 2).distinct();
    const [forwards, backwards] = [keysOf(range(500)), keysOf(range(500).reverse())];
    expect(await forwards.collect()).not.toEqual(await backwards.collect());
    for (const use of [
      (rdd) => rdd.repartition(3),
      (rdd) => rdd.sample(true, 0.5, 1),
      (rdd) => rdd.randomSplit([1, 1], 1)[0],
    ]) {
      expect(await use(forwards).glom().collect()).toEqual(await use(backwards).glom().collect());
    }
  });

  test("an accumulator still counts each partition once, and a function keeps its snapshot", async () => {
    const app = await start({ cores: 1, executors: 2 });
    const { computed, numbers } = counted(app.sc, 80, 8);
    let factor = 2;
    const scaled = numbers.map((n) => n * factor).repartition(4);
    await scaled.count();
    factor = 3;
    const { after } = await loseOne(app, scaled);
    expect([rising(after.flat()), computed.value]).toEqual([range(80).map((n) => n * 2), 80]);
  });
});

test("an evicted partition is recomputed from the snapshot of what its function captured", async () => {
  const { sc, heard } = await start({ cores: 1, conf: { "executor.memory": "16m" } });
  const settings = { letter: "a" };
  let width = 1000;
  const filled = () =>
    sc
      .range(0, 4000, 1, 4)
      .map(() => settings.letter.repeat(width))
      .cache();
  const first = filled();
  await first.count();
  [settings.letter, width] = ["b", 1001];
  const others = [];
  while (!heard("BlockUpdated").some(({ rddId, tier }) => rddId === first.id && tier === null)) {
    others.push(filled());
    await others.at(-1).count();
  }
  expect(await first.distinct().collect()).toEqual(["a".repeat(1000)]);
});

test("coalesce groups the partitions that are on one host, and runs there", async () => {
  const { sc } = await start({ cores: 1, executors: 2, conf: { "locality.wait": "60s" } });
  const placed = sc.source({ partitions: range(6), compute: (n) => [n], preferredLocations: (n) => [`host-${n % 2}`] });
  const { value, tasks } = await observe(sc, placed.coalesce(2).glom().collect());
  expect(value).toEqual([
    [0, 2, 4],
    [1, 3, 5],
  ]);
  expect(tasks.map(({ task }) => `${task.partition} ${task.host}`).sort()).toEqual(["0 host-0", "1 host-1"]);
  expect(await placed.sortBy(Number, true, 6).cache().coalesce(2).collect()).toEqual(range(6));
});

describe("an accumulator", () => {
  test("ignores attempts that fail", async () => {
    const { sc } = await start();
    const { computed, numbers } = counted(sc, 40, 4);
    const flaky = (n) => (n % 10 === 9 && TaskContext.get().attemptNumber < 2 ? null.x : n);
    expect([await numbers.map(flaky).repartition(2).map(flaky).count(), computed.value]).toEqual([40, 40]);
  });

  test("ignores the extra jobs of operators that measure their input first", async () => {
    const { sc } = await start();
    const uses = [
      (rdd) => rdd.sortBy(String).count(),
      (rdd) => rdd.zipWithIndex().count(),
      (rdd) => rdd.histogram(3),
      (rdd) => rdd.takeSample(false, 3),
    ];
    for (const before of [
      (rdd) => rdd,
      (rdd) => rdd.cache(),
      (rdd) => rdd.cache().map(Number),
      (rdd) => rdd.repartition(3),
    ]) {
      for (const use of uses) {
        const { computed, numbers } = counted(sc, 100, 4);
        await use(before(numbers));
        expect(`${before} ${use} ${computed.value}`).toBe(`${before} ${use} 100`);
      }
    }
  });

  test("merges with the user's function, uses its zero once, and cannot be read in a task", async () => {
    const { sc } = await start();
    const zero = ["zero"];
    const seen = sc.accumulator(zero, (all, more) => (all.push(...more) ? all : []));
    await sc.range(0, 3, 1, 5).foreach((n) => seen.add([n]));
    expect([seen.value.toSorted(), zero]).toEqual([[0, 1, 2, "zero"], ["zero"]]);
    expect(
      (
        await failureOf(
          sc
            .range(1)
            .map(() => seen.value)
            .count(),
        )
      ).message,
    ).toContain("on the driver");
  });
});

describe("a broadcast", () => {
  test("is sent once to each executor, whatever the number of threads, tasks and stages", async () => {
    const fetched = [];
    const noting = (handle) => (request) => (fetched.push(request) ? handle(request) : undefined);
    const spy = Effect.map(Transport, (real) => ({
      ...real,
      serve: (at, endpoint, handle) => real.serve(at, endpoint, noting(handle)),
    }));
    const transport = Layer.provide(Layer.effect(Transport, spy), inProcessTransportLayer);
    const local = localClusterManagerLayer({ cores: 2, executors: 2, services: executorServices });
    const { sc } = await start({ plugins: { clusterManager: Layer.provideMerge(local, transport) } });
    const table = sc.broadcast(new Map(range(50).map((n) => [n, n + 1])));
    const next = (n) => table.value.get(n);
    const { value, tasks } = await observe(sc, sc.range(0, 40, 1, 20).map(next).repartition(20).map(next).sum());
    expect(value).toBe(860);
    const executors = new Set(tasks.map(({ task }) => task.executorId));
    expect(fetched.filter((key) => key === `broadcast:${table.id}`)).toHaveLength(executors.size);
  });

  test("is a snapshot that tasks cannot change, and is gone once destroyed", async () => {
    const { sc } = await start();
    const list = [1];
    const shared = sc.broadcast(list);
    list.push(2);
    const numbers = sc.range(0, 4, 1, 4);
    expect((await failureOf(numbers.map((n) => shared.value.push(n)).count())).message).toContain("broadcast.value");
    const lengths = numbers.map(() => shared.value.length);
    expect(await lengths.collect()).toEqual([1, 1, 1, 1]);
    shared.destroy();
    expect(() => shared.value).toThrow("after destroy()");
    expect((await failureOf(lengths.collect())).message).toContain("after destroy()");
    expect((await failureOf(numbers.map(() => shared.value).count())).message).toContain("destroyed");
  });
});

describe("a checkpoint", () => {
  test("is lazy, computes once, keeps the partitioning, cuts the lineage and outlives executors", async () => {
    const { sc, dir, crash, executorIds } = await start();
    const { computed, numbers } = counted(sc, 30, 3);
    const inner = numbers.keyBy((n) => n % 5).partitionBy(3);
    const saved = inner.mapValues((n) => computed.add(1) ?? n).checkpoint();
    expect((await failureOf(saved.count())).message).toContain("setCheckpointDir");
    sc.setCheckpointDir(dir);
    expect([await saved.getNumPartitions(), saved.isCheckpointed, readdirSync(dir)]).toEqual([3, false, []]);
    expect(await Promise.all([saved.count(), saved.keys().count(), saved.take(1).then((x) => x.length)])).toEqual([
      30, 30, 1,
    ]);
    expect([computed.value, saved.isCheckpointed, readdirSync(dir)]).toEqual([60, true, [sc.applicationId]]);
    expect(await saved.toDebugString()).not.toContain("\n");
    await crash(executorIds()[0]);
    expect(await observe(sc, saved.reduceByKey(add).values().sum())).toMatchObject({
      value: 435,
      stages: { length: 1 },
    });
    expect(computed.value).toBe(60);
  });

  test("that fails leaves no part of itself, and is tried again", async () => {
    const { sc, dir } = await start({ conf: { "task.maxFailures": 1 } });
    sc.setCheckpointDir(join(dir, "saved"));
    const ready = join(dir, "ready");
    const saved = sc
      .range(0, 4, 1, 4)
      .map((n) => (n < 3 || existsSync(ready) ? n : null.x))
      .checkpoint();
    await failureOf(saved.count());
    expect([saved.isCheckpointed, existsSync(join(dir, "saved", sc.applicationId, `rdd-${saved.id}`))]).toEqual([
      false,
      false,
    ]);
    await Bun.write(ready, "");
    expect([await saved.collect(), saved.isCheckpointed]).toEqual([range(4), true]);
  });

  test("that is local survives unpersist, and says so when it is lost", async () => {
    const { sc, crash, executorIds } = await start();
    const { computed, numbers } = counted(sc, 10, 2);
    await numbers.localCheckpoint().count();
    expect([await numbers.unpersist().persist(StorageLevel.MEMORY_ONLY).sum(), computed.value]).toEqual([45, 10]);
    await crash(executorIds()[0]);
    expect((await failureOf(numbers.count())).message).toContain("Use checkpoint()");
  });
});
