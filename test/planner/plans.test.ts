import { describe, expect, test } from "bun:test";
import { join } from "node:path";
import { FileSystem } from "@hibana/core";
import * as Layer from "effect/Layer";
import { createContext } from "hibana";
import { messageOf, useFiles } from "../support/files.ts";
import { listed } from "./listed-store.ts";

const files = useFiles();

const ITEMS = Array.from({ length: 40 }, (_, n) => ({
  id: BigInt(n),
  n,
  note: `note ${n}`,
  user: { city: n % 2 ? "Oslo" : "Lima", age: n },
  month: `m${Math.floor(n / 10)}`,
}));

async function saved(options = {}) {
  const dir = join(files.folder(), "items");
  await files.sc.parallelize(ITEMS, 4).saveAsParquet(dir, options);
  return dir;
}

/** An action's value, and its tasks' metrics added up. */
async function measured(action) {
  const totals = {};
  const stop = files.sc.addListener(({ _tag, metrics }) => {
    for (const name in _tag === "TaskEnded" ? metrics : {}) totals[name] = (totals[name] ?? 0) + metrics[name];
  });
  return { value: await action.finally(stop), ...totals };
}

const notesOf = async (rdd) => (await rdd.explain()).match(/(?<=\| {6}).*/g);

describe("fields", () => {
  const cityOf = ({ user: { city } }) => city;
  const field = "note";
  test.each([
    ["a helper that destructures", (rows) => rows.map(cityOf), "user.city"],
    ["a spread", (rows) => rows.map((row) => ({ ...row, next: row.n + 1 })).map((row) => row.id), "id, n"],
    [
      "a captured key and a condition",
      (rows) => rows.map((row) => (row.n > 3 ? row[field] : row.user?.age)),
      "n, note, user.age",
    ],
    ["flatMap", (rows) => rows.flatMap((row) => [row, row]).map((row) => row.n), "n"],
    [
      "a group",
      (rows) => rows.groupBy(cityOf).mapValues((own) => own.reduce((sum, { n }) => sum + n, 0)),
      "n, user.city",
    ],
    [
      "a reducer",
      (rows) =>
        rows
          .keyBy(cityOf)
          .reduceByKey((a, b) => (a.n > b.n ? a : b))
          .map(([, row]) => row.id),
      "id, n, user.city",
    ],
    [
      "topByKey",
      (rows) =>
        rows
          .keyBy(cityOf)
          .topByKey(2, (row) => row.n)
          .mapValues(([best]) => best.id),
      "id, n, user.city",
    ],
    ["a sort", (rows) => rows.sortBy((row) => row.n).map((row) => row.note), "n, note"],
  ])("are followed through %s", async (_, use, fields) => {
    expect(await notesOf(use(files.sc.parquet(await saved())))).toContain(`reads ${fields}`);
  });

  test("a join's shuffles carry only what is used after it", async () => {
    const rows = files.sc.parquet(await saved());
    const left = rows.filter((row) => row.note !== "").keyBy((row) => row.n);
    const joined = left.join(rows.keyBy((row) => row.user.age)).map(([, [a, b]]) => [a.id, b.month]);
    expect((await notesOf(joined)).filter((note) => note.startsWith("shuffles"))).toEqual([
      "shuffles key, value.id",
      "shuffles key, value.month",
    ]);
    const whole = left.join(rows.keyBy((row) => row.user.age));
    expect((await measured(joined.collect())).shuffleWriteBytes).toBeLessThan(
      (await measured(whole.collect())).shuffleWriteBytes / 2,
    );
  });

  test("a callback that needs every field is named by its line, with the reason", async () => {
    const line = Number(/plans\.test\.ts:(\d+)/.exec(new Error().stack)[1]);
    const rdd = files.sc.parquet(await saved()).map((row) => structuredClone(row).n);
    expect(await notesOf(rdd)).toEqual([
      `reads every field (test/planner/plans.test.ts:${line + 1}: it is passed to structuredClone(), whose code is not followed)`,
    ]);
  });

  test("a later action finds other fields of a shuffle, and no effect happens twice", async () => {
    const calls = files.sc.accumulator(0);
    const rows = files.sc.parquet(await saved());
    const counted = rows.filter(() => calls.add(1) ?? true);
    for (const source of [rows, counted]) {
      const sorted = source
        .keyBy((row) => row.n)
        .partitionBy(1)
        .values();
      expect(await sorted.map((row) => row.n).sum()).toBe(780);
      expect(await sorted.collect()).toEqual(ITEMS);
      expect((await measured(sorted.map((row) => row.note).collect())).inputRecords).toBe(0);
    }
    expect(calls.value).toBe(40);
  });
});

test("an array's own object is found in it, by a step that could run on columns", async () => {
  const pairs = files.sc.parquet(await saved()).map((row) => [row.month, [row.user, { age: 9 }]]);
  const places = pairs.partitionBy(1).map(([, both]) => [both.indexOf(both[0].age > 9 ? both[0] : both[1]), 1]);
  expect(Object.fromEntries(await places.reduceByKey((a, b) => a + b).collect())).toEqual({ 0: 30, 1: 10 });
});

describe("rows", () => {
  test("row groups are skipped by a captured bound, and the partitions stay", async () => {
    const from = 35;
    const late = files.sc.parquet(await saved()).filter((row) => row.n >= from);
    const sizes = late.glom().map((rows) => rows.length);
    expect(await measured(sizes.collect())).toMatchObject({ inputRecords: 10, skippedRecords: 30 });
    expect((await sizes.collect()).length).toBe(await late.getNumPartitions());
  });

  test("row groups are skipped by a date that the callback makes with Date.UTC", async () => {
    const dir = join(files.folder(), "days");
    const days = files.sc.range(0, 40, 1, 4).map((n) => ({ day: new Date(Date.UTC(2027, 0, 1 + n)) }));
    await days.saveAsParquet(dir);
    const late = files.sc.parquet(dir).filter(({ day }) => day >= new Date(Date.UTC(2027, 1, 1)));
    expect(await measured(late.count())).toMatchObject({ value: 9, skippedRecords: 30 });
  });

  test("folders are skipped by name", async () => {
    const one = files.sc
      .parquet(await saved({ partitionBy: "month" }))
      .filter((row) => row.n > 0 && row.month === "m2");
    expect(await notesOf(one)).toContain("skips 3 of 4 files by their folders' names");
    expect(await measured(one.count())).toMatchObject({ value: 10, inputRecords: 10, skippedRecords: 0 });
  });

  test("a remote store's skipped folders are not listed, unless partitions, types or unseen headers could matter", async () => {
    const schemes = { folder: { module: import.meta.resolve("./listed-store.ts"), export: "listedStore" } };
    await using sc = await createContext({
      master: "local[1]",
      plugins: { fileSystem: Layer.succeed(FileSystem, { schemes }) },
    });
    const dir = files.folder({ "month=m1/a.csv": "n,x\n1,1\n", "month=m2/a.csv": "n,x\n2,2\n" });
    const inMonth = (rows, month) => rows.filter((row) => row.month === month);
    const named = { header: ["n", "x"], skipLines: 1 };
    const one = inMonth(sc.csv(`folder://${dir}`, named), "m2");
    const months = () => [...new Set(listed.splice(0).flatMap((path) => /month=(\w+)/.exec(path)?.[1] ?? []))].sort();
    expect(await one.collect()).toEqual([{ n: "2", x: "2", month: "m2" }]);
    expect(months()).toEqual(["m2"]);
    expect(await one.getNumPartitions()).toBe(await sc.csv(dir).getNumPartitions());
    expect(months()).toEqual(["m1", "m2"]);
    expect(await inMonth(sc.csv(`folder://${dir}`, named), "none").count()).toBe(0);
    const mixed = files.folder({ "month=m1/a.csv": "n,month\n1,m2\n", "month=m2/a.csv": "n,x\n2,2\n" });
    expect(await inMonth(sc.csv(`folder://${mixed}`), "m2").count()).toBe(2);
    // A skipped file still widens a column.
    const table = files.folder();
    await sc.parallelize([{ n: 1n }], 1).saveAsParquet(join(table, "month=m1"));
    await sc.parallelize([{ n: 2 }], 1).saveAsParquet(join(table, "month=m2"), { schema: { n: "int32" } });
    expect(await inMonth(sc.parquet(`folder://${table}`), "m2").collect()).toEqual([{ n: 2n, month: "m2" }]);
  });

  test("a record's own field counts, whatever its folder is called", async () => {
    const dir = files.folder({ "kind=a/1.jsonl": '{"kind":"b"}\n', "kind=b/1.jsonl": '{"n":1}\n' });
    expect(
      await files.sc
        .jsonLines(dir)
        .filter((row) => row.kind === "b")
        .count(),
    ).toBe(2);
  });

  test("no row is skipped that an earlier callback would throw for", async () => {
    const checked = files.sc.parquet(await saved()).map((row) => {
      if (row.n === 3) throw new Error("three");
      return row;
    });
    expect(await messageOf(checked.filter((row) => row.n > 35).count())).toContain("three");
  });
});

describe.each([true, false])("with optimizer.enabled %p, === with another type fails", (enabled) => {
  test("for dates and text, unless the callback asks which it has", async () => {
    await using sc = await createContext({ master: "local[1]", conf: { "optimizer.enabled": enabled } });
    for (const options of [{}, { partitionBy: "day" }]) {
      const dir = join(files.folder(), "days");
      await sc.parallelize([{ n: 1, day: new Date("2027-01-05") }]).saveAsParquet(dir, options);
      const count = (test) => sc.parquet(dir).filter(test).count();
      expect(await messageOf(count(({ day }) => day === "2027-01-05"))).toMatch(
        /"day" is a date in .*compare day\.toISOString\(\)\.slice\(0, 10\) instead/,
      );
      expect(await count(({ day }) => day.toISOString().slice(0, 10) === "2027-01-05")).toBe(1);
      expect(await count(({ day }) => day instanceof Date || day === "2027-01-05")).toBe(1);
    }
  });

  test("beside code that is not followed, unless that or an assignment could convert the field", async () => {
    await using sc = await createContext({ master: "local[1]", conf: { "optimizer.enabled": enabled } });
    const rows = sc.parquet(await saved());
    const count = (test) => rows.filter(test).count();
    expect(await messageOf(count((row) => structuredClone(row.user) && row.id === 7))).toContain("compare with 7n");
    expect(await count((row) => Object.assign(row, { id: row.n }) && row.id === 7)).toBe(1);
    const converted = (row) => {
      row.id = Number(row.id);
      return row;
    };
    expect(await count((row) => converted(row) && row.id === 7)).toBe(1);
    expect(await count((row) => converted({ ...row }).id === 7)).toBe(1);
    expect(await count((row) => converted(Object.values({ row })[0]) && row.id === 7)).toBe(1);
  });

  test("for a column, a cell, a folder and a cached dataset", async () => {
    await using sc = await createContext({ master: "local[1]", conf: { "optimizer.enabled": enabled } });
    const dir = await saved({ partitionBy: "month" });
    expect(
      await messageOf(
        sc
          .parquet(dir)
          .filter((row) => row.id === 7)
          .count(),
      ),
    ).toMatch(
      /plans\.test\.ts:\d+: "id" is a bigint in .*never === the number 7\. To fix it, compare with 7n, or convert/,
    );
    expect(
      await messageOf(
        sc
          .parquet(dir)
          .filter((row) => row.month === 7)
          .count(),
      ),
    ).toContain('compare with "7"');
    const cells = sc.csv(files.file("a.csv", "year,n\n2024,1\n"));
    expect(await messageOf(cells.filter(({ year }) => year === 2024).count())).toContain('compare with "2024"');
    const kept = sc
      .parquet(dir)
      .keyBy((row) => row.n)
      .cache();
    await kept.count();
    expect(await messageOf(kept.filter(([, row]) => row.user.age === "7").count())).toContain('"user.age" is a number');
    // Code that allows for both types is no mistake.
    expect(
      await sc
        .parquet(dir)
        .filter((row) => row.id === 7 || row.id === 7n)
        .count(),
    ).toBe(1);
    expect(
      await sc
        .parquet(dir)
        .filter((row) => row.id === null)
        .count(),
    ).toBe(0);
  });
});
