import { expect, test } from "bun:test";
import { gzipSync } from "node:zlib";
import * as fc from "fast-check";
import { createContext } from "hibana";
import { z } from "zod";
import { DocumentCutter } from "../../packages/io/src/json/documents.ts";
import { messageOf, useFiles } from "../support/files.ts";

const t = useFiles();
const read = (content, options) => t.sc.json(t.file("in.json", content), options).collect();
const records = [{ id: 1, text: 'a],"\\' }, { id: 2, list: [[], {}] }, { id: "台北" }];

test.each(
  Object.entries({
    "an array on one line": JSON.stringify(records),
    "an indented array with a BOM and CRLF": `\uFEFF${JSON.stringify(records, null, "\t").replaceAll("\n", "\r\n")}\r\n`,
    lines: records.map((record) => JSON.stringify(record)).join("\n"),
    "indented documents": records.map((record) => JSON.stringify(record, null, 2)).join("\n"),
    "documents with nothing between": records.map((record) => JSON.stringify(record)).join(""),
    "arrays in sequence": `${JSON.stringify(records.slice(0, 1))}[ ]\n${JSON.stringify(records.slice(1))}`,
  }),
)("sc.json reads %s", async (_, content) => {
  expect(await read(content)).toEqual(records);
  expect(await read(Buffer.from(content, "utf16le"), { encoding: "utf-16le" })).toEqual(records);
  expect(await read(gzipSync(content), { compression: "gzip" })).toEqual(records);
});

test("documents do not depend on where the stream is cut", () => {
  const property = fc.property(
    fc.array(fc.jsonValue()),
    fc.boolean(),
    fc.integer({ min: 1, max: 9 }),
    (values, isArray, step) => {
      const items = isArray ? values : values.filter((value) => !Array.isArray(value));
      const text = isArray ? JSON.stringify(items, null, 1) : items.map((item) => JSON.stringify(item)).join(" ");
      const cutter = new DocumentCutter((_, problem) => new Error(problem));
      const found = [];
      for (let at = 0; at < text.length; at += step) found.push(...cutter.cut(text.slice(at, at + step)));
      const documents = [...found, ...cutter.end()];
      expect(JSON.stringify(documents.map((document) => JSON.parse(document.text)))).toBe(JSON.stringify(items));
    },
  );
  fc.assert(property, { seed: 4, numRuns: 500 });
});

test("an array far longer than the limit for a record is streamed", async () => {
  await using sc = await createContext({ master: "local[1]", conf: { "files.maxLineSize": "1k" } });
  const items = Array.from({ length: 50_000 }, (_, n) => ({ n, é: "é" }));
  expect(await sc.json(t.file("in.json", JSON.stringify(items))).collect()).toEqual(items);
  const message = await messageOf(sc.json(t.file("in.json", `[1,\n{"a": "${"x".repeat(200_000)}"}]`)).count());
  expect(message).toMatch(/line 2: the record is longer.*files.maxLineSize/);
});

test("a damaged item is a bad record, with its line", async () => {
  const content = '[\n{"n": 1},\r\n{"n": x},\n{"n": "3"},\n{"n": 4} {"n": 5},\n]';
  const kept = await read(content, { schema: z.object({ n: z.number() }), onBadRecord: "keep" });
  expect(kept.map((record) => record.n ?? `line ${record.badRecord.line}`)).toEqual([
    1,
    "line 3",
    "line 4",
    "line 5",
    "line 6",
  ]);
});

test("a comment or a stray comma is one bad record", async () => {
  const kept = await read('// made in 2024 by "me\n[1,]\n# 5', { onBadRecord: "keep" });
  expect(kept.map((record) => record.badRecord?.reason ?? record)).toEqual([
    "JSON has no comments",
    1,
    "a comma has no item before or after it",
    "JSON has no comments",
  ]);
});

test.each([
  ['[\n{"n": 1},\n{"n": 2}', "line 1: the array that begins here is never closed"],
  ['{"n": 1}\n{"n": 2\n{"n": 3}', "line 2: the value that begins here is never closed"],
  ['{"n": 1}\n{"n": "2}\n{"n": "3}', "line 2: a string is not closed"],
  ['{"n": 1}}', 'line 1: "}" closes nothing'],
])("%p cannot be skipped past", async (content, message) => {
  expect(await messageOf(read(content, { onBadRecord: "skip" }))).toContain(message);
});

test("jsonLines sends a whole .json document to sc.json", async () => {
  const lines = (name, content) =>
    t.sc.jsonLines(t.file(name, content), { onBadRecord: "skip", minPartitions: 9 }).collect();
  for (const content of [
    "[1,2,3]",
    "\uFEFF\n [1]\n\n",
    '[\n{"n":1},\n{"n":2}\n]',
    '[{"n":1},\n{"n":2}]',
    '{\n"n":\n1\n}',
  ]) {
    expect(await messageOf(lines("in.json", content))).toMatch(/in\.json holds .* sc\.json/);
    expect(await messageOf(lines("in.JSON.gz", gzipSync(content)))).toContain("sc.json");
  }
  expect(await lines("in.json", "[1]\n[2]\n")).toEqual([[1], [2]]);
  expect(await lines("in.json", '{ "n": 1 }')).toEqual([{ n: 1 }]);
  expect(await lines("in.jsonl", "[1,2]")).toEqual([[1, 2]]);
});

test.each(["json", "jsonLines"])("%s reads Python's NaN and infinities", async (format) => {
  const good = '{"NaN": NaN, "l": [Infinity,-Infinity, 0e-0], "t": "\\\\", "u": "\\"NaN", "big": 9007199254740993}';
  const bad = ["-NaN", "1NaN", "NaNa", "nan", "+Infinity", "--Infinity", "{NaN: 1}"].map((text) => `{"v": ${text}}`);
  const path = t.file("in.txt", [good, ...bad].join("\n"));
  expect(await t.sc.read(format, path, { onBadRecord: "skip" }).collect()).toEqual([
    { NaN: Number.NaN, l: [Infinity, -Infinity, 0], t: "\\", u: '"NaN', big: 9007199254740993n },
  ]);
});
