import { afterAll, expect, test } from "bun:test";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join as joinPath } from "node:path";
import { pairs, recordsOf } from "@hibana/records";
import { emptyMetrics, seededRandom } from "@hibana/task";
import { combine, group, join, sort } from "@hibana/task/operators";
import * as fc from "fast-check";

const scratch = mkdtempSync(joinPath(tmpdir(), "spilling-"));
afterAll(() => rmSync(scratch, { recursive: true }));

/** Runs an operator that is refused all memory beyond what it may use without asking. */
function run(operator, sides, options, args) {
  const memory = { acquire: () => false, release() {} };
  const task = { metrics: emptyMetrics(), plugins: { memory }, scratchDir: () => scratch, checkCancelled() {} };
  const inputs = sides.map((records) => ({
    *read() {
      for (let from = 0; from < records.length; from += 500) {
        const some = records.slice(from, from + 500);
        yield pairs(
          some.map(([key]) => key),
          some.map(([, value]) => value),
        );
      }
    },
  }));
  const records = [];
  for (const batch of operator({ task, inputs, partition: 0, options, args })) records.push(...recordsOf(batch));
  expect(readdirSync(scratch)).toEqual([]);
  return { records, spilled: task.metrics.spilledBytes > 0 };
}

const KEY_SHAPES = [(n) => n, (n) => `a-rather-long-key-${n}`, (n) => [n % 7, `é${n}`], (n) => (n % 3 ? n : `${n}`)];

function dataset(seed, count, distinct, keyOf) {
  const random = seededRandom(seed, count);
  return Array.from({ length: count }, (_, i) => [keyOf(Math.floor(random() * distinct)), `${i}`.padEnd(60, ".")]);
}

const text = (value) => JSON.stringify(value);
const unordered = (records) => records.map(text).sort();
const byKey = (records) => Map.groupBy(records, ([key]) => text(key));
const valuesOf = (records = []) => records.map(([, value]) => value);

function check(body) {
  const property = fc.property(
    fc.nat(),
    fc.constantFrom(...KEY_SHAPES),
    fc.integer({ min: 20_000, max: 60_000 }),
    body,
  );
  return fc.assert(property, { seed: 3, numRuns: 4, endOnFailure: true });
}

test("aggregation past memory merges each key's values in order", () =>
  check((seed, keyOf, distinct) => {
    const records = dataset(seed, 60_000, distinct, keyOf);
    const concat = (a, b) => a + b;
    const result = run(combine, [records], { phase: "whole" }, { add: concat, merge: concat });
    expect(result.spilled).toBe(true);
    expect(unordered(result.records)).toEqual(
      unordered(Array.from(byKey(records).values(), (all) => [all[0][0], valuesOf(all).join("")])),
    );
  }));

test("grouping past memory keeps each side's values in order", () =>
  check((seed, keyOf, distinct) => {
    const sides = [dataset(seed, 10_000, distinct, keyOf), dataset(seed, 40_000, distinct, keyOf)];
    const [left, right] = sides.map(byKey);
    const result = run(group, sides);
    expect(result.spilled).toBe(true);
    const keys = [...new Set([...left.keys(), ...right.keys()])];
    expect(unordered(result.records)).toEqual(
      unordered(keys.map((key) => [JSON.parse(key), [valuesOf(left.get(key)), valuesOf(right.get(key))]])),
    );
  }));

function joined({ kind }, left, right) {
  const [lefts, rights] = [byKey(left), byKey(right)];
  const lonelyLeft = left.filter(([key]) => !rights.has(text(key)));
  if (kind === "subtract") return lonelyLeft;
  const lonelyRight = right.filter(([key]) => !lefts.has(text(key)));
  return [
    ...left.flatMap(([key, value]) => valuesOf(rights.get(text(key))).map((other) => [key, [value, other]])),
    ...(kind === "left" || kind === "full" ? lonelyLeft.map(([key, value]) => [key, [value, undefined]]) : []),
    ...(kind === "right" || kind === "full" ? lonelyRight.map(([key, value]) => [key, [undefined, value]]) : []),
  ];
}

const JOINS = [
  ...["inner", "left", "right", "full", "subtract"].map((kind) => [kind, "right"]),
  ...["inner", "right"].map((kind) => [kind, "left"]),
].map(([kind, held]) => [`${kind} join that holds its ${held} side`, { kind, heldIsLeft: held === "left" }]);

test.each(JOINS)("the %s, past memory, whichever side is larger", (_, options) => {
  const sides = [dataset(1, 15_000, 30_000, KEY_SHAPES[2]), dataset(2, 30_000, 30_000, KEY_SHAPES[2])];
  for (const [left, right] of [sides, sides.toReversed()]) {
    const result = run(join, [left, right], options);
    expect(result.spilled).toBe(true);
    expect(unordered(result.records)).toEqual(unordered(joined(options, left, right)));
  }
});

test.each(JOINS)("the %s, with 90% of its rows on one key, on either side", (_, options) => {
  const skewed = dataset(3, 50_000, 1000, (n) => (n < 900 ? 7 : n));
  const other = dataset(4, 600, 1200, (n) => n).concat([[7, "hot"]]);
  for (const [left, right] of [
    [skewed, other],
    [other, skewed],
  ]) {
    expect(unordered(run(join, [left, right], options).records)).toEqual(unordered(joined(options, left, right)));
  }
});

test.each(JOINS)("the %s, of one key that fits on neither side", (_, options) => {
  const large = (side) => Array.from({ length: 40 }, (_, i) => ["hot", [`${side}${i}`, "x".repeat(60_000)]]);
  const small = (side) => Array.from({ length: 3 }, (_, i) => [`${side}${i}`, [side, ""]]);
  const [left, right] = ["l", "r"].map((side) => [...large(side), ...small(side), ["both", [side, ""]]]);
  const brief = (records) => records.map((record) => text(record).replaceAll("x".repeat(60_000), "")).sort();
  expect(brief(run(join, [left, right], options).records)).toEqual(brief(joined(options, left, right)));
});

test.each([true, false])(
  "sorting past memory is stable, over more runs than one merge takes (ascending: %p)",
  (ascending) => {
    const records = dataset(5, 100_000, 5000, (n) => n / 4).map(([key, value]) => [key, value.padEnd(400)]);
    const result = run(sort, [records], { ascending });
    expect(result.spilled).toBe(true);
    expect(result.records).toEqual(records.toSorted(([a], [b]) => (ascending ? a - b : b - a)));
  },
);

test("a group that does not fit names its key", () => {
  const records = dataset(6, 200_000, 100, (n) => (n < 95 ? ["the", "hot one"] : n));
  expect(() => run(group, [records])).toThrow(/key \[ 'the', 'hot one' \] does not fit.*reduceByKey/);
});
