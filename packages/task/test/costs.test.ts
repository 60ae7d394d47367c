import { afterAll, expect, test } from "bun:test";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pairs, recordColumn, recordsOf } from "@hibana/records";
import { emptyMetrics } from "@hibana/task";
import { combine, sort } from "@hibana/task/operators";
import { Scatter } from "../src/keyed/scatter.ts";

const scratch = mkdtempSync(join(tmpdir(), "costs-"));
afterAll(() => rmSync(scratch, { recursive: true }));

function operation(batches, isGranted, options, args) {
  const memory = { acquire: () => isGranted, release() {} };
  const task = { metrics: emptyMetrics(), plugins: { memory }, scratchDir: () => scratch, checkCancelled() {} };
  return { task, inputs: [{ read: () => batches }], partition: 0, options, args };
}

test("an object that is used as a map is not listed again for each batch", () => {
  const [batchCount, batchRows] = [300, 500];
  let listed = 0;
  const ownKeys = (target) => {
    const keys = Reflect.ownKeys(target);
    listed += keys.length;
    return keys;
  };
  const add = (seen, name) => Object.assign(seen, { [name]: 1 });
  const create = (name) => add(new Proxy({}, { ownKeys }), name);
  const batches = Array.from({ length: batchCount }, (_, batch) =>
    pairs(
      new Array(batchRows).fill(0),
      Array.from({ length: batchRows }, (_, row) => `u${batch}-${row}`),
    ),
  );
  const [{ values }] = combine(operation(batches, true, { phase: "whole" }, { create, add, merge: Object.assign }));
  expect(listed).toBeLessThan(10 * batchCount * batchRows);
  expect(Object.keys(values[0])).toHaveLength(batchCount * batchRows);
});

test("a record that fills a shuffle's buffer by itself is not copied there, and keeps its place", () => {
  const [small, large] = [1, 2e6].map((bytes) => recordColumn(pairs([bytes], [new Uint8Array(bytes)])));
  const emitted = [];
  const scatter = new Scatter(2, (to, batch) =>
    emitted.push([to, recordsOf(batch)[0][0], batch.values === large.children[1]]),
  );
  for (const records of [small, large, small]) scatter.add(records, Int32Array.of(1));
  scatter.finish();
  expect(emitted).toEqual([
    [1, 1, false],
    [1, 2e6, true],
    [1, 1, false],
  ]);
});

test("a sort merges few runs at once if their records are large", () => {
  const keys = [5, 2, 7, 0, 3, 6, 1, 4, 8];
  const batches = keys.values().map((key) => pairs([key], [new Uint8Array(12e6).fill(key)]));
  const sorted = [];
  let mostRuns = 0;
  for (const batch of sort(operation(batches, false, { ascending: true }))) {
    mostRuns = Math.max(mostRuns, readdirSync(scratch).length);
    sorted.push(...recordsOf(batch).map(([key, bytes]) => [key, bytes.at(-1)]));
  }
  expect(sorted).toEqual(keys.toSorted().map((key) => [key, key]));
  expect(mostRuns).toBeLessThanOrEqual(5);
});
