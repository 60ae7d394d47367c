import { expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { messageOf, useFiles } from "../support/files.ts";

const files = useFiles();

const PADDING = '{"n":0}\n'.repeat(20_000);
const ofKindB = (rows) => rows.filter((row) => row.kind === "b");
const skipsOf = async (rdd) => /skips (\d+ of \d+) files/.exec(await rdd.explain())?.[1];

test.each(["jsonLines", "json"])("%s skips only files that were seen whole to lack the field", async (format) => {
  const dir = files.folder({
    "kind=a/far.jsonl": `${PADDING}{"n":1,"kind":"b"}\n`,
    "kind=a/small.jsonl": '{"n":0,"note":"kind"}\n',
    "kind=a/spelled.jsonl": '{"n":2,"\\u006bind":"b"}\n',
    "kind=b/1.jsonl": '{"n":3}\n',
  });
  const rows = ofKindB(files.sc[format](dir));
  expect(await rows.map((row) => row.n).collect()).toEqual([1, 2, 3]);
  expect(await skipsOf(rows)).toBe("1 of 4");
});

test("each CSV file is skipped by its own header", async () => {
  const early = Array.from({ length: 1000 }, (_, n) => [`kind=a/${n}.csv`, "n,x\n0,0\n"]);
  const dir = files.folder({ ...Object.fromEntries(early), "kind=c/1.csv": "n,kind\n1,b\n2,c\n" });
  const rows = ofKindB(files.sc.csv(dir));
  expect(await rows.collect()).toEqual([{ n: "1", kind: "b" }]);
  expect(await skipsOf(rows)).toBe("1000 of 1001");
});

test("a save's parts are skipped at any size, but not a file that was put beside them", async () => {
  const dir = join(files.folder(), "saved");
  const records = ["a", "b"].map((kind) => ({ kind, note: "x".repeat(100_000) }));
  const save = (mode) => files.sc.parallelize(records, 1).saveAsJsonLines(dir, { partitionBy: "kind", mode });
  const add = (name) => writeFileSync(join(dir, "kind=a", name), `${PADDING}{"kind":"b"}\n`);
  const rows = () => ofKindB(files.sc.jsonLines(dir));
  await save();
  await save("append");
  add("extra.jsonl");
  expect([await rows().count(), await skipsOf(rows())]).toEqual([3, "2 of 5"]);

  const other = files.folder({ "kind=a/part-00007.jsonl": `${PADDING}{"kind":"b"}\n` });
  await files.sc.parallelize(records, 1).saveAsJsonLines(other, { partitionBy: "kind", mode: "append" });
  expect(await ofKindB(files.sc.jsonLines(other)).count()).toBe(2);
});

test("a folder's type refuses a comparison, unless records may have the field themselves", async () => {
  const of = (line) => files.sc.jsonLines(files.folder({ "kind=1/1.jsonl": line }));
  expect(await messageOf(ofKindB(of('{"n":1}\n')).count())).toContain("never ===");
  expect(await ofKindB(of('{"kind":"b"}\n')).count()).toBe(1);
  expect(await ofKindB(of(`${PADDING}{"kind":"b"}\n`)).count()).toBe(1);
});

test("a cell's type refuses a comparison, although no folder could match", async () => {
  const rows = ofKindB(files.sc.csv(files.folder({ "kind=a/1.csv": "n\n1\n" })));
  expect(await messageOf(rows.filter((row) => row.n === 1).count())).toContain("never ===");
});
