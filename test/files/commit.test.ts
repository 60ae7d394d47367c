import { describe, expect, test } from "bun:test";
import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { cpSync, existsSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { processIdScope } from "@hibana/runtime";
import * as Layer from "effect/Layer";
import { createContext, TaskContext } from "hibana";
import { FileSystem } from "hibana/core";
import { failure, messageOf, tree, useFiles } from "../support/files.ts";

const t = useFiles();
const old = { "out/part-00000": "1\n", "out/part-00001": "2\n", "out/part-00002": "3\n", "out/_SUCCESS": "" };

function failingAt(bad) {
  return t.sc.range(0, 4, 1, 2).map((n) => {
    if (n === bad) throw new Error("bad row");
    return n;
  });
}

test("an existing output is refused before any work", async () => {
  const dir = t.folder(old);
  const before = tree(dir);
  expect(await failure(failingAt(0).saveAsTextFile(`${dir}/out`))).toMatchObject({
    _tag: "FileError",
    path: `${dir}/out`,
  });
  expect(await messageOf(failingAt(0).saveAsTextFile(`${dir}/out/part-00000`, { mode: "overwrite" }))).toContain(
    "is a file",
  );
  expect(await messageOf(failingAt(0).saveAsTextFile(`${dir}/out`, { mode: "overwite" }))).toContain('"overwrite"');
  expect(tree(dir)).toEqual(before);
});

test("the working folder is never overwritten", async () => {
  const dir = t.folder({ "project/job.ts": "" });
  const cwd = process.cwd();
  process.chdir(`${dir}/project`);
  try {
    for (const path of [".", ".."])
      expect(await messageOf(failingAt(0).saveAsTextFile(path, { mode: "overwrite" }))).toContain("would erase");
  } finally {
    process.chdir(cwd);
  }
});

test("a failed job changes nothing", async () => {
  const dir = t.folder(old);
  const before = tree(dir);
  for (const mode of ["append", "overwrite"])
    expect(await messageOf(failingAt(3).saveAsTextFile(`${dir}/out`, { mode }))).toContain("bad row");
  expect(await messageOf(failingAt(3).saveAsTextFile(`${dir}/new`))).toContain("bad row");
  expect(tree(dir)).toEqual(before);
  expect(readdirSync(dir)).toEqual(["out"]);
});

test("overwrite leaves no stale parts, even when the output is the input", async () => {
  const out = `${t.folder(old)}/out`;
  await t.sc
    .textFile(out)
    .map((line) => `${line}0`)
    .coalesce(1)
    .saveAsTextFile(out, { mode: "overwrite" });
  expect(tree(out)).toEqual({ _SUCCESS: "", "part-00000": "10\n20\n30\n" });
});

test("saves that run at once do not disturb each other", async () => {
  const dir = t.folder();
  const save = (n, out, mode) => t.sc.parallelize([n], 1).saveAsTextFile(`${dir}/${out}`, { mode });
  await Promise.all([1, 2, 3].map((n) => save(n, "appended", "append")));
  expect((await t.sc.textFile(`${dir}/appended`).collect()).sort()).toEqual(["1", "2", "3"]);
  const outcomes = await Promise.allSettled([1, 2].map((n) => save(n, "once", "error")));
  const winners = [1, 2].filter((_, index) => outcomes[index].status === "fulfilled");
  expect(winners).toHaveLength(1);
  expect(tree(`${dir}/once`)).toEqual({ _SUCCESS: "", "part-00000": `${winners[0]}\n` });
});

test("a retried task adds no rows", async () => {
  const out = `${t.folder()}/out`;
  const flaky = t.sc.range(0, 20_000, 1, 2).map((n) => {
    if (n % 10_000 === 9_000 && TaskContext.get().attemptNumber < 2) throw new Error("try again");
    return n;
  });
  await flaky.saveAsTextFile(out);
  expect(readdirSync(out).sort()).toEqual(["_SUCCESS", "part-00000", "part-00001"]);
  expect(await t.sc.textFile(out).map(Number).collect()).toEqual(Array.from({ length: 20_000 }, (_, n) => n));
});

test("a speculative task adds no rows", async () => {
  const dir = t.folder();
  const conf = { speculation: true, "speculation.quantile": 0.5, "speculation.interval": "10ms" };
  await using sc = await createContext({ master: "local-cluster[2,1,256]", conf });
  const slow = sc.range(0, 4, 1, 4).mapPartitionsWithIndex(async function* (index, items) {
    yield* items;
    const { attemptNumber, signal } = TaskContext.get();
    if (index === 3 && attemptNumber === 0) await once(signal, "abort");
  });
  await slow.saveAsTextFile(`${dir}/out`);
  expect(await sc.textFile(`${dir}/out`).collect()).toEqual(["0", "1", "2", "3"]);
});

function startRun(...args) {
  const script = join(import.meta.dir, "../fixtures/killed-save.ts");
  return spawn(process.execPath, [script, ...args], { stdio: ["ignore", "pipe", "inherit"] });
}

test("a read waits for another application that is publishing", async () => {
  const out = `${t.folder(old)}/out`;
  const child = startRun(out, "overwrite", "paused");
  const exited = once(child, "exit");
  await once(child.stdout, "data");
  const reading = t.sc.textFile(`${out}/part-*`).collect().then(String);
  const early = await Promise.race([reading, Bun.sleep(300)]);
  const waking = setInterval(() => child.kill("SIGCONT"), 20);
  const [code] = await exited.finally(() => clearInterval(waking));
  expect([early, code, await reading]).toEqual([undefined, 0, "a,b"]);
});

describe("what release 0.1.0 left half published", () => {
  const staging = (host) => `out/_temporary-${host}-${2 ** 22 + 1}-${Date.now()}-0a1b2c3d`;
  const here = createHash("sha256").update(processIdScope()).digest("hex").slice(0, 8);
  const moves = [
    ["0-0", "part-00000"],
    ["1-0", "part-00001"],
  ];

  test.each([
    ["overwrite", "here", "a,b"],
    ["overwrite", "elsewhere", "a,b"],
    ["error", "here", "does not exist"],
    ["error", "elsewhere", "a,b"],
  ])("in mode %s, %s, reads as: %s", async (mode, where, expected) => {
    const folder = staging(where === "here" ? here : "0badf00d");
    const stale = mode === "overwrite" ? ["part-00002", "sub"] : [];
    const dir = t.folder({
      ...(mode === "overwrite" && { "out/part-00001": "2\n", "out/part-00002": "3\n", "out/sub/x": "4\n" }),
      "out/part-00000": "a\n",
      [`${folder}/1-0`]: "b\n",
      [`${folder}/marker`]: "",
      [`${folder}/commit.json`]: JSON.stringify({ version: 1, mode, stale, moves }),
    });
    const read = await t.sc
      .textFile(`${dir}/out`)
      .collect()
      .then(String, ({ message }) => message.slice(-15, -1));
    expect(read).toBe(expected);
    expect(tree(dir)).toEqual(
      expected === "a,b" ? { "out/_SUCCESS": "", "out/part-00000": "a\n", "out/part-00001": "b\n" } : {},
    );
  });

  test("and had begun to undo, is undone", async () => {
    const folder = staging("0badf00d");
    const journal = { version: 1, mode: "append", stale: [], moves: moves.map(([from, to]) => [from, `${to}-job`]) };
    const dir = t.folder({ ...old, "out/part-00001-job": "b\n", [`${folder}/commit.json`]: JSON.stringify(journal) });
    expect(await t.sc.textFile(`${dir}/out`).collect()).toEqual(["1", "2", "3"]);
  });
});

test("a journal or manifest of a later release is refused by name", async () => {
  const journal = { [`_temporary-0badf00d-1-${Date.now()}-0a1b2c3d/commit.json`]: '{"version":9}' };
  for (const files of [journal, { _SUCCESS: '{"hibana":9}' }])
    expect(await messageOf(t.sc.textFile(t.folder({ "part-00000": "1", ...files })).count())).toContain("version 9");
});

describe("a run that is killed", () => {
  async function killedRun(...args) {
    expect((await once(startRun(...args), "exit"))[1]).toBe("SIGKILL");
  }
  const rerun = (out, mode) => t.sc.parallelize(["a", "b"], 2).saveAsTextFile(out, { mode });

  test.each(["writing", "publishing"])("while %s can be rerun", async (when) => {
    const out = `${t.folder()}/out`;
    await killedRun(out, "error", when);
    expect(existsSync(`${out}/_SUCCESS`)).toBe(false);
    expect(await messageOf(t.sc.textFile(out).count())).toContain("does not exist");
    await rerun(out, "error");
    expect(tree(out)).toEqual({ _SUCCESS: "", "part-00000": "a\n", "part-00001": "b\n" });
  });

  test("while appending adds nothing", async () => {
    const out = `${t.folder(old)}/out`;
    await killedRun(out, "append", "publishing");
    expect(await t.sc.textFile(out).collect()).toEqual(["1", "2", "3"]);
  });

  test.each([
    ["writing", ["1", "2", "3"]],
    ["publishing", ["a", "b"]],
  ])("while %s an overwrite leaves one whole output", async (when, expected) => {
    const out = `${t.folder(old)}/out`;
    await killedRun(out, "overwrite", when);
    expect(await t.sc.textFile(out).collect()).toEqual(expected);
  });

  test("while publishing shows no mixture by any path", async () => {
    const dir = t.folder({ "out/day=1/part-00000": "1\n", "out/day=1/part-00001": "2\n", "out/_SUCCESS": "" });
    await killedRun(`${dir}/out`, "overwrite", "publishing", "day");
    const parts = [0, 1].map((n) => `out/day=1/part-0000${n}`);
    for (const paths of [["out/day=1"], ["out/day=1/*"], ["*t/*/part-*"], ["**/part-*"], ["."], parts, ["latest"]]) {
      const copy = t.folder();
      cpSync(`${dir}/out`, `${copy}/out`, { recursive: true });
      if (paths[0] === "latest") symlinkSync(`${copy}/out/day=1`, `${copy}/latest`);
      const lines = await t.sc.textFile(paths.map((path) => `${copy}/${path}`)).collect();
      expect([paths, lines]).toEqual([paths, ['{"line":"a"}', '{"line":"b"}']]);
    }
  });

  test("while publishing leaves nothing to read of a subfolder that it removes", async () => {
    const out = `${t.folder({ ...old, "out/notes/2026/a": "1" })}/out`;
    await killedRun(out, "overwrite", "publishing");
    expect(await messageOf(t.sc.textFile(`${out}/notes/2026`).count())).toContain("does not exist");
  });
});

describe("partitionBy", () => {
  const byN = (records) => records.toSorted((a, b) => a.n - b.n);

  test("no value leaves the folder, and each comes back", async () => {
    const dir = t.folder();
    const keys = [
      "..",
      "../../up",
      "/abs",
      "a\\b",
      "a=b",
      "100%",
      "%41",
      "",
      " ",
      "é\n",
      "__HIVE_DEFAULT_PARTITION__",
      null,
    ];
    const records = keys.map((_key, n) => ({ n, _key }));
    await t.sc.parallelize(records, 2).saveAsJsonLines(`${dir}/out`, { partitionBy: "_key" });
    for (const path of Object.keys(tree(dir)))
      expect(path).toMatch(/^out\/(_SUCCESS|_key=[^/]*\/part-0000[01].jsonl)$/);
    expect(byN(await t.sc.jsonLines(`${dir}/out`).collect())).toEqual(records);
  });

  test("overwrite replaces only the folders that it writes", async () => {
    const out = `${t.folder()}/out`;
    const save = (records, parts) =>
      t.sc.parallelize(records, parts).saveAsCsv(out, { partitionBy: ["day", "hour"], mode: "overwrite" });
    await save(
      [
        { day: 1, hour: 1, n: 1 },
        { day: 1, hour: 2, n: 2 },
        { day: 1, hour: 2, n: 3 },
      ],
      3,
    );
    await save([{ day: 1, hour: 2, n: 4 }], 1);
    await save([], 1);
    expect(tree(out)).toEqual({
      _SUCCESS: expect.any(String),
      "day=1/hour=1/part-00000.csv": "n\n1\n",
      "day=1/hour=2/part-00000.csv": "n\n4\n",
    });
    expect(await t.sc.csv(`${out}/day=1/hour=2`).collect()).toEqual([{ day: "1", hour: "2", n: "4" }]);
  });

  test("a task writes one file for each of many folders", async () => {
    const out = `${t.folder()}/out`;
    const padding = "x".repeat(200);
    await t.sc
      .range(0, 100_000, 1, 1)
      .map((n) => ({ key: n % 50, n, padding }))
      .saveAsJsonLines(out, { partitionBy: "key" });
    expect(Object.keys(tree(out))).toHaveLength(51);
    expect(
      await t.sc
        .jsonLines(`${out}/key=49`)
        .map(({ n }) => n)
        .collect(),
    ).toEqual(Array.from({ length: 2000 }, (_, i) => i * 50 + 49));
    expect(await t.sc.jsonLines(out).count()).toBe(100_000);
  });

  test("mistakes are named, and change nothing", async () => {
    const dir = t.folder(old);
    const before = tree(dir);
    const save = (record, out, partitionBy) =>
      messageOf(t.sc.parallelize([record]).saveAsJsonLines(`${dir}/${out}`, { partitionBy, mode: "overwrite" }));
    expect(await save({ day: 1 }, "new", "dya")).toContain('No record has the field "dya"');
    expect(await save({ day: [1] }, "new", "day")).toContain("must be a primitive or a date");
    expect(await save({ day: "x".repeat(300) }, "new", "day")).toContain("longer than 255 bytes");
    expect(await save({ day: 1 }, "out", "day")).toContain('does not fit partitionBy ["day"]');
    expect(tree(dir)).toEqual(before);
  });
});

test.each(["local[2]", "local-cluster[2,1,256]"])("a user's file system serves every format on %s", async (master) => {
  const schemes = { folder: { module: import.meta.resolve("../fixtures/folder-store.ts"), export: "folderStore" } };
  await using sc = await createContext({ master, plugins: { fileSystem: Layer.succeed(FileSystem, { schemes }) } });
  const url = `folder://${t.folder()}`;
  await sc.setCheckpointDir(`${url}/checkpoints`);
  await sc
    .parallelize([{ n: 1 }, { n: 2, note: "b" }], 2)
    .checkpoint()
    .saveAsParquet(`${url}/p`);
  await sc.parquet(`${url}/p`).saveAsCsv(`${url}/c`, { compression: "gzip" });
  expect(await sc.csv(`${url}/c/*.gz`).collect()).toEqual([
    { n: "1", note: "" },
    { n: "2", note: "b" },
  ]);
});
