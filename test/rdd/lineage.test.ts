import { expect, test } from "bun:test";
import { observe, sharedApplication } from "../support/rdd.ts";

const { sc } = await sharedApplication();
const add = (a, b) => a + b;

function repeat(times, first, next) {
  let rdd = first;
  for (let round = 0; round < times; round++) rdd = next(rdd, round);
  return rdd;
}

const DEPTH = 10_000;
const one = () => sc.parallelize([1], 1);
const plusOne = (n) => n + 1;

const chains = {
  maps: (rdd) => rdd.map(plusOne),
  mapPartitions: (rdd) => rdd.mapPartitions((part) => part.map(plusOne)),
  unions: (rdd) => rdd.union(one()),
  "maps of unions": (rdd) => rdd.union(sc.emptyRDD()).map(plusOne),
  "cached maps": (rdd) => rdd.map(plusOne).cache(),
  "maps and coalesces": (rdd, round) => (round % 10 === 0 ? rdd.coalesce(1) : rdd).map(plusOne),
};

test.each(Object.keys(chains))("a lineage of 10,000 %s runs", async (name) => {
  const deep = repeat(DEPTH, one(), chains[name]).coalesce(1);
  expect(await deep.mapPartitions((part) => [part.reduce(add)]).collect()).toEqual([DEPTH + 1]);
  expect((await deep.toDebugString()).split("\n").length).toBeGreaterThan(DEPTH);
});

test("a wide union keeps its order", async () => {
  const wide = sc.union(
    Array.from({ length: 70 }, (_, index) => sc.range(index * 2, index * 2 + 2, 1, 1 + (index % 3))),
  );
  expect(await wide.collect()).toEqual(await sc.range(140).collect());
});

test("a lineage of 1,000 shuffles runs as one job", async () => {
  const deep = repeat(1000, sc.parallelize([[0, 0]], 1), (rdd) => rdd.map(([k, n]) => [k + 1, n]).reduceByKey(add));
  expect(await deep.collect()).toEqual([[1000, 0]]);
});

test("500 narrow joins run as one stage", async () => {
  const ones = sc
    .range(0, 6, 1, 2)
    .map((key) => [key, 1])
    .partitionBy(2)
    .cache();
  await ones.count();
  const deep = repeat(500, ones, (rdd) =>
    rdd
      .join(ones)
      .mapValues(([a, b]) => a + b)
      .reduceByKey(add),
  );
  expect(await observe(sc, deep.values().sum())).toMatchObject({ value: 6 * 501, stages: { length: 1 } });
});

const rounds = {
  "shuffle each time": (links, ranks) =>
    links
      .join(ranks)
      .map(([, [next, rank]]) => [next, rank + 1])
      .reduceByKey(add, 1),
  "are narrow and cached": (links, ranks) =>
    links
      .join(ranks)
      .mapValues(([, rank]) => rank + 1)
      .reduceByKey(add)
      .cache(),
};

test.each(Object.keys(rounds))(
  "500 rounds of join and reduce that %s do the same work in every round",
  async (name) => {
    const links = sc
      .range(0, 8, 1, 1)
      .map((page) => [page, (page + 1) % 8])
      .partitionBy(1)
      .cache();
    const published = sc.driver.services.objects;
    let planSize = 0;
    const stop = sc.addListener(({ _tag }) => {
      if (_tag === "TaskStarted")
        for (const plan of published.values()) planSize = Math.max(planSize, plan.nodes?.length ?? 0);
    });
    let ranks = links.mapValues(() => 0);
    const work = [];
    for (let round = 1; round <= 500; round++) {
      planSize = 0;
      ranks = rounds[name](links, ranks);
      const { value, jobs, tasks } = await observe(sc, ranks.values().sum());
      expect(value).toBe(8 * round);
      work.push([tasks.length, planSize, jobs[0].stages.flatMap(({ rdds }) => rdds).length]);
    }
    stop();
    expect(Math.min(...work[499])).toBeGreaterThan(0);
    expect(work.slice(400)).toEqual(work.slice(20, 120));
  },
);
