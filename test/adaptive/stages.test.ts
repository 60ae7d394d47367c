import { describe, expect, test } from "bun:test";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { TaskContext } from "hibana";
import { useApplications } from "../support/scheduling.ts";

const start = useApplications();
const ROWS = 60_000;
const upTo = (count) => Array.from({ length: count }, (_, index) => index);
const total = (numbers) => numbers.reduce((sum, each) => sum + each, 0);

const large = (sc) => sc.range(0, ROWS, 1, 6).map((n) => [n % 1000, n]);
const small = (sc) => sc.range(0, 10, 1, 4).map((key) => [key, 2]);
const hot = (sc) =>
  sc
    .range(0, ROWS, 1, 12)
    .map((n) => [n % 20 ? 0 : n % 1000, n])
    .join(
      sc.range(0, 1000, 1, 4).map((key) => [key, 1]),
      3,
    );
const linesOf = ({ files }) => files.map((file) => readFileSync(file, "utf8").split("\n").slice(0, -1));
const MATCHES = upTo(ROWS).filter((n) => n % 1000 < 10);

const notesOf = ({ stage }) => stage.rdds.flatMap(({ notes = [] }) => notes).join();
const stagesWith = (heard, note) => heard("StageSubmitted").filter((event) => notesOf(event).includes(note));
const shuffled = (heard) => total(heard("TaskEnded").map(({ metrics }) => metrics?.shuffleWriteRecords ?? 0));

const sumOf = (rdd) => rdd.sum();
const collectedSum = (rdd) => rdd.collect().then(total);
const ALL = total(upTo(ROWS));

/** Numbers, an action that adds them up, its answer, and the note that a stage of the job then has. */
const adapted = {
  broadcast: {
    numbers: (sc) =>
      large(sc)
        .join(small(sc))
        .map(([, [n]]) => n),
    add: sumOf,
    answer: total(MATCHES),
    note: "is broadcast",
  },
  filtered: {
    numbers: (sc) =>
      large(sc)
        .join(small(sc))
        .map(([, [n]]) => n),
    add: collectedSum,
    answer: total(MATCHES),
    note: "cannot match",
  },
  split: { numbers: (sc) => hot(sc).map(([, [n]]) => n), add: collectedSum, answer: ALL, note: "are split" },
  "split for a save": {
    numbers: (sc) => hot(sc).map(([, [n]]) => n),
    add: async (rdd, dir) =>
      total(
        linesOf(await rdd.saveAsTextFile(join(dir, "out")))
          .flat()
          .map(Number),
      ),
    answer: ALL,
    note: "are split",
  },
  spread: {
    numbers(sc, dir) {
      writeFileSync(join(dir, "numbers.gz"), gzipSync(upTo(ROWS).join("\n")));
      const pairs = sc.textFile(join(dir, "numbers.gz")).map((line) => [Number(line) % 500, Number(line)]);
      return pairs.reduceByKey((a, b) => a + b).values();
    },
    add: sumOf,
    answer: ALL,
    note: "spread over",
  },
  "not combined": {
    numbers: (sc) =>
      sc
        .range(0, 8 * ROWS, 1, 8)
        .map((n) => [n % 100 ? n : 0, 1])
        .reduceByKey((a, b) => a + b)
        .values(),
    add: sumOf,
    answer: 8 * ROWS,
    note: "stops combining",
  },
  merged: {
    numbers: (sc) =>
      sc
        .range(0, 4000, 1, 190)
        .map((n) => [n, n])
        .partitionBy(190)
        .values(),
    add: sumOf,
    answer: total(upTo(4000)),
    note: "merges the small",
  },
};
const conf = { "optimizer.adaptSize": "16k", "optimizer.joinFilterSize": "512k", "scheduler.launchAhead": false };

describe.each(Object.keys(adapted))("a stage that is %s", (name) => {
  const { numbers, add, answer, note } = adapted[name];

  test("survives an executor that is lost while it runs, and explain tells of it", async () => {
    const { sc, dir, heard, crash } = await start({ executors: 3, cores: 1, conf });
    let crashed = null;
    sc.addListener((event) => {
      const [adaptedStage] = stagesWith(heard, note);
      const isItsTask = event._tag === "TaskStarted" && event.task.stageId === adaptedStage?.stage.stageId;
      // It holds some of the stage's input, or else of its output.
      const [holder] = heard("TaskEnded");
      if (isItsTask && holder) crashed ??= crash(holder.task.executorId);
    });
    const rdd = numbers(sc, dir);
    expect(await add(rdd, dir)).toBe(answer);
    await crashed;
    expect(heard("ExecutorRemoved")).toHaveLength(1);
    expect(heard("TaskEnded").filter(({ status }) => status !== "succeeded")).not.toEqual([]);
    expect(await rdd.explain()).toContain(note);
  });

  test("is not made with the optimizer off", async () => {
    const { sc, dir, heard } = await start({ conf: { ...conf, "optimizer.enabled": false } });
    expect(await add(numbers(sc, dir), dir)).toBe(answer);
    expect(heard("JobStarted")).toHaveLength(1);
    expect(stagesWith(heard, note)).toEqual([]);
  });
});

describe("a join with a small side", () => {
  test.each(["left", "right"])("on the %s shuffles only that, and explain says so", async (side) => {
    const { sc, heard } = await start();
    const joined = side === "left" ? small(sc).join(large(sc)) : large(sc).join(small(sc));
    expect(await joined.explain()).toContain(`its ${side} side looks small`);
    expect(await joined.count()).toBe(MATCHES.length);
    expect(shuffled(heard)).toBe(10);
    expect(await joined.explain()).toContain(`its ${side} side, of 1 KiB, is broadcast`);
  });

  test("that is partitioned already is broadcast too", async () => {
    const { sc, heard } = await start();
    const sums = small(sc).reduceByKey((a, b) => a + b);
    expect(await large(sc).join(sums).count()).toBe(MATCHES.length);
    expect(shuffled(heard)).toBe(20);
  });

  test("is shuffled if it measures more than optimizer.broadcastSize", async () => {
    const { sc, heard } = await start({ conf: { "optimizer.broadcastSize": "10k" } });
    const grown = small(sc).flatMap(([key]) => Array.from({ length: 1000 }, (_, index) => [key + 10 * index, 0.5]));
    expect(await large(sc).join(grown).count()).toBe(ROWS);
    expect(shuffled(heard)).toBe(ROWS + 10_000);
  });

  test("is shuffled for a second action, which a third then finds", async () => {
    const { sc, heard } = await start();
    const joined = large(sc).join(small(sc));
    for (const expected of [10, 10 + ROWS, 10 + ROWS]) {
      expect(await joined.count()).toBe(MATCHES.length);
      expect(shuffled(heard)).toBe(expected);
    }
  });

  test("keeps its partitions for a function that can see them", async () => {
    const { sc } = await start();
    const joined = large(sc).join(small(sc), 3);
    const ids = joined.map(() => TaskContext.get().partitionId);
    const sizes = await joined
      .glom()
      .map((rows) => rows.length)
      .collect();
    expect(await ids.sum()).toBe(sizes[1] + 2 * sizes[2]);
  });

  test("runs an impure large side once for two actions", async () => {
    const { sc } = await start();
    const seen = sc.accumulator(0);
    const joined = large(sc)
      .filter(() => !seen.add(1))
      .join(small(sc));
    expect([await joined.count(), await joined.count(), seen.value]).toEqual([MATCHES.length, MATCHES.length, ROWS]);
  });

  test("keeps the order of text that + joins", async () => {
    const { sc } = await start();
    const digits = () =>
      large(sc)
        .join(small(sc))
        .map(([key, [n]]) => [key % 2, `${n} `]);
    const inOrder = await digits().collect();
    const textOf = (pairs) => pairs.map(([, text]) => text).join("");
    expect(
      await digits()
        .reduceByKey((a, b) => a + b)
        .lookup(1),
    ).toEqual([textOf(inOrder.filter(([key]) => key))]);
    expect(
      await digits()
        .values()
        .reduce((a, b) => a + b),
    ).toBe(textOf(inOrder));
  });

  test("filters a source of any kind before its shuffle, where order counts", async () => {
    const { sc, heard } = await start();
    const compute = (from) => Array.from({ length: 10_000 }, (_, n) => [n % 1000, from + n]);
    const joined = sc.source({ partitions: upTo(6).map((index) => index * 10_000), compute }).join(small(sc));
    expect((await joined.collect()).map(([, [n]]) => n).sort((a, b) => a - b)).toEqual(MATCHES);
    expect(shuffled(heard)).toBeLessThan(ROWS / 10);
    expect(await joined.explain()).toContain("drops rows of its left side");
  });
});

test("combines, sorts, joins and repartitions read merged blocks", async () => {
  const { sc, heard } = await start();
  const pairs = sc.range(0, 600, 1, 190).map((n) => [n % 300, [n]]);
  const expected = upTo(300).map((key) => [key, [key, key + 300]]);
  expect(
    await pairs
      .reduceByKey((a, b) => a.concat(b))
      .sortByKey()
      .collect(),
  ).toEqual(expected);
  expect(await pairs.join(pairs).repartition(190).count()).toBe(1200);
  expect(stagesWith(heard, "merges the small")).toHaveLength(5);
});

test("a join whose blocks would be merged is broadcast, and its keys come in the same order either way", async () => {
  const outcomes = [];
  for (const isOn of [true, false]) {
    const { sc, heard } = await start({ conf: { "optimizer.enabled": isOn } });
    const joined = sc
      .range(0, ROWS, 1, 190)
      .map((n) => [n % 1000, n])
      .join(small(sc));
    const sums = joined.map(([, [n, two]]) => [n % 97, two]).reduceByKey((a, b) => a + b, 2);
    outcomes.push(await sums.collect());
    expect(stagesWith(heard, "is broadcast")).toHaveLength(Number(isOn));
  }
  expect(outcomes[0]).toEqual(outcomes[1]);
});

test("records that a few seeds generate count as many", async () => {
  const { sc, heard } = await start();
  const generated = (partitions) =>
    sc.range(0, partitions, 1, partitions).flatMap(() => Array.from({ length: 100 }, (_, n) => [n, n]));
  expect(await generated(6).join(small(sc)).count()).toBe(60);
  expect(stagesWith(heard, "is broadcast")).toHaveLength(1);
  expect(await generated(190).partitionBy(190).count()).toBe(19_000);
  expect(stagesWith(heard, "merges the small")).toEqual([]);
});

describe("after a skewed join", () => {
  test("aggregateByKey starts from its zero once for each partition, unless that cannot show", async () => {
    const { sc, heard } = await start();
    const ones = () => hot(sc).map(() => ["all", 1]);
    const add = (a, b) => a + b;
    expect(
      await ones()
        .aggregateByKey(0, (most, n) => Math.max(most, n), add)
        .collect(),
    ).toEqual([["all", 3]]);
    expect(await ones().foldByKey(1, add).collect()).toEqual([["all", ROWS + 3]]);
    expect(stagesWith(heard, "are split")).toEqual([]);
  });

  test.each(["join", "rightOuterJoin"])(
    "%s is split in order if the hot key is on a larger right side",
    async (kind) => {
      const outcomes = [];
      for (const isOn of [true, false]) {
        const { sc, heard } = await start({ conf: { "optimizer.enabled": isOn } });
        const twice = sc.range(0, 1000, 1, 2).map((n) => [n % 500, n]);
        const clicks = sc.range(0, ROWS, 1, 6).map((n) => [n % 20 ? 0 : n % 1000, n]);
        outcomes.push(JSON.stringify(await twice[kind](clicks).collect()));
        expect(stagesWith(heard, "are split")).toHaveLength(Number(isOn));
      }
      expect(outcomes[0]).toBe(outcomes[1]);
    },
  );

  test("an action on no partitions measures nothing", async () => {
    const { sc, heard } = await start();
    expect(await hot(sc).groupByKey(2).top(0)).toEqual([]);
    expect(heard("TaskStarted")).toEqual([]);
  });

  test("a save is computed in pieces, and has a part for each partition", async () => {
    const { sc, dir, heard } = await start();
    const numbers = hot(sc).map(([, [n]]) => String(n));
    expect(linesOf(await numbers.saveAsTextFile(join(dir, "out")))).toEqual(await numbers.glom().collect());
    expect(stagesWith(heard, "are split")).toHaveLength(1);
  });

  test("a save still takes records that no shuffle could carry", async () => {
    const { sc, dir } = await start();
    const records = hot(sc).map(([, [n]]) => ({ toJSON: () => ({ n }) }));
    const lines = linesOf(await records.saveAsJsonLines(join(dir, "out"))).flat();
    expect(total(lines.map((line) => JSON.parse(line).n))).toBe(total(upTo(ROWS)));
  });
});

describe("combining before a shuffle", () => {
  const KEYS = 30_000;
  const texts = (sc, rows, keyOf) => sc.range(0, rows, 1, 1).map((n) => [keyOf(n), { text: `${n};` }]);
  const joinTexts = (a, b) => ({ text: a.text + b.text });
  /** One key in fifty comes twice in a row. */
  const nearlyDistinct = (n) => (n % 50 === 1 ? n - 1 : n);

  function expected(rows, keyOf) {
    const groups = Map.groupBy(upTo(rows), keyOf);
    return [...groups].map(([key, numbers]) => [key, { text: `${numbers.join(";")};` }]);
  }

  test.each([true, false])(
    "stops for nearly distinct keys if the optimizer is %p, and keeps their order",
    async (isOn) => {
      const { sc, heard } = await start({ conf: { "optimizer.enabled": isOn } });
      const all = await texts(sc, ROWS, nearlyDistinct).reduceByKey(joinTexts).collect();
      expect(all).toEqual(expected(ROWS, nearlyDistinct));
      expect(shuffled(heard) > all.length).toBe(isOn);
    },
  );

  test("starts again once keys come round", async () => {
    const { sc, heard } = await start();
    const cycling = (n) => n % KEYS;
    expect(
      await texts(sc, 5 * KEYS, cycling)
        .reduceByKey(joinTexts)
        .collect(),
    ).toEqual(expected(5 * KEYS, cycling));
    expect(shuffled(heard)).toBeGreaterThan(KEYS);
    expect(shuffled(heard)).toBeLessThan(2.5 * KEYS);
  });

  test("uses a zero once for each key of a partition, and counts and finds distinct keys", async () => {
    const { sc } = await start();
    const pairs = sc.range(0, ROWS, 1, 1).map((n) => [nearlyDistinct(n), 0]);
    const zeros = pairs.foldByKey(1, (a, b) => a + b).values();
    expect(await zeros.sum()).toBe(ROWS - ROWS / 50);
    expect(await pairs.keys().distinct().count()).toBe(ROWS - ROWS / 50);
    expect((await pairs.countByKey()).get(ROWS - 50)).toBe(2);
  });

  test("goes on for a function with effects", async () => {
    const { sc, heard } = await start();
    const seen = sc.accumulator(0);
    const count = await texts(sc, ROWS, nearlyDistinct)
      .reduceByKey((a, b) => (seen.add(1) ? a : b))
      .count();
    expect([shuffled(heard), seen.value]).toEqual([count, ROWS / 50]);
  });
});
