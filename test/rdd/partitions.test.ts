import { describe, expect, test } from "bun:test";
import { Effect, Stream } from "effect";
import { HashPartitioner, RangePartitioner, TaskContext } from "hibana";
import { failureOf, observe, sharedApplication } from "../support/rdd.ts";

const { sc } = await sharedApplication({ "driver.maxResultSize": "1m" });

const add = (a, b) => a + b;
const pairs = (count = 40) => sc.range(0, count, 1, 3).map((n) => [n % 10, n]);
const byRemainder = (n) => ({ numPartitions: n, getPartition: (key) => key % n });
const sizes = (rdd) => sc.runJob(rdd, (records) => records.toArray().length);
const stagesOf = async (rdd) => (await observe(sc, rdd.count())).stages.length;

describe("partitioning", () => {
  test.each([true, false])("by range puts array keys where getPartition says (ascending: %p)", async (ascending) => {
    const keyOf = (n) => [n % 7, `c${n % 5}`];
    const partitioner = new RangePartitioner([3, 10, 10, 21].map(keyOf), ascending);
    const placed = sc
      .range(0, 3000, 1, 2)
      .keyBy(keyOf)
      .partitionBy(partitioner)
      .mapPartitionsWithIndex((index, records) => records.map(([key]) => [key, index]));
    const found = await placed.collect();
    expect(found).toHaveLength(3000);
    expect(found).toEqual(found.map(([key]) => [key, partitioner.getPartition(key)]));
  });

  test.each([
    ["a count", () => 4],
    ["equal hash partitioners", () => new HashPartitioner(4)],
    ["equal range partitioners", () => new RangePartitioner([3, 6])],
    ["equal partitioners of the user's", () => byRemainder(4)],
  ])("by %s makes joins narrow", async (_, partitioner) => {
    const [left, right] = [pairs().partitionBy(partitioner()), pairs().reduceByKey(add, partitioner())];
    await left.union(right).count();
    const kept = left
      .mapValues(String)
      .filter(Boolean)
      .flatMapValues((v) => [v]);
    const joined = kept.mapPartitions((part) => part, { preservesPartitioning: true }).join(right);
    expect(await observe(sc, joined.count())).toMatchObject({ value: 40, stages: { length: 1 } });
    expect(await stagesOf(left.cogroup(right).groupByKey().subtractByKey(right))).toBe(1);
    expect(await stagesOf(left.union(right).reduceByKey(add))).toBe(1);
    expect(await stagesOf(left.map((pair) => pair).join(right))).toBe(2);
  });

  test("by partitioners that differ only in what they capture is not confused", async () => {
    const shifted = (shift) => pairs(10).partitionBy({ numPartitions: 3, getPartition: (key) => (key + shift) % 3 });
    expect(await shifted(0).join(shifted(1)).count()).toBe(10);
  });

  test("by a class of the user's works, and a bad index is named", async () => {
    class Halves {
      numPartitions = 2;
      middle = 5;
      getPartition(key) {
        return key < this.middle ? 0 : 1;
      }
    }
    expect(await sizes(pairs(7).partitionBy(new Halves()))).toEqual([5, 2]);
    const error = await failureOf(
      pairs()
        .partitionBy({ numPartitions: 2, getPartition: () => 2 })
        .count(),
    );
    expect(error.message).toMatch(/getPartition gave 2 for the key \d, but must give a whole number from 0 to 1/);
  });

  test("by sampled ranges is balanced", async () => {
    const sorted = sc.range(0, 20_000, 1, 3).sortBy((n) => (n * 7919) ** 2 % 1_000_003, false, 4);
    for (const size of await sizes(sorted)) expect(Math.abs(size - 5000)).toBeLessThan(1000);
  });

  test("is not needed by broadcastJoin, which has no shuffle", async () => {
    const { value, stages } = await observe(sc, pairs().broadcastJoin(pairs(5)).count());
    expect([value, stages.map(({ stage }) => stage.shuffleId)]).toEqual([20, [undefined, undefined]]);
  });

  test.each([[5], [byRemainder(5)], [new RangePartitioner([2, 5], false)]])(
    "lets lookup read one partition",
    async (n) => {
      const placed = pairs().partitionBy(n);
      await placed.count();
      expect(await observe(sc, placed.lookup(3))).toMatchObject({ value: [3, 13, 23, 33], tasks: { length: 1 } });
    },
  );
});

test("repartition spreads records evenly, from one large partition or many small ones", async () => {
  expect(await sizes(sc.range(0, 3000, 1, 1).repartition(3))).toEqual([1000, 1000, 1000]);
  expect(await sizes(sc.range(0, 12, 1, 12).coalesce(4, true))).toEqual([3, 3, 3, 3]);
});

test("coalesce takes a coalescer, and checks what it gives", async () => {
  const numbers = sc.range(0, 4, 1, 4);
  const alternate = (n, parents) =>
    Object.values(
      Object.groupBy(
        parents.map(({ index }) => index),
        (i) => i % n,
      ),
    );
  expect(await numbers.coalesce(2, false, alternate).glom().collect()).toEqual([
    [0, 2],
    [1, 3],
  ]);
  expect((await failureOf(numbers.coalesce(2, false, () => [[0, 1], [1]]).count())).message).toContain("exactly once");
});

test("samples have about the size asked for, and follow their seed", async () => {
  const numbers = sc.range(0, 20_000, 1, 3);
  for (const withReplacement of [false, true]) {
    const [first, again, other] = await Promise.all(
      [1, 1, 2].map((seed) => numbers.sample(withReplacement, 0.2, seed).collect()),
    );
    expect(Math.abs(first.length - 4000)).toBeLessThan(300);
    expect(first).toEqual(again);
    expect(first).not.toEqual(other);
    expect(new Set(first).size < first.length).toBe(withReplacement);
  }
  expect(new Set(await numbers.takeSample(false, 500, 1)).size).toBe(500);
  expect(Math.abs((await numbers.countApproxDistinct(0.01)) - 20_000)).toBeLessThan(600);
});

describe("take", () => {
  test("reads one partition if that is enough, and stops within it", async () => {
    const seen = sc.accumulator(0);
    const counted = sc.range(0, 1e12, 1, 100).map((n) => {
      seen.add(1);
      return n;
    });
    expect(await observe(sc, counted.take(3))).toMatchObject({ value: [0, 1, 2], tasks: { length: 1 } });
    expect(seen.value).toBe(3);
  });

  test("ends on endless partitions", async () => {
    function* naturals() {
      for (let n = 0; ; n++) yield n;
    }
    const one = sc.range(0, 1, 1, 1);
    for (const endless of [
      one.flatMap(naturals),
      one.mapPartitions(naturals),
      one.flatMap(naturals).mapAsync(Number),
    ]) {
      expect(await endless.filter((n) => n % 2).take(2)).toEqual([1, 3]);
    }
    expect(await one.pipe(["yes"]).first()).toBe("y");
    expect(await one.flatMap(naturals).pipe(["cat"]).take(2)).toEqual(["0", "1"]);
  });

  test("widens its scan when it finds too little", async () => {
    const { value, stages } = await observe(
      sc,
      sc
        .range(0, 200, 1, 200)
        .filter((n) => n >= 20)
        .first(),
    );
    expect([value, stages.map(({ numTasks }) => numTasks)]).toEqual([20, [1, 4, 20]]);
  });
});

test("a cached partition that a function stops reading is still cached whole", async () => {
  const computed = sc.accumulator(0);
  const cached = sc
    .range(0, 6000, 1, 2)
    .mapAsync((n) => computed.add(1) ?? n, { concurrency: 500 })
    .cache();
  const inner = sc
    .range(0, 6000, 1, 2)
    .map((n) => computed.add(1) ?? n)
    .cache();
  expect(await cached.first()).toBe(0);
  expect(
    await inner
      .mapPartitions((part) => part.take(1))
      .cache()
      .collect(),
  ).toEqual([0, 3000]);
  expect(await cached.union(inner).count()).toBe(12_000);
  expect(computed.value).toBe(12_000);
});

describe("driver.maxResultSize", () => {
  const large = (partitions) => sc.range(0, 4000, 1, partitions).map((n) => String(n).padEnd(1000));

  test("stops a job early, and suggests what works", async () => {
    const { value: error, tasks } = await observe(sc, failureOf(large(100).collect()));
    expect(error.message).toMatch(/driver\.maxResultSize.*toLocalIterator.*save/s);
    expect(tasks.length).toBeLessThan(60);
    expect(await Array.fromAsync(large(8).toLocalIterator())).toHaveLength(4000);
  });

  test("stops one endless partition, with no retry", async () => {
    const error = await failureOf(sc.range(0, 1e12, 1, 1).collect());
    expect(error.attempts).toBe(1);
    expect(error.message).toMatch(/driver\.maxResultSize.*repartition\(\)/s);
  });
});

test("toLocalIterator and toStream compute a partition only when it is reached", async () => {
  const numbers = sc.range(0, 40, 1, 10);
  const firstFive = async () => {
    for await (const n of numbers.toLocalIterator()) if (n === 4) return n;
  };
  expect(await observe(sc, firstFive())).toMatchObject({ value: 4, tasks: { length: 2 } });
  const streamed = await observe(sc, Effect.runPromise(Stream.runCollect(Stream.take(numbers.toStream(), 5))));
  expect([[...streamed.value], streamed.tasks.length]).toEqual([[0, 1, 2, 3, 4], 2]);
  const failure = await Effect.runPromise(Effect.flip(Stream.runDrain(numbers.map(() => null.x).toStream())));
  expect(failure._tag).toBe("TaskFailedError");
});

test("runJob keeps the order of the partitions that it is given", async () => {
  const numbers = sc.range(0, 6, 1, 3);
  const describe = async (records) => [TaskContext.get().partitionId, ...records];
  expect(await sc.runJob(numbers, describe, [2, 0, 2])).toEqual([
    [2, 4, 5],
    [0, 0, 1],
    [2, 4, 5],
  ]);
  expect((await failureOf(sc.runJob(numbers, describe, [3]))).message).toContain("there is no partition 3");
});

describe("a source of the user's", () => {
  test("lists its partitions once, and only when an action needs them", async () => {
    let listings = 0;
    const rdd = sc.source({
      name: "pages",
      partitions: async () => [{ from: listings++ }, { from: 10 }],
      async *compute({ from }, index) {
        yield* [from, index];
      },
    });
    expect(listings).toBe(0);
    expect(await Promise.all([rdd.collect(), rdd.mapPartitions((part) => part).count()])).toEqual([[0, 0, 10, 1], 4]);
    expect([listings, await rdd.toDebugString()]).toEqual([1, expect.stringContaining("pages[")]);
  });

  test("may be an instance of a class", async () => {
    class Multiples {
      partitions = [1, 2];
      factor = 7;
      compute(n) {
        return [n * this.factor];
      }
    }
    expect(await sc.source(new Multiples()).collect()).toEqual([7, 14]);
  });
});

test("every operator returns without running a job, and knows the user's line", async () => {
  const build = async () => {
    const sorted = pairs().sortByKey().zipWithIndex().setName("numbered");
    return sorted.intersection(sorted).subtract(sorted.distinct()).broadcastJoin(sorted).cache();
  };
  const events = [];
  const stop = sc.addListener((event) => events.push(event));
  const rdd = await build();
  await sc.range(1).count().finally(stop);
  expect(events.filter(({ _tag }) => _tag === "JobStarted")).toHaveLength(1);
  const lines = (await rdd.toDebugString()).split("\n");
  expect(lines.filter((line) => !/partitions\.test\.ts:\d+/.test(line))).toEqual([]);
  expect(lines.join()).toMatch(/MEMORY_ONLY.*shuffle of.*numbered: zipWithIndex/);
});
