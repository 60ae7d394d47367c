import { expect, test } from "bun:test";
import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Point, values } from "../fixtures/object-values.ts";
import { failure, messageOf, useFiles } from "../support/files.ts";

const t = useFiles();
const fixture = (name) => join(import.meta.dir, "../fixtures", name);

test.each([undefined, "gzip", "zstd"])("values keep their types, with compression %p", async (compression) => {
  const out = `${t.folder()}/out`;
  await t.sc.parallelize(values, 9).saveAsObjectFile(out, { compression });
  expect(await t.sc.objectFile(out).collect()).toStrictEqual(values);
});

test("a file of format version 1 still opens", () => {
  // In an application of its own, since other tests declare classes named Point too.
  const { stdout, stderr } = spawnSync(process.execPath, [fixture("read-objects-v1.ts")], { encoding: "utf8" });
  expect({ stdout, stderr }).toEqual({ stdout: `${values.length} equal values\n`, stderr: "" });
});

test("a later application gets instances of its own class", async () => {
  const out = `${t.folder()}/out`;
  await t.sc.parallelize([new Point(3, 4)]).saveAsObjectFile(out);
  const read = (path) => spawnSync(process.execPath, [fixture("read-points.ts"), path], { encoding: "utf8" });
  expect(read(out).stdout).toBe("[[5],true]\n");
  class Circle {}
  await t.sc.parallelize([new Circle()]).saveAsObjectFile(`${out}2`);
  expect(read(`${out}2`).stderr).toContain("holds instances of Circle");
});

test("a cut or a changed byte anywhere is an error that names the file", async () => {
  const out = `${t.folder()}/out`;
  await t.sc
    .union([1, 2].map((n) => t.sc.parallelize([n], 1)))
    .coalesce(1)
    .saveAsObjectFile(out);
  const bytes = readFileSync(`${out}/part-00000`);
  for (let position = 0; position < bytes.length; position += 4) {
    for (const damaged of [bytes.subarray(0, position), bytes.with(position, bytes[position] ^ 1)]) {
      const path = t.file("part", damaged);
      for (const splits of [1, 5]) {
        expect(await failure(t.sc.objectFile(path, splits).count())).toMatchObject({
          attempts: 1,
          message: expect.stringContaining(path),
        });
      }
    }
  }
  expect(await messageOf(t.sc.objectFile(t.file("part", bytes.with(6, 3))).count())).toContain("format version 3");
  expect(await messageOf(t.sc.objectFile(t.file("part", "some text")).count())).toContain("not an object file");
});

test("a file is split between sections, even if its records are object files", async () => {
  const out = `${t.folder()}/out`;
  const records = [1, new Uint8Array(readFileSync(fixture("objects-v1.bin"))), "three", 4n];
  await t.sc.parallelize(records, 4).coalesce(1).saveAsObjectFile(out);
  const { length } = readFileSync(`${out}/part-00000`);
  for (const splits of [1, 2, 3, 17, length]) {
    const parts = await t.sc.objectFile(out, splits).glom().collect();
    expect(parts.flat()).toStrictEqual(records);
    if (splits === length) expect(parts.filter((part) => part.length > 0)).toHaveLength(4);
  }
});

test("a checkpoint keeps its partitions, empty ones too", async () => {
  const dir = t.folder();
  await t.sc.setCheckpointDir(dir);
  const rdd = t.sc
    .parallelize([new Point(1, 2), "b"], 3)
    .map((value) => value)
    .checkpoint();
  await rdd.count();
  expect(readdirSync(dir, { recursive: true }).filter((path) => path.includes("part-"))).toHaveLength(3);
  expect(await rdd.glom().collect()).toStrictEqual([[], [new Point(1, 2)], ["b"]]);
});
