import { expect, test } from "bun:test";
import { useFiles } from "../support/files.ts";

const t = useFiles();
const COUNT = 480_000;
const BYTES = COUNT * 100;
let path = "";

/** Sorted already, which is the hardest case for a sample of neighbours. */
function lines() {
  path ||= t.file("lines.txt", Array.from({ length: COUNT }, (_, i) => `${`${i}`.padStart(99, "0")}\n`).join(""));
  return t.sc.textFile(path, 2);
}

async function sortedSizes(numbers) {
  let bytesRead = 0;
  const stop = t.sc.addListener((event) => {
    if (event._tag === "TaskEnded") bytesRead += event.metrics.inputBytes;
  });
  const sizes = await numbers
    .sortBy((n) => n, true, 4)
    .mapPartitions((records) => [records.reduce((count) => count + 1, 0)])
    .collect();
  stop();
  const total = sizes.reduce((a, b) => a + b);
  return { total, largestShare: Math.max(...sizes) / total, bytesRead };
}

test("a sort reads little of a large file to choose even ranges", async () => {
  const { total, largestShare, bytesRead } = await sortedSizes(lines().map(Number));
  expect(total).toBe(COUNT);
  expect(largestShare).toBeLessThan(0.3);
  expect(bytesRead).toBeGreaterThan(0.9 * BYTES);
  expect(bytesRead).toBeLessThan(1.5 * BYTES);
});

test.each([
  ["a union", (both) => both],
  ["a coalesced union", (both) => both.coalesce(2)],
])("the keys of a skimmed file weigh as much as others in %s", async (_, shape) => {
  const both = lines()
    .map(Number)
    .union(t.sc.range(COUNT, 2 * COUNT, 1, 1));
  expect((await sortedSizes(shape(both))).largestShare).toBeLessThan(0.32);
});

test("a file is sampled whole if a filter leaves too few keys in its windows", async () => {
  const few = lines()
    .map(Number)
    .filter((n) => n < 400);
  const { total, largestShare } = await sortedSizes(few);
  expect(total).toBe(400);
  expect(largestShare).toBeLessThan(0.32);
});
