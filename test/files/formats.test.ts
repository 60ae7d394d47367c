import { describe, expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { createContext } from "hibana";
import { formatContract } from "hibana/testkit";
import { logfmt } from "../../examples/plugins/logfmt.ts";
import { failure, messageOf, tree, useFiles } from "../support/files.ts";

const fixture = (name) => ({ module: import.meta.resolve("../fixtures/formats.ts"), export: name });
const others = ["doubles", "cutBlindly", "ignoresSchema", "readOnly", "missing"].map((name) => [name, fixture(name)]);
const t = useFiles({ plugins: { formats: { logfmt, ...Object.fromEntries(others) } } });

const rows = Array.from({ length: 300 }, (_, n) => ({ id: `${n}`, note: `a "note",\nin 火花 ${n}` }));
const numbers = rows.map((_, n) => n / 3);

/** The rules of the contract that a format breaks. */
async function breaches(name, records) {
  const broken = [];
  for (const [rule, check] of Object.entries(formatContract(t.sc, name, records))) {
    await check().catch((error) => broken.push(`${rule}: ${error.message}`));
  }
  return broken;
}

describe("the contract", () => {
  test.each([
    ["text", rows.map(({ id }) => `line ${id}`)],
    ["jsonLines", rows],
    ["csv", rows],
    ["parquet", rows],
    ["object", rows.map((row) => new Map([[row, 1n]]))],
    ["logfmt", rows],
    ["doubles", numbers],
  ])("holds for %s", async (name, records) => expect(await breaches(name, records)).toEqual([]));

  test.each([
    ["cutBlindly", "wherever the files are cut"],
    ["ignoresSchema", "applies a schema"],
  ])("catches %s", async (name, rule) => {
    expect((await breaches(name, numbers)).join()).toContain(rule);
  });
});

describe("a plugin's format", () => {
  test("gets globs, partition folders, compression and paths", async () => {
    const dir = `${t.folder()}/out`;
    const entries = ["a", "b"].map((day, n) => ({ n, day }));
    await t.sc.parallelize(entries, 1).saveAs("logfmt", dir, { partitionBy: "day", compression: "gzip" });
    expect(Object.keys(tree(dir))).toEqual(["_SUCCESS", "day=a/part-00000.log.gz", "day=b/part-00000.log.gz"]);
    expect(await t.sc.read("logfmt", `${dir}/*=b/*.gz`, { pathField: "file" }).collect()).toEqual([
      { n: 1, day: "b", file: `${dir}/day=b/part-00000.log.gz` },
    ]);
  });

  test("gets bad records, with their lines", async () => {
    const path = t.file("app.log.gz", gzipSync('a=1\n\nno pairs\nb="2"\n'));
    expect(await messageOf(t.sc.read("logfmt", path).count())).toContain(`${path}, line 3: expected key=value pairs`);
    expect(await t.sc.read("logfmt", path, { onBadRecord: "skip" }).collect()).toEqual([{ a: 1 }, { b: "2" }]);
  });

  test("leaves nothing when it fails to write", async () => {
    const dir = t.folder();
    const save = t.sc.parallelize([{ a: 1 }, { "b c": 2 }], 2).saveAs("logfmt", `${dir}/out`);
    expect(await messageOf(save)).toContain('logfmt cannot hold the key "b c"');
    expect(readdirSync(dir).flatMap((name) => Object.keys(tree(`${dir}/${name}`)))).toEqual([]);
  });

  test("has its own options checked, and given to it", async () => {
    const dir = t.folder();
    await t.sc.parallelize([1, 2]).saveAs("doubles", dir);
    expect(await t.sc.read("doubles", dir, { scale: 10 }).collect()).toEqual([10, 20]);
    expect(await messageOf(t.sc.read("doubles", dir, { scale: "10" }).count())).toContain('"scale": expected a number');
    expect(await messageOf(t.sc.read("doubles", dir, { scael: 1 }).count())).toContain('Did you mean "scale"?');
    expect(await messageOf(t.sc.read("doubles", dir, { encoding: "utf-8" }).count())).toContain("no option");
  });

  test("has its settings checked, and given to its tasks", async () => {
    const plugins = { formats: { logfmt } };
    await using sc = await createContext({ master: "local[1]", plugins, conf: { "logfmt.numbers": false } });
    expect(await sc.read("logfmt", t.file("app.log", "a=1")).collect()).toEqual([{ a: "1" }]);
    expect(await messageOf(createContext({ plugins, conf: { "logfmt.numbers": 3 } }))).toContain("true or false");
  });

  test.each([
    ["logfnt", 'plugins.formats has no format "logfnt". Did you mean "logfmt"?'],
    ["constructor", 'no format "constructor"'],
    ["readOnly", 'The format "readOnly" cannot write files.'],
    ["binary", 'The format "binary" cannot write files.'],
    ["missing", 'has no export named "missing"'],
  ])("%s is refused before anything is written", async (name, message) => {
    const dir = t.folder();
    const error = await failure(t.sc.range(3).saveAs(name, `${dir}/out`));
    expect([error._tag, error.message, readdirSync(dir)]).toEqual(["UsageError", expect.stringContaining(message), []]);
  });

  test("must say where it is", async () => {
    const plugins = { formats: { inline: { read: () => [] } } };
    expect(await messageOf(createContext({ plugins }))).toContain("plugins.formats must give { module");
  });
});

test("a format that replaces a built-in one is not used for checkpoints", async () => {
  await using sc = await createContext({ master: "local[1]", plugins: { formats: { object: logfmt } } });
  const dir = t.folder();
  await sc.parallelize([{ a: 1 }], 1).saveAsObjectFile(`${dir}/out`);
  expect(tree(`${dir}/out`)).toEqual({ _SUCCESS: "", "part-00000.log": "a=1\n" });
  sc.setCheckpointDir(`${dir}/checkpoints`);
  const kept = sc.parallelize([new Set([1n])], 1).checkpoint();
  expect([await kept.collect(), await kept.collect()]).toEqual([[new Set([1n])], [new Set([1n])]]);
  expect(Object.values(tree(`${dir}/checkpoints`)).join()).toContain("HBNOBJ");
});
