import { describe, expect, spyOn, test } from "bun:test";
import { createContext } from "hibana";
import { failureOf, observe, sharedApplication } from "../support/rdd.ts";

const { sc, dir } = await sharedApplication();
const messageOf = async (work) => (await failureOf(work)).message;

describe("topByKey", () => {
  const sales = Array.from({ length: 5000 }, (_, id) => [[id % 7, "shop"], { id, cents: (id * 7919) % 101 }]);
  const largest = (count) =>
    Array.from({ length: 7 }, (_, shop) => {
      const own = sales.filter(([key]) => key[0] === shop).map(([, sale]) => sale);
      return [[shop, "shop"], own.sort((a, b) => b.cents - a.cents).slice(0, count)];
    });

  test.each([0, 1, 10, 1000])("gives each key's %i largest, the earlier of equals first", async (count) => {
    const pairs = sc.parallelize(sales, 3);
    for (const input of [pairs, pairs.partitionBy(2)]) {
      expect(
        await input
          .topByKey(count, (sale) => sale.cents)
          .sortByKey()
          .collect(),
      ).toEqual(largest(count));
    }
  });

  test("orders values by themselves, or refuses them", async () => {
    const values = [
      [2, "a"],
      [10, "a"],
      [2, "b"],
      [1, "z"],
    ].map((value) => ["k", value]);
    expect(await sc.parallelize(values, 2).topByKey(2).collect()).toEqual([
      [
        "k",
        [
          [10, "a"],
          [2, "b"],
        ],
      ],
    ]);
    const pairs = sc.parallelize(sales.slice(0, 1));
    expect(await messageOf(pairs.topByKey(1).count())).toContain("order");
    expect(await messageOf(pairs.topByKey(-1).count())).toContain("whole number");
    expect(await messageOf(pairs.topByKey(1, (a, b) => a - b).count())).toContain("do not compare");
  });

  test("holds only those, of a group that is larger than memory, and spills many keys", async () => {
    await using small = await createContext({ master: "local[1]", conf: { "executor.memory": "2m" } });
    const top = (keys) =>
      small
        .range(0, 60_000, 1, 2)
        .map((n) => [n % keys, [n, "x".repeat(100)]])
        .topByKey(2)
        .mapValues((best) => best.map(([n]) => n));
    const spilled = [];
    small.addListener((event) => event._tag === "TaskEnded" && spilled.push(event.metrics.spilledBytes > 0));
    expect([await top(1).collect(), spilled.includes(true)]).toEqual([[[0, [59_999, 59_998]]], false]);
    const right = top(20_000).filter(([key, [a, b]]) => a === key + 40_000 && b === key + 20_000);
    expect([await right.count(), spilled.includes(true)]).toEqual([20_000, true]);
  });
});

describe("batched", () => {
  test("gives neighbours, across the engine's own batches and within partitions", async () => {
    expect(await sc.range(0, 7, 1, 2).batched(2).collect()).toEqual([[0, 1], [2], [3, 4], [5, 6]]);
    const batches = await sc.range(0, 5000, 1, 1).batched(1500).collect();
    expect(batches.map((batch) => batch.length)).toEqual([1500, 1500, 1500, 500]);
    expect(batches.flat()).toEqual(await sc.range(5000).collect());
    expect(await sc.range(0).batched(3).collect()).toEqual([]);
    expect(await messageOf(sc.range(3).batched(0).count())).toContain("1 or more");
  });

  test("streams, and lets the planner see its fields", async () => {
    const calls = sc.accumulator(0);
    const endless = sc.range(0, 1e12, 1, 1).mapAsync((n) => (calls.add(1) ? 0 : [n, n]));
    expect([await endless.batched(2).first(), calls.value]).toEqual([
      [
        [0, 0],
        [1, 1],
      ],
      2,
    ]);
    await sc
      .parallelize(
        [
          { a: 1, b: 2 },
          { a: 3, b: 4 },
        ],
        1,
      )
      .saveAsParquet(`${dir}/batched`);
    const firsts = sc
      .parquet(`${dir}/batched`)
      .batched(2)
      .map((rows) => rows.map((row) => row.a));
    expect([await firsts.collect(), await firsts.explain()]).toEqual([[[1, 3]], expect.stringMatching(/reads a$/m)]);
  });
});

describe("the Map of an action", () => {
  const pairs = sc.parallelize(
    [
      [["a", 1], 10],
      [{ x: 1, y: [2] }, 20],
      [new Date(5), 30],
      [["a", 1n], 40],
      ["a,1", 50],
    ],
    2,
  );
  const keys = [["a", 1], { y: [2], x: 1 }, new Date(5), "a,1", ["a", 2], undefined];
  const found = [40, 20, 30, 50, undefined, undefined];

  test("finds keys by structure, and can be changed by them", async () => {
    const map = await pairs.collectAsMap();
    expect([map instanceof Map, map.size, keys.map((key) => map.get(key)), map.has(() => {})]).toEqual([
      true,
      4,
      found,
      false,
    ]);
    expect((await pairs.countByKey()).get(["a", 1])).toBe(2);
    map.set(["a", 1], 0).set(["b"], 1).delete(new Date(5));
    expect([map.size, map.get(["a", 1]), map.getOrInsert(["b"], 2), map.has(new Date(5))]).toEqual([4, 0, 1, false]);
  });

  test("still does as a capture, a broadcast and a record", async () => {
    const map = await pairs.collectAsMap();
    const shared = sc.broadcast(map);
    const lookUps = sc.parallelize(keys);
    expect(await lookUps.map((key) => map.get(key)).collect()).toEqual(found);
    expect(await lookUps.map((key) => shared.value.get(key)).collect()).toEqual(found);
    expect(
      await sc
        .parallelize([map])
        .repartition(2)
        .flatMap((own) => keys.map((key) => own.get(key)))
        .collect(),
    ).toEqual(found);
    await sc
      .parallelize([
        { city: "a", n: 1 },
        { city: "a", n: 2 },
      ])
      .saveAsParquet(`${dir}/keys`);
    expect(
      await sc
        .parquet(`${dir}/keys`)
        .filter(({ city, n }) => map.has([city, n]))
        .count(),
    ).toBe(1);
    expect(await messageOf(lookUps.foreach((key) => void map.set(key, 0)))).toContain("map");
  });

  test("is a plain Map for primitives", async () => {
    expect(Object.getPrototypeOf(await sc.parallelize(["a", 1, null]).countByValue())).toBe(Map.prototype);
  });
});

describe("show", () => {
  async function shown(rdd, count) {
    const log = spyOn(console, "log").mockImplementation(() => {});
    await rdd.show(count);
    const [[text]] = log.mock.calls;
    log.mockRestore();
    return text.split("\n");
  }

  test("aligns fields, wide characters included", async () => {
    const records = [
      { city: "東京", n: 1250n, at: new Date(0), tags: ["a"] },
      { city: "Zu\u0308rich 👩‍🚀", n: null, more: { a: 1 } },
    ];
    expect(await shown(sc.parallelize(records))).toEqual([
      "| city      |    n | at                       | tags    | more     |",
      "| --------- | ---- | ------------------------ | ------- | -------- |",
      "| 東京      | 1250 | 1970-01-01T00:00:00.000Z | [ 'a' ] |          |",
      "| Zu\u0308rich 👩‍🚀 | null |                          |         | { a: 1 } |",
    ]);
    expect(await shown(sc.parallelize([["a", 10]]))).toEqual(["| 0 |  1 |", "| - | -- |", "| a | 10 |"]);
    expect(await shown(sc.emptyRDD())).toEqual(["(no records)"]);
  });

  test("cuts long cells, and escapes control characters in names and values", async () => {
    const [head, , first, second] = await shown(
      sc.parallelize([{ "a\r": "\x1b[2J\n\x9b\u202e" }, { "a\r": "😀".repeat(1e5) }]),
    );
    expect([head, first, second]).toEqual([
      `| ${"a\\r".padEnd(39)} |`,
      `| ${"\\u001b[2J\\n\\u009b\\u202e".padEnd(39)} |`,
      `| ${"😀".repeat(19)}… |`,
    ]);
  });

  test("reads no more than it shows, and says that there is more", async () => {
    const { value, tasks } = await observe(sc, shown(sc.range(0, 1e12, 1, 8)));
    expect([value.length, value.at(-1), tasks.length]).toEqual([23, "(only the first 20 records)", 1]);
    expect(await messageOf(sc.range(1).show(-1))).toContain("whole number");
  });
});
