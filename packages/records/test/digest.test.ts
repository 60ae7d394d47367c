import { expect, test } from "bun:test";
import { isDeepStrictEqual } from "node:util";
import { ColumnStore, digestRows, digestValue, fromValues, preciseDate } from "@hibana/records";
import * as fc from "fast-check";
import { anyBatch, anyValue } from "./values.ts";

const runs = { seed: 3, numRuns: 300 };
const digestAlone = (value) => digestRows(fromValues([value]))[0];

test("a row's digest does not depend on how its neighbours make the column hold it", async () => {
  const others = [0.5, "é台", 2n ** 70n, [1], [1, 2, 3, 4], { z: 1 }, preciseDate(0, 1)];
  await fc.assert(
    fc.property(anyBatch, (values) => {
      const store = new ColumnStore();
      for (const batch of [values, others]) store.append(fromValues(batch));
      for (const column of [fromValues(values), fromValues([...values, ...others]), store.column]) {
        expect([...digestRows(column).subarray(0, values.length)]).toEqual(values.map(digestAlone));
      }
    }),
    runs,
  );
});

test.each([
  ["columns", (values) => digestRows(fromValues(values))],
  ["values", (values) => values.map((value) => digestValue(value))],
])("the digests of %s tell apart whatever differs", async (_, digest) => {
  const long = "x".repeat(23);
  const near = [
    0,
    -0,
    0n,
    "0",
    "",
    "\0",
    null,
    undefined,
    false,
    [],
    {},
    [[]],
    [0],
    [0, 1],
    [1, 0],
    "\u0100",
    "\u0200",
  ];
  near.push({ a: 1, b: 2 }, { b: 2, a: 1 }, { a: 2, b: 1 }, new Date(0), preciseDate(0, 1), new Set([0]), new Array(1));
  near.push(...Array.from(long, (_, at) => `${long.slice(0, at)}y${long.slice(at + 1)}`));
  expect(new Set(digest(near)).size).toBe(near.length);
  await fc.assert(
    fc.property(anyValue, anyValue, (a, b) => isDeepStrictEqual(a, b) || new Set(digest([a, b])).size === 2),
    runs,
  );
});
