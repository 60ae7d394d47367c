import { describe, expect, test } from "bun:test";
import { StorageLevel } from "hibana";
import { failureOf, sharedApplication } from "../support/rdd.ts";

const { sc } = await sharedApplication();

class Money {
  constructor(cents) {
    this.cents = cents;
  }
  plus(other) {
    return new Money(this.cents + other.cents);
  }
}

const record = () => ({ list: [3, 1, 2], bytes: Uint8Array.of(1, 2), set: new Set([1]), at: new Date(5) });

/** Changes every part of a record, and says how many times that has now happened to it. */
function spoil(value) {
  value.list.push(0);
  value.bytes[0]++;
  value.set.add(value.set.size + 1);
  value.at.setTime(value.at.getTime() + 1);
  return [value.list.length - 3, value.bytes[0] - 1, value.set.size - 1, value.at.getTime() - 5].join();
}

const spoiledOnce = (count) => Array(count).fill("1,1,1,1");

describe("a function that mutates its record", () => {
  test.each(["MEMORY_ONLY", "MEMORY_ONLY_SER", "DISK_ONLY", "OFF_HEAP"])("leaves %s unchanged", async (level) => {
    const cached = sc.range(0, 3, 1, 2).map(record).persist(StorageLevel[level]);
    for (let run = 0; run < 3; run++) expect(await cached.map(spoil).collect()).toEqual(spoiledOnce(3));
    (await cached.collect()).forEach(spoil);
    expect(await cached.collect()).toEqual([record(), record(), record()]);
  });

  test("leaves the caller's array unchanged, and is not affected by later changes to it", async () => {
    const one = record();
    const input = [one, one, one];
    const rdd = sc.parallelize(input, 1);
    expect(await rdd.union(rdd).map(spoil).collect()).toEqual(spoiledOnce(6));
    expect(one).toEqual(record());
    spoil(input.pop());
    expect(await rdd.collect()).toEqual([record(), record(), record()]);
  });

  test("leaves a shuffle's output unchanged", async () => {
    const shuffled = sc.range(2).keyBy(String).mapValues(record).partitionBy(1).values();
    for (let run = 0; run < 2; run++) expect(await shuffled.map(spoil).collect()).toEqual(spoiledOnce(2));
  });

  const joins = ["join", "leftOuterJoin", "rightOuterJoin", "fullOuterJoin", "broadcastJoin"];
  test.each(joins)("leaves the other rows of %s unchanged", async (join) => {
    const side = sc.range(0, 3, 1, 2).map(() => [record(), record()]);
    const rows = side[join](side).flatMap(([key, [left, right]]) => [key, left, right].map(spoil));
    expect(await rows.collect()).toEqual(spoiledOnce(27));
  });

  test("leaves the other rows of cartesian, flatMapValues and sampling unchanged", async () => {
    const side = sc.range(0, 3, 1, 1).map(record);
    expect(
      await side
        .cartesian(side)
        .flatMap((pair) => pair.map(spoil))
        .collect(),
    ).toEqual(spoiledOnce(18));
    const expanded = side.map((key) => [key, 0]).flatMapValues(() => [1, 2]);
    expect(await expanded.keys().map(spoil).collect()).toEqual(spoiledOnce(6));
    expect(await side.sample(true, 9, 1).map(spoil).distinct().collect()).toEqual(spoiledOnce(1));
    expect((await side.takeSample(true, 20, 1)).map(spoil)).toEqual(spoiledOnce(20));
  });

  test("leaves zero values unchanged", async () => {
    const zero = { items: [] };
    const append = (total, item) => Object.assign(total, { size: total.items.push(item) });
    const merge = (a, b) => b.items.reduce(append, a);
    const items = (total) => total.items;
    const numbers = sc.range(0, 4, 1, 3);
    const pairs = numbers.keyBy((n) => n % 2);
    const expected = new Map([0, 1].map((key) => [key, [key, key + 2]]));
    expect(await pairs.aggregateByKey(zero, append, merge).mapValues(items).collectAsMap()).toEqual(expected);
    const boxed = pairs.mapValues((n) => ({ items: [n] }));
    expect(await boxed.foldByKey(zero, merge).mapValues(items).collectAsMap()).toEqual(expected);
    expect(items(await numbers.aggregate(zero, append, merge))).toEqual([0, 1, 2, 3]);
    expect(items(await numbers.treeAggregate(zero, append, merge))).toEqual([0, 1, 2, 3]);
    expect(items(await boxed.values().fold(zero, merge))).toEqual([0, 1, 2, 3]);
    expect(items(await sc.emptyRDD().fold(zero, merge))).not.toBe(zero.items);
    expect(zero).toEqual({ items: [] });
  });

  test("may merge into either argument, even where one object is the value of several keys", async () => {
    const pairs = sc.range(0, 3, 1, 1).flatMap(() => {
      const one = { n: 1 };
      return ["a", "b"].map((key) => [key, one]);
    });
    const totals = new Map(["a", "b"].map((key) => [key, { n: 3 }]));
    const intoFirst = (a, b) => Object.assign(a, { n: a.n + b.n });
    expect(await pairs.reduceByKey(intoFirst).collectAsMap()).toEqual(totals);
    expect(await pairs.values().reduce(intoFirst)).toEqual({ n: 6 });
  });
});

describe("records", () => {
  test("of a user's class keep their methods, in later stages and on the driver", async () => {
    const sums = sc
      .range(0, 4, 1, 2)
      .map((n) => [new Money(n % 2), new Money(n)])
      .reduceByKey((a, b) => a.plus(b));
    const [total] = await sums.cache().lookup(new Money(1));
    expect(total).toBeInstanceOf(Money);
    expect(await sums.values().reduce((a, b) => a.plus(b))).toStrictEqual(new Money(6));
  });

  test.each([
    ["a function", () => ({ user: { hooks: [() => 1] } }), "user.hooks[0]"],
    ["a regular expression", () => ({ pattern: /a/ }), "pattern"],
    ["a promise", () => ({ later: Promise.resolve(1) }), "later"],
    ["a symbol", () => ({ tag: Symbol("a") }), "tag"],
  ])("that hold %s are refused, with the path to it", async (_, make, path) => {
    const made = sc.range(1).map(make);
    const ways = [
      made.collect(),
      made.repartition(2).count(),
      made
        .map((x) => x)
        .cache()
        .count(),
    ];
    for (const way of [...ways, sc.parallelize([make()]).count()])
      expect((await failureOf(way)).message).toContain(path);
  });

  test("that are equal by structure share an entry of a Map", async () => {
    const keys = sc.parallelize([1, 1n, "1", [0], [-0], NaN, NaN, { a: 1, b: 2 }, { b: 2, a: 1 }], 3);
    expect([...(await keys.countByValue()).values()].sort()).toEqual([1, 2, 2, 2, 2]);
    expect([...(await keys.zipWithIndex().collectAsMap()).values()]).toEqual([1, 2, 4, 6, 8]);
  });

  test("sum exactly when they are bigints, and must be numbers", async () => {
    expect(await sc.parallelize([2n ** 60n, 1n], 3).sum()).toBe(2n ** 60n + 1n);
    expect((await failureOf(sc.parallelize(["1"]).sum())).message).toContain("needs numbers, but one record is '1'");
  });

  test("of a range stay below its end when the step is a fraction", async () => {
    for (const end of [0.3, 0.7, 1.1, 2.1]) {
      for (const step of [0.1, 0.3]) expect(await sc.range(0, end, step).max()).toBeLessThan(end);
    }
    expect(await sc.range(0, -2.1, -0.3).count()).toBe(7);
  });
});

describe("captured values are read when the operator is called", () => {
  test("by an action's merge, although that runs on the driver", async () => {
    let separator = ",";
    const join = (a, b) => a + separator + b;
    const letters = sc.parallelize([..."abcd"], 2);
    const pending = [letters.reduce(join), letters.fold("", join), letters.treeReduce(join)];
    separator = ";";
    expect(await Promise.all(pending)).toEqual(["a,b,c,d", ",,a,b,,c,d", "a,b,c,d"]);
  });

  test("by a partitioner, and so by lookup", async () => {
    let shift = 0;
    const placed = sc
      .range(6)
      .map((n) => [[n], n])
      .partitionBy({ numPartitions: 3, getPartition: ([n]) => (n + shift) % 3 });
    shift = 1;
    const key = [4];
    const found = placed.lookup(key);
    key[0] = 5;
    expect(await found).toEqual([4]);
  });

  test("by a source", async () => {
    const partitions = [1, 2];
    const rdd = sc.source({ partitions, compute: (n) => [n] });
    partitions.push(3);
    expect(await rdd.collect()).toEqual([1, 2]);
  });
});

describe("a function is refused", () => {
  const numbers = sc.range(0, 4, 1, 2);
  const pairs = numbers.keyBy((n) => n % 2);
  const uses = {
    map: (f) => numbers.map(f).count(),
    filter: (f) => numbers.filter(f).count(),
    flatMap: (f) => numbers.flatMap(f).count(),
    mapValues: (f) => pairs.mapValues(f).count(),
    groupBy: (f) => numbers.groupBy(f).count(),
    sortBy: (f) => numbers.sortBy(f).count(),
    reduceByKey: (f) => pairs.reduceByKey(f).count(),
    reduce: (f) => numbers.reduce(f),
    aggregate: (f) => numbers.aggregate(0, (a, b) => a + b, f),
    top: (f) => numbers.top(1, f),
  };
  test.each(Object.keys(uses))("by %s if it is async, or returns a promise", async (name) => {
    for (const callback of [async () => [1], () => Promise.resolve([1])]) {
      expect((await failureOf(uses[name](callback))).message).toContain("mapAsync");
    }
  });

  test("if it assigns to, or mutates, what it captured", async () => {
    let total = 0;
    const seen = [];
    const assigned = await failureOf(numbers.foreach((n) => (total += n)));
    expect(assigned).toMatchObject({ _tag: "CaptureError", variable: "total" });
    expect(assigned.message).toContain("accumulator");
    const cached = numbers.map((n) => seen.push(n)).cache();
    for (const way of [cached.collect(), cached.first(), cached.count()]) {
      expect(await failureOf(way)).toMatchObject({ _tag: "CaptureError", variable: "seen" });
    }
  });

  test("if it captures an RDD, the context or an action", async () => {
    const size = numbers.count();
    expect((await failureOf(numbers.map(() => [pairs]).count())).variable).toBe("pairs");
    expect((await failureOf(numbers.map(() => sc.range(1)).count())).variable).toBe("sc");
    expect((await failureOf(numbers.map((n) => n / size).count())).message).toContain("Await it first");
  });
});

test.each([
  ["sortByKey(0)", (r) => r.sortByKey(0), "ascending must be true or false"],
  ["sortBy(f, 4)", (r) => r.sortBy(String, 4), "ascending must be true or false"],
  ["sample(0.5, 1)", (r) => r.sample(0.5, 1), "withReplacement must be true or false"],
  ["sample(false, 2)", (r) => r.sample(false, 2), "from 0 to 1"],
  ["repartition(1.5)", (r) => r.repartition(1.5), "whole number"],
  ["groupByKey('4')", (r) => r.groupByKey("4"), "expected a number of partitions"],
  ["map()", (r) => r.map(), "expected a function"],
  ["pipe('sort -n')", (r) => r.pipe("sort -n"), "as an array"],
  ["mapAsync's misspelt option", (r) => r.mapAsync(String, { concurency: 2 }), 'Did you mean "concurrency"?'],
  ["a comparator for a key", (r) => r.sortBy((a, b) => a - b), "Return the key to order by"],
  ["map with an index", (r) => r.map((x, i) => [x, i]), "zipWithIndex"],
  ["a flag for options", (r) => r.mapPartitions((part) => part, true), "expected options"],
  ["pipe's misspelt option", (r) => r.pipe(["cat"], { checkcode: false }), 'Did you mean "checkCode"?'],
  ["a billion partitions", (r) => r.groupByKey(1e9), "at most 1000000"],
  ["a product of too many partitions", (r) => r.repartition(2000).cartesian(r.repartition(2000)), "at most 1000000"],
  ["a source of no array", () => sc.source({ partitions: 4, compute: () => [] }), "must be an array"],
])("%s is an error that names the line", async (_, misuse, message) => {
  const error = await failureOf(misuse(sc.parallelize([[1, 2]])).collect());
  expect(error._tag).toBe("UsageError");
  expect(error.message).toContain(message);
  expect(error.message).toMatch(/values\.test\.ts:\d+/);
});

test("a captured array arrives whole, though its class has a push of its own", async () => {
  class Evens extends Array {
    push(...items) {
      return super.push(...items.filter((item) => item % 2 === 0));
    }
  }
  const numbers = Evens.of(1, 2, 3);
  const seen = sc.range(0, 1, 1, 1).map(() => numbers.join());
  expect(await seen.collect()).toEqual(["1,2,3"]);
});
