import { expect, test } from "bun:test";
import { fromValues, rows } from "@hibana/records";
import { totalOf } from "../src/sinks/exact-sum.ts";
import { moments } from "../src/sinks/statistics.ts";

/** Batches of one size, as arrays and as columns in turn. */
function momentsOf(records, size) {
  const batches = Array.from({ length: Math.ceil(records.length / size) }, (_, index) => {
    const some = records.slice(index * size, (index + 1) * size);
    return rows(index % 2 === 0 ? some : fromValues(some));
  });
  return moments({ inputs: [{ read: () => batches }], partition: 0, options: { skipsNaN: false } }).next().value;
}

test("moments do not depend on where batches end", () => {
  const records = Array.from({ length: 20_000 }, (_, i) => Math.sin(i) * 1000);
  const whole = momentsOf(records, records.length);
  expect([whole.count, whole.min, whole.max]).toEqual([20_000, Math.min(...records), Math.max(...records)]);
  expect(whole.squares / records.reduce((sum, x) => sum + (x - whole.mean) ** 2, 0)).toBeCloseTo(1, 10);
  for (const size of [7, 960, 15_000]) expect(momentsOf(records, size)).toEqual(whole);
});

test("bigints among numbers are added exactly", () => {
  const records = Array.from({ length: 20_000 }, (_, i) => (i % 9000 === 5000 ? 2n ** 70n + 1n : i));
  const exact = records.reduce((sum, x) => sum + BigInt(x), 0n);
  for (const size of [100, 15_000]) expect(totalOf(momentsOf(records, size).sum)).toBe(exact);
});

test.each([[[0, -0]], [[-0, 0]], [[-0]], [[0, 1]], [[1, Number.NaN, 2]], [[Infinity, -Infinity]]])(
  "the extremes of %p are those of Math",
  (records) => {
    const { min, max } = momentsOf(records, 10);
    expect([min, max]).toEqual([Math.min(...records), Math.max(...records)]);
  },
);
