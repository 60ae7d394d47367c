// Habits from arrays, iterators, Effect and PySpark. Each must work or be refused, and never give a wrong answer.
import { describe, expect, test } from "bun:test";
import { inspect } from "node:util";
import * as Effect from "effect/Effect";
import { createContext, executorLocal } from "hibana";
import { failureOf, sharedApplication } from "../support/rdd.ts";

const { sc } = await sharedApplication();
const numbers = sc.range(0, 4, 1, 2);

describe("a generator may refill what it has yielded", () => {
  function* chunks(items) {
    const chunk = [];
    for (const item of items) {
      if (chunk.push(item) < 2) continue;
      yield { chunk };
      chunk.length = 0;
    }
  }
  async function* slowChunks(items) {
    yield* chunks(items);
  }
  const all = Array.from({ length: 6000 }, (_, n) => n);
  const ways = {
    mapPartitions: () => sc.parallelize(all, 2).mapPartitions(chunks),
    "an async mapPartitions": () => sc.parallelize(all, 2).mapPartitions(slowChunks),
    flatMap: () => sc.parallelize(all, 2).glom().flatMap(chunks),
    "a source": () => sc.source({ partitions: [all], compute: chunks }),
  };
  test.each(Object.keys(ways))("in %s", async (name) => {
    const expected = Array.from({ length: 3000 }, (_, n) => ({ chunk: [2 * n, 2 * n + 1] }));
    expect(await ways[name]().collect()).toEqual(expected);
  });

  test("even if it first changes late", async () => {
    const rows = sc.range(0, 5000, 1, 1).mapPartitions((part) => {
      const row = {};
      return part.map((n) => Object.assign(row, { isLate: n >= 4000 }));
    });
    expect(await rows.filter((row) => row.isLate).count()).toBe(1000);
  });

  test("or yield what could not leave its stage", async () => {
    const urls = numbers.mapPartitions((part) => part.map((n) => new URL(`file:///${n}`)));
    expect(await urls.map((url) => url.pathname).collect()).toEqual(["/0", "/1", "/2", "/3"]);
  });
});

describe("the match of a regular expression", () => {
  const lines = Array.from({ length: 40 }, (_, n) => (n % 4 === 0 ? "none" : `at k=${n % 2}`));
  const parse = (line) => /k=(?<value>\d)/.exec(line) ?? [line, ""];
  const describeMatch = (match) => JSON.stringify([match, match.index, match.input, match.groups]);
  const matches = sc.parallelize(lines, 2).map(parse);
  const expected = lines.map(parse).map(describeMatch).sort();
  const ways = {
    "a result": () => matches,
    "a cache": () => matches.map((match) => match).cache(),
    "a shuffle": () => matches.repartition(3),
    "a sort": () => matches.sortBy((match) => match),
    "a join": () =>
      sc
        .parallelize([[0, 0]])
        .join(matches.keyBy(() => 0))
        .map(([, [, match]]) => match),
    "a copy": () => matches.cartesian(sc.range(1)).keys(),
  };
  test.each(Object.keys(ways))("keeps its groups through %s", async (name) => {
    expect((await ways[name]().collect()).map(describeMatch).sort()).toEqual(expected);
  });

  test("is the same key as its items", async () => {
    expect(
      await matches
        .union(matches.map((match) => [...match]))
        .distinct()
        .count(),
    ).toBe(3);
  });
});

describe("the last merge of an action behaves as it would in a task", () => {
  test("with a broadcast whose value the driver has changed", async () => {
    const settings = { extra: 1 };
    const shared = sc.broadcast(settings);
    settings.extra = 100;
    expect(await numbers.reduce((a, b) => a + b + shared.value.extra)).toBe(9);
  });

  test("with an async executorLocal", async () => {
    const extra = executorLocal(async () => 1);
    expect(await numbers.reduce((a, b) => a + b + extra())).toBe(9);
  });

  test("when it mutates what it captured", async () => {
    const seen = [];
    const total = numbers.aggregate(0, Math.max, (a, b) => a + b + seen.push(b));
    expect(await failureOf(total)).toMatchObject({ _tag: "CaptureError", variable: "seen" });
    expect(seen).toEqual([]);
  });
});

test("lookup finds a key whose partitioner reads a broadcast that the driver has changed", async () => {
  const places = { a: 1 };
  const shared = sc.broadcast(places);
  const placed = sc.parallelize([["a", 7]]).partitionBy({ numPartitions: 2, getPartition: (key) => shared.value[key] });
  places.a = 0;
  expect(await placed.lookup("a")).toEqual([7]);
});

test("an async executorLocal inside a broadcast is ready when a task reads it", async () => {
  const shared = sc.broadcast({ client: executorLocal(async () => 10) });
  expect(await numbers.map((n) => n + shared.value.client()).collect()).toEqual([10, 11, 12, 13]);
});

test.each(["foreach", "foreachPartition"])("%s refuses an Effect, which it would not run", async (name) => {
  expect((await failureOf(numbers[name](() => Effect.void))).message).toContain("Effect.runPromise");
  await numbers[name](() => Effect.runPromise(Effect.void));
});

test("an AggregateError keeps its members", async () => {
  const { cause } = await failureOf(numbers.foreach(() => Promise.any([Promise.reject(new RangeError("down"))])));
  expect(cause).toBeInstanceOf(AggregateError);
  expect(cause.errors).toEqual([new RangeError("down")]);
});

test("further arguments are used or refused, and never dropped", async () => {
  expect(await numbers.union(numbers, numbers).count()).toBe(12);
  const pairs = numbers.keyBy(String);
  expect(() => pairs.partitionBy(2, Number)).toThrow("getPartition");
  expect(() => pairs.sortByKey(true, 2, Number)).toThrow("sortBy");
  expect(() => sc.union(numbers, numbers)).toThrow("an array of RDDs");
});

test("mapAsync can retry a record that cannot be copied, and skips none for that reason", async () => {
  const urls = numbers.map((n) => new URL(`file:///${n}`));
  const paths = urls.mapAsync(async (url) => url.pathname, { retries: 1, onError: "skip" });
  expect(await paths.collect()).toEqual(["/0", "/1", "/2", "/3"]);
});

test("shared variables of another context are refused", async () => {
  await using other = await createContext({ master: "local[1]" });
  const [shared, total] = [other.broadcast(1), other.accumulator(0)];
  const pairs = numbers.keyBy(String);
  for (const job of [
    numbers.map(() => shared.value).count(),
    numbers.foreach((n) => total.add(n)),
    pairs.reduceByKey(() => shared.value).count(),
    pairs.partitionBy({ numPartitions: 2, getPartition: () => shared.value }).count(),
  ]) {
    expect(await failureOf(job)).toMatchObject({
      _tag: "UsageError",
      message: expect.stringContaining("another context"),
    });
  }
});

test("printing an RDD, an action or the context says what it is", () => {
  expect(inspect(numbers)).toMatch(/^\[RDD \d+: range at .*habits\.test\.ts:\d+\]$/);
  expect(inspect(numbers.count())).toBe("[Action count: await it for its result]");
  expect(inspect(sc)).toBe(`[HibanaContext ${sc.applicationId}]`);
});
