import { describe, expect, test } from "bun:test";
import { cpSync, readdirSync, utimesSync } from "node:fs";
import { nanosOf, preciseDate } from "@hibana/records";
import { messageOf, tree, useFiles } from "../support/files.ts";

const t = useFiles();
const byN = async (rdd) => (await rdd.collect()).toSorted((a, b) => a.n - b.n);
const numbered = (keys, from = 0) => keys.map((key, n) => ({ n: from + n, key }));
const foldersIn = (dir) =>
  readdirSync(dir)
    .filter((name) => name.includes("="))
    .sort();
const day = (text) => new Date(text);

function firstRelease(name) {
  const dir = t.folder();
  cpSync(`${import.meta.dirname}/../fixtures/saved-v1/${name}`, dir, { recursive: true });
  return dir;
}

describe.each(["parquet", "jsonLines"])("in %s", (format) => {
  const save = (out, records, options) =>
    t.sc.parallelize(records, 2).saveAs(format, out, { partitionBy: "key", ...options });

  test.each([
    [[7, 10, null]],
    [[1.5, -1e21, Number.NaN, -Infinity]],
    [[true, false]],
    [[1n, -(2n ** 70n)]],
    [["7", "10"]],
    [["true", "false"]],
    [["", null, "__HIBANA_EMPTY__"]],
    [[day("2026-03-01"), day("-000001-01-01"), null]],
    [[day("2026-03-01"), day("2026-03-01T10:20:30.456Z")]],
    [[null]],
  ])("%p come back as they were, by any path", async (keys) => {
    const out = `${t.folder()}/out`;
    await save(out, numbered(keys));
    expect(foldersIn(out).filter((name) => name.endsWith("="))).toEqual([]);
    const folders = foldersIn(out).map((name) => `${out}/${name}`);
    const parts = Object.keys(tree(out)).flatMap((name) => (name === "_SUCCESS" ? [] : `${out}/${name}`));
    for (const paths of [out, `${out}/key=*`, folders, parts]) {
      expect(await byN(t.sc.read(format, paths))).toEqual(numbered(keys));
    }
  });

  test("whole days are named as days, and each record has a Date of its own", async () => {
    const out = `${t.folder()}/out`;
    await save(out, numbered([day("2026-03-01"), day("2026-03-01"), day("2026-03-01"), day("2026-03-01")]));
    expect(foldersIn(out)).toEqual(["key=2026-03-01"]);
    const later = t.sc.read(format, out).map(({ key }) => key.setUTCDate(key.getUTCDate() + 1));
    expect(await later.distinct().collect()).toEqual([+day("2026-03-02")]);
  });

  test("a field has one type, in one save and across saves", async () => {
    const out = `${t.folder()}/out`;
    expect(await messageOf(save(out, numbered([7, "7"])))).toContain('"key" holds both a number and a string');
    await save(out, numbered([7]));
    await save(out, numbered([null], 1), { mode: "append" });
    for (const mode of ["append", "overwrite"]) {
      expect(await messageOf(save(out, numbered(["8"]), { mode }))).toContain(`is a number in ${out}, but a string`);
    }
    expect(await byN(t.sc.read(format, out))).toEqual(numbered([7, null]));
    await save(out, numbered([2n ** 60n], 2), { mode: "append" });
    expect(await byN(t.sc.read(format, out))).toEqual(numbered([7n, null, 2n ** 60n]));
    const texts = await byN(t.sc.read(format, out, { folderTypes: false }));
    expect(texts).toEqual(numbered(["7", null, String(2n ** 60n)]));
  });
});

test("digits below a millisecond are kept, in folders' names and in text", async () => {
  const dir = t.folder();
  const fine = () =>
    t.sc.parallelize(
      [1000, 1].map((nanos, n) => ({ n, key: preciseDate(-1, nanos) })),
      1,
    );
  const texts = ["1969-12-31T23:59:59.999001Z", "1969-12-31T23:59:59.999000001Z"];
  for (const format of ["parquet", "jsonLines"]) {
    await fine().saveAs(format, `${dir}/${format}`, { partitionBy: "key" });
    const back = await byN(t.sc.read(format, `${dir}/${format}`));
    expect(back.map(({ key }) => [key.getTime(), nanosOf(key)])).toEqual([
      [-1, 1000],
      [-1, 1],
    ]);
  }
  for (const format of ["csv", "jsonLines"]) {
    await fine().saveAs(format, `${dir}/text-${format}`);
    expect((await byN(t.sc.read(format, `${dir}/text-${format}`))).map(({ key }) => key)).toEqual(texts);
  }
});

test("declared column types decide", async () => {
  const out = `${t.folder()}/out`;
  const save = (key, type) =>
    t.sc
      .parallelize([{ n: 0, key }])
      .saveAsParquet(`${out}/${type}`, { partitionBy: "key", schema: { n: "int32", key: type } });
  expect(await messageOf(save(day("2026-03-01T10:00Z"), "date"))).toContain('"key" is declared "date"');
  await Promise.all([save(day("2026-03-01"), "date"), save(day("2026-03-01"), "timestamp"), save(7, "int64")]);
  expect(foldersIn(`${out}/date`)).toEqual(["key=2026-03-01"]);
  expect(foldersIn(`${out}/timestamp`)).toEqual(["key=2026-03-01T00%3A00%3A00.000Z"]);
  expect(await t.sc.parquet(`${out}/int64`).collect()).toEqual([{ n: 0, key: 7n }]);
});

describe("in another program's folders", () => {
  const sparkFolder = (names, extension = "json", contentOf = (n) => `{"n":${n}}`) =>
    t.folder({
      _SUCCESS: "",
      ...Object.fromEntries(
        names.map((name, n) => [
          `key=${name}/part-00000-1b4e28ba-2fa1-11d2-883f-0016d3cca427.c000.${extension}`,
          contentOf(n),
        ]),
      ),
    });

  test.each([
    [
      ["2024", "-1", "0", "__HIVE_DEFAULT_PARTITION__"],
      [2024, -1, 0, null],
    ],
    [
      ["1", "9007199254740993"],
      [1n, 9007199254740993n],
    ],
    [
      ["true", "false"],
      [true, false],
    ],
    ...[
      ["09", "10"],
      ["1", "x"],
      ["1", "1.5"],
      ["-0"],
      ["1e3"],
      ["True"],
      ["1", "true"],
      ["1", ""],
      ["2026-03-01"],
    ].map((names) => [names, names]),
  ])("%p are %p", async (names, keys) => {
    expect(await byN(t.sc.jsonLines(sparkFolder(names)))).toEqual(numbered(keys));
  });

  test("files that modifiedAfter leaves out count too", async () => {
    const dir = sparkFolder(["09", "10"]);
    utimesSync(`${dir}/${Object.keys(tree(dir))[1]}`, 1, 1);
    expect(await t.sc.jsonLines(dir, { modifiedAfter: new Date(5000) }).collect()).toEqual([{ n: 1, key: "10" }]);
  });

  test("CSV's fields are text", async () => {
    expect(await t.sc.csv(sparkFolder(["7"], "csv", (n) => `n\n${n}`)).collect()).toEqual([{ n: "0", key: "7" }]);
  });

  test("a save adds to the field's type, and overwrites a folder however it is spelled", async () => {
    const [years, words] = [sparkFolder(["2024"]), sparkFolder(["a%20b+c"])];
    await t.sc.parallelize(numbered([2025], 1)).saveAsJsonLines(years, { partitionBy: "key", mode: "append" });
    expect(await byN(t.sc.jsonLines(years))).toEqual(numbered([2024, 2025]));
    await t.sc.parallelize(numbered(["a b+c"], 5)).saveAsJsonLines(words, { partitionBy: "key", mode: "overwrite" });
    expect(await byN(t.sc.jsonLines(words))).toEqual(numbered(["a b+c"], 5));
  });
});

describe("what release 0.1.0 saved", () => {
  test("has folder fields of text, also after it is overwritten in part", async () => {
    const dir = firstRelease("parquet");
    const second = { n: 2, zip: "10002", day: "2026-03-02T00:00:00.000Z" };
    expect(await byN(t.sc.parquet(dir))).toEqual([{ n: 1, zip: "10001", day: "2026-03-01T00:00:00.000Z" }, second]);
    const records = [3, 1].map((date, n) => ({ n: n + 3, zip: "10001", day: day(`2026-03-0${date}`) }));
    await t.sc.parallelize(records).saveAsParquet(dir, { partitionBy: ["zip", "day"], mode: "overwrite" });
    const asText = records.map((record) => ({ ...record, day: record.day.toISOString() }));
    expect(await byN(t.sc.parquet(dir))).toEqual([second, ...asText]);
  });

  test("keeps its folder for empty text", async () => {
    const dir = firstRelease("jsonl");
    expect(await byN(t.sc.jsonLines(dir))).toEqual(numbered(["", "7"], 1));
    await t.sc.parallelize([{ n: 3, key: "" }]).saveAsJsonLines(dir, { partitionBy: "key", mode: "overwrite" });
    expect(await byN(t.sc.jsonLines(dir))).toEqual(numbered(["7", ""], 2));
  });

  test("loses the apostrophes that it gave CSV, beside parts that were appended since", async () => {
    const dir = firstRelease("csv");
    const texts = ["=1+1", "+44 20 7946 0000", "@ada", "'@home'", "'=1", "-5", "\tx", "'tis"];
    const read = async () => (await t.sc.csv(dir).collect()).map((record) => record["@text"]).sort();
    expect(await read()).toEqual([...texts, "-1,50"].sort());
    const more = t.sc.parallelize(texts.map((text) => ({ "@text": text })));
    for (const escapeFormulas of [true, false, true]) await more.saveAsCsv(dir, { mode: "append", escapeFormulas });
    expect(await read()).toEqual([...texts, ...texts, ...texts, ...texts, "-1,50"].sort());
  });
});
