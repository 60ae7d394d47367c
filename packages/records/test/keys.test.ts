import { expect, test } from "bun:test";
import { deepStrictEqual } from "node:assert/strict";
import { compareValues, fromValues, hashKey, hashKeys, KeyTable, sortRows, toValues } from "@hibana/records";
import * as fc from "fast-check";
import { anyBatch, anyValue, keyText } from "./values.ts";

const runs = { seed: 2, numRuns: 300 };

test("a table numbers keys as a Map of their texts would, whichever batches they come in", async () => {
  await fc.assert(
    fc.property(fc.array(anyBatch, { minLength: 1, maxLength: 3 }), (some) => {
      const batches = [
        ...some,
        some.flat(1).reverse(),
        ...some
          .flat(1)
          .slice(0, 20)
          .map((key) => [key]),
      ];
      const table = new KeyTable();
      const model = new Map();
      for (const keys of batches) {
        const known = keys.map((key) => model.get(keyText(key))?.id ?? -1);
        expect([...table.find(fromValues(keys))]).toEqual(known);
        for (const key of keys) if (!model.has(keyText(key))) model.set(keyText(key), { id: model.size, key });
        expect([...table.intern(fromValues(keys))]).toEqual(keys.map((key) => model.get(keyText(key)).id));
      }
      deepStrictEqual(
        toValues(table.keys.column),
        Array.from(model.values(), ({ key }) => key),
      );
    }),
    runs,
  );
});

test("a key's hash does not depend on its neighbours", async () => {
  await fc.assert(
    fc.property(anyBatch, (keys) => expect([...hashKeys(fromValues(keys))]).toEqual(keys.map(hashKey))),
    runs,
  );
});

test("keys are equal by structure", () => {
  const ids = (...keys) => [...new KeyTable().intern(fromValues(keys))];
  expect(ids(0, -0, 0n, "0", false, null, undefined, NaN, 0 / 0)).toEqual([0, 0, 0, 1, 2, 3, 4, 5, 5]);
  expect(ids({ a: 1, b: [2n] }, { b: [2], a: 1 }, { a: 1 }, [["a", 1]])).toEqual([0, 0, 1, 2]);
  expect(ids(2 ** 53, 2n ** 53n, 2n ** 53n + 1n, new Date(5), 5)).toEqual([0, 0, 1, 2, 3]);
});

test("hashes spread regular keys evenly", () => {
  for (const make of [
    (i) => i * 1024,
    (i) => i / 8,
    (i) => `user${i}`,
    (i) => [`https://example.org/${i >> 4}`, i & 15],
  ]) {
    const counts = new Array(16).fill(0);
    for (const hash of hashKeys(fromValues(Array.from({ length: 32_000 }, (_, i) => make(i))))) counts[hash & 15]++;
    expect(Math.max(...counts.map((count) => Math.abs(count - 2000)))).toBeLessThan(200);
  }
});

test("the default order", () => {
  const ordered = [undefined, null, false, true, -Infinity, -1n, 0.5, 9, 10n, Infinity, NaN, new Date(1), new Date(2)];
  ordered.push("", "10", "9", "Z", "a", "a\0", "é", "😀", "\uffff", [], [1], [1, "a"], [2]);
  const signs = ordered.flatMap((a) => ordered.map((b) => Math.sign(compareValues(a, b)) + 0));
  expect(signs).toEqual(ordered.flatMap((_, i) => ordered.map((_, j) => Math.sign(i - j))));
});

test("an object with no order is refused, even where no comparison needs it", () => {
  expect(() => compareValues({ year: 1, month: 2 }, 1)).toThrow("such as [year, month]");
  for (const key of [{ a: 1 }, new Map(), [1, new Set()], Object.create(null)]) {
    expect(() => sortRows(fromValues([key]), true)).toThrow("has no order");
  }
});

function ordered(value) {
  if (Array.isArray(value)) return value.map(ordered);
  const hasOrder = typeof value !== "object" || value === null || value instanceof Date || ArrayBuffer.isView(value);
  return hasOrder ? value : keyText(value);
}

test("the order is transitive over all values that have one", async () => {
  await fc.assert(
    fc.property(anyValue, anyValue, anyValue, (...values) => {
      const [a, b, c] = values.map((value) => [ordered(value)]).sort(compareValues);
      expect(Math.max(compareValues(a, b), compareValues(b, c), compareValues(a, c))).toBeLessThanOrEqual(0);
    }),
    runs,
  );
});

test("sorting a column agrees with a stable sort of its values", async () => {
  await fc.assert(
    fc.property(anyBatch, fc.constantFrom(1, 1, 3, 40), fc.boolean(), (some, copies, ascending) => {
      const keys = Array.from({ length: copies }, () => some.map(ordered)).flat(1);
      const expected = [...keys.keys()].sort((a, b) => compareValues(keys[a], keys[b]) * (ascending ? 1 : -1));
      expect([...sortRows(fromValues(keys), ascending)]).toEqual(expected);
    }),
    runs,
  );
});

test("strings that share long stretches are sorted by what follows", async () => {
  const piece = fc.constantFrom("", "\0", "a", "b", "abcd", "abcdabcdabcdabcda", "é台", "\0\0\0\0");
  const text = fc.array(piece, { maxLength: 4 }).map((pieces) => pieces.join(""));
  await fc.assert(
    fc.property(text, fc.array(text, { maxLength: 120, size: "max" }), (prefix, rests) => {
      const keys = rests.map((rest) => prefix + rest);
      const expected = [...keys.keys()].sort((a, b) => compareValues(keys[a], keys[b]));
      expect([...sortRows(fromValues(keys), true)]).toEqual(expected);
    }),
    runs,
  );
});

test("integers keep their ids as they spread out, close up again and meet other keys", () => {
  const edge = 2 ** 31;
  const cluster = fc.record({
    from: fc.constantFrom(0, 0, 0, -40, 300, -3000, 20_000, -edge, edge - 5000),
    spread: fc.constantFrom(1, 50, 5000),
    count: fc.constantFrom(1, 30, 900),
    form: fc.constantFrom(Number, Number, Number, BigInt, (n) => (n % 9 ? n : n + 0.5)),
    isFound: fc.boolean(),
  });
  const property = fc.property(fc.array(cluster, { minLength: 4, maxLength: 16 }), (clusters) => {
    const [table, model] = [new KeyTable(), new Map()];
    for (const { from, spread, count, form, isFound } of clusters) {
      const keys = Array.from({ length: count }, (_, i) => form(from + ((i * 7919 + model.size) % spread)));
      if (!isFound) for (const key of keys) if (!model.has(Number(key))) model.set(Number(key), model.size);
      const ids = isFound ? table.find(fromValues(keys)) : table.intern(fromValues(keys));
      deepStrictEqual(
        [...ids],
        keys.map((key) => model.get(Number(key)) ?? -1),
      );
      deepStrictEqual(table.latestHashes.slice(0, count), hashKeys(fromValues(keys)));
    }
    deepStrictEqual(toValues(table.keys.column).map(Number), [...model.keys()]);
  });
  fc.assert(property, runs);
});

test("dense integers take less room than a hash table of them", () => {
  const [dense, sparse] = [1, 1000].map((step) => {
    const table = new KeyTable(false);
    for (let from = 0; from < 100_000; from += 1000)
      table.intern(fromValues(Array.from({ length: 1000 }, (_, i) => (from + i) * step)));
    return table.bytes;
  });
  expect(dense).toBeLessThan(sparse / 4);
});
