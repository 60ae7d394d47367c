import { describe, expect, test } from "bun:test";
import { appendFileSync, readdirSync, statSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import * as Layer from "effect/Layer";
import { createContext } from "hibana";
import { FileSystem } from "hibana/core";
import { messageOf, tree, useFiles } from "../support/files.ts";

const t = useFiles();

describe("replace", () => {
  const start = [
    { country: "FR", year: 1, n: 1 },
    { country: "FR", year: 2, n: 2 },
    { country: "UK", year: 1, n: 3 },
  ];
  const options = { partitionBy: ["country", "year"], mode: "overwrite" };
  const read = async (out) =>
    (await t.sc.jsonLines(out).collect()).map(({ country, year, n }) => `${country} ${year} ${n}`);
  async function saved() {
    const out = `${t.folder()}/out`;
    await t.sc.parallelize(start, 2).saveAsJsonLines(out, options);
    return out;
  }

  test.each([
    ["all", ["FR 1 1"]],
    ["written", ["FR 1 1", "FR 2 2", "UK 1 3"]],
    [[{ country: "FR" }], ["FR 1 1", "UK 1 3"]],
    [[{ year: 1 }], ["FR 1 1", "FR 2 2"]],
    [
      [{ country: "FR", year: "1" }, { country: "UK" }, { country: "DE" }],
      ["FR 1 1", "FR 2 2"],
    ],
  ])("%j says which folders go, with rows or without", async (replace, expected) => {
    const out = await saved();
    await t.sc
      .jsonLines(out)
      .filter(({ n }) => n === 1)
      .saveAsJsonLines(out, { ...options, replace });
    expect(await read(out)).toEqual(expected);
    expect(readdirSync(out).includes("country=UK")).toBe(expected.includes("UK 1 3"));
  });

  test("is needed by a job that reads its output, however it does", async () => {
    const out = await saved();
    const before = tree(out);
    symlinkSync(out, `${out}-link`);
    await t.sc.setCheckpointDir(t.folder());
    const cut = t.sc.jsonLines(out).checkpoint();
    await cut.count();
    const shuffled = t.sc
      .parallelize(start)
      .union(t.sc.jsonLines(`${out}/*/year=1`))
      .repartition(2);
    for (const rows of [
      t.sc.jsonLines(out),
      t.sc.jsonLines(`${out}-link`),
      t.sc.jsonLines(`${out}/country=UK`),
      cut,
      shuffled,
    ])
      expect(await messageOf(rows.saveAsJsonLines(out, options))).toContain('replace: "all"');
    expect(tree(out)).toEqual(before);
    await t.sc.jsonLines(out).saveAsJsonLines(`${out}2`, options);
    expect(await read(`${out}2`)).toEqual(await read(out));
  });

  test("takes dates and nulls, and with all, another layout", async () => {
    const out = `${t.folder()}/out`;
    const days = [new Date("2027-01-03"), new Date("2027-01-04"), new Date("2027-01-05"), null];
    const byDay = { partitionBy: "day", mode: "overwrite" };
    await t.sc.parallelize(days.map((day, n) => ({ day, n }))).saveAsParquet(out, byDay);
    const replace = [{ day: "2027-01-03" }, { day: days[1] }, { day: null }];
    await t.sc.parallelize([{ day: days[0], n: 9 }]).saveAsParquet(out, { ...byDay, replace });
    expect(await t.sc.parquet(out).collect()).toEqual([
      { day: days[0], n: 9 },
      { day: days[2], n: 2 },
    ]);
    await t.sc.parquet(out).saveAsParquet(out, { partitionBy: "n", mode: "overwrite", replace: "all" });
    expect(readdirSync(out).sort()).toEqual(["_SUCCESS", "n=2", "n=9"]);
  });

  test("mistakes are named, and change nothing", async () => {
    const out = await saved();
    const before = tree(out);
    const save = (given) => messageOf(t.sc.parallelize(start).saveAsJsonLines(out, { ...options, ...given }));
    expect(await save({ replace: [{ country: "FR" }] })).toMatch(/country=UK.*does not list/);
    expect(await save({ replace: [{ contry: "FR" }] })).toContain('"contry"');
    expect(await save({ replace: "all", mode: "append" })).toContain('needs mode "overwrite"');
    expect(await save({ replace: "written", partitionBy: undefined })).toContain('needs "partitionBy"');
    for (const replace of ["some", [{}], [{ year: undefined }], { year: 1 }])
      expect(await save({ replace })).toContain("Bad value");
    expect(tree(out)).toEqual(before);
  });
});

test("an overwrite removes a link, and not what it leads to", async () => {
  const dir = t.folder({ "out/old/deep/x": "1", "out/.hidden": "2", "elsewhere/keep": "3" });
  symlinkSync(`${dir}/elsewhere`, `${dir}/out/link`);
  await t.sc.range(0, 1, 1, 1).saveAsTextFile(`${dir}/out`, { mode: "overwrite" });
  expect([readdirSync(`${dir}/out`).sort(), tree(`${dir}/elsewhere`)]).toEqual([
    ["_SUCCESS", "part-00000"],
    { keep: "3" },
  ]);
});

describe("sized parts", () => {
  // The records grow, and then some are far larger than their neighbours.
  const records = Array.from({ length: 12_000 }, (_, id) => ({
    id: String(id),
    text: Bun.hash(String(id))
      .toString(36)
      .repeat(id > 9000 && id % 97 === 0 ? 100 : 1 + Math.floor(id / 4000)),
  }));
  const cases = ["jsonLines", "jsonLines in gzip", "csv", "csv in zstd", "object", "text", "parquet"];
  const expected = (format) => (format === "text" ? records.map((record) => JSON.stringify(record)) : records);

  test.each(cases)("of %s", async (name) => {
    const [format, compression] = name.split(" in ");
    const rows = t.sc.parallelize(records, 2);
    const out = `${t.folder()}/out`;
    const counted = await rows.saveAs(format, out, { compression, maxRecordsPerFile: 2000 });
    expect(await Promise.all(counted.files.map((path) => t.sc.read(format, path).count()))).toEqual(
      Array(6).fill(2000),
    );
    expect(await t.sc.read(format, out).collect()).toEqual(expected(format));

    const result = await rows
      .coalesce(1)
      .saveAs(format, out, { compression, maxBytesPerFile: 20_000, mode: "overwrite" });
    const sizes = result.files.map((path) => statSync(path).size);
    expect(result).toMatchObject({ records: 12_000, bytes: sizes.reduce((sum, size) => sum + size) });
    expect(readdirSync(out).sort()).toEqual(["_SUCCESS", ...result.files.map((path) => basename(path))]);
    expect(Math.max(...sizes)).toBeLessThanOrEqual(20_000);
    expect(Math.min(...sizes.slice(0, -1))).toBeGreaterThan(15_000);
    expect(await t.sc.read(format, out).collect()).toEqual(expected(format));
  });

  test("keep their order in partition folders, appends and parts that are rewritten", async () => {
    const out = `${t.folder()}/out`;
    const rows = t.sc.range(0, 240, 1, 2).map((n) => ({ key: n % 20, n, ...(n % 50 === 0 && { note: "x" }) }));
    const { files, records } = await rows.saveAsCsv(out, { partitionBy: "key", mode: "append", maxRecordsPerFile: 4 });
    expect([files.length, records]).toEqual([80, 240]);
    const numbers = await t.sc
      .csv(`${out}/key=10`)
      .map(({ n }) => Number(n))
      .collect();
    expect(numbers).toEqual(Array.from({ length: 12 }, (_, i) => 10 + 20 * i));
  });

  test("give a record that is over the limit a file of its own", async () => {
    const { files } = await t.sc
      .parallelize(["a", "b".repeat(100), "c"], 1)
      .saveAsTextFile(t.folder(), { maxBytesPerFile: 10 });
    expect(files.map((path) => statSync(path).size)).toEqual([2, 101, 2]);
    expect(await messageOf(t.sc.range(0, 1).saveAsTextFile(t.folder(), { maxRecordsPerFile: 0 }))).toContain(
      "1 or more",
    );
  });
});

describe("new files only", () => {
  const [may, june] = [new Date("2026-05-01T00:00:00.123Z"), new Date("2026-06-01")];

  test("listFiles gives what a reader reads, and modifiedAfter what came later", async () => {
    const dir = t.folder({ "a.csv": "n\n1\n", "sub/b.csv": "n\n22\n", _hidden: "" });
    for (const [name, time] of [
      ["a.csv", may],
      ["sub/b.csv", june],
    ])
      utimesSync(`${dir}/${name}`, time, time);
    const listed = await t.sc.listFiles(dir);
    expect(listed.map(({ path, size }) => [path, size])).toEqual([
      [`${dir}/a.csv`, 4],
      [`${dir}/sub/b.csv`, 5],
    ]);
    expect(listed[1].modified).toEqual(june);
    expect(await t.sc.csv(dir, { modifiedAfter: listed[0].modified }).collect()).toEqual([{ n: "22" }]);
    for (const format of ["text", "csv", "jsonLines", "parquet", "object", "binary", "wholeText"])
      expect(await t.sc.read(format, [dir, `${dir}/*.new`], { modifiedAfter: june }).collect()).toEqual([]);
    expect(await t.sc.listFiles(dir, { modifiedAfter: may })).toEqual([listed[1]]);
    expect(await messageOf(t.sc.listFiles(dir, { modifiedAfter: "2026-05-01" }))).toContain("a valid Date");
    expect(await t.sc.listFiles(`${dir}/*.new`)).toEqual([]);
    expect(await messageOf(t.sc.listFiles(`${dir}/missing`))).toContain("does not exist");
    expect(await messageOf(t.sc.csv(dir, { modifiedAfter: "2026-05-01" }).count())).toContain("a valid Date");
  });

  test("a part is as new as its commit, however long before a task wrote it", async () => {
    const dir = t.folder();
    const slow = t.sc.range(0, 2, 1, 2).mapPartitionsWithIndex(async (index, numbers) => {
      if (index === 1)
        await Bun.sleep(200)
          .then(() => writeFileSync(`${dir}/meanwhile`, ""))
          .then(() => Bun.sleep(5));
      return numbers;
    });
    await slow.saveAsTextFile(`${dir}/out`);
    expect(await t.sc.textFile(`${dir}/out`, { modifiedAfter: statSync(`${dir}/meanwhile`).mtime }).count()).toBe(2);
  });

  test("a file system that gives no times says so", async () => {
    const module = import.meta.resolve("../fixtures/first-release-store.ts");
    const schemes = { lake: { module, export: "lakeStore", options: { root: t.folder({ "in/a": "1" }) } } };
    await using sc = await createContext({
      master: "local[1]",
      plugins: { fileSystem: Layer.succeed(FileSystem, { schemes }) },
    });
    expect(await messageOf(sc.listFiles("lake://in"))).toContain("does not say when");
    for (const key of ["a", "b"])
      await sc
        .parallelize([{ key }, { key: "c" }])
        .map((row) => ({ ...row, n: 1 }))
        .saveAsJsonLines("lake://out", { partitionBy: "key", mode: "overwrite", replace: "all" });
    expect(
      await sc
        .jsonLines("lake://out")
        .map(({ key }) => key)
        .collect(),
    ).toEqual(["b", "c"]);
  });
});

describe.each([3, 100_000, 1_500_000])("a file of %d lines that changes between two actions", (count) => {
  const text = Array.from({ length: count }, (_, n) => `${n}\n`).join("");
  async function afterChange(change) {
    const path = t.file("numbers.txt", text);
    utimesSync(path, 1, 1);
    const lines = t.sc.textFile(path);
    await lines.first();
    change(path);
    return lines.count().catch((error) => error.message);
  }

  test("is read as it was if it has only grown", async () => {
    expect(await afterChange((path) => appendFileSync(path, "more\n"))).toBe(count);
  });

  test("is an error if it was written again", async () => {
    const middle = `\n${Math.floor(count / 2)}\n`;
    const others = [`1000${text}`, text.replace(middle, `${middle}7`), text.replace(middle, middle.replace(/\d/, "9"))];
    if (text.length < 8e6) others.push(`${others[2]}more\n`);
    for (const other of others)
      expect(await afterChange((path) => writeFileSync(path, other))).toContain("not the file that was listed");
  });
});
