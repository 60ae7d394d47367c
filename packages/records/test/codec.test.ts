import { expect, test } from "bun:test";
import { deepStrictEqual } from "node:assert/strict";
import {
  bytesSource,
  ColumnStore,
  CorruptDataError,
  copyValue,
  decodeBatch,
  decodeValue,
  encodeBatch,
  encodeValue,
  fromValues,
  Kind,
  openFrames,
  recordsOf,
  rows,
  sealFrame,
  take,
  toValues,
} from "@hibana/records";
import * as fc from "fast-check";
import { anyBatch } from "./values.ts";

const runs = { seed: 1, numRuns: 400 };
const roundTrip = (values) => recordsOf(decodeBatch(encodeBatch(rows(values))));

test("every batch keeps its types and values through a frame, and through a copy", async () => {
  await fc.assert(
    fc.property(anyBatch, (values) => {
      deepStrictEqual(roundTrip(values), values);
      deepStrictEqual(copyValue(values), values);
    }),
    runs,
  );
});

test("a store gives back any rows of batches whose shapes differ", async () => {
  await fc.assert(
    fc.property(fc.array(anyBatch, { minLength: 1, maxLength: 5 }), fc.array(fc.nat()), (batches, picks) => {
      const store = new ColumnStore();
      for (const batch of batches) store.append(fromValues(batch));
      const all = batches.flat(1);
      const wanted = all.length === 0 ? [] : picks.map((pick) => pick % all.length);
      deepStrictEqual(toValues(store.column), all);
      deepStrictEqual(
        toValues(store.take(Int32Array.from(wanted))),
        wanted.map((row) => all[row]),
      );
    }),
    { ...runs, numRuns: 200 },
  );
});

test("neighbouring lone surrogates stay apart, and a leading BOM stays", () => {
  const values = ["\ufeffa", "\ud83d", "\ude00", "\ufeff"];
  expect(roundTrip(values)).toEqual(values);
});

test("typed arrays come back with their own memory", () => {
  const [first, second, buffer] = roundTrip([Float32Array.of(1, 2), Float32Array.of(3), Buffer.from("hi")]);
  expect([first.buffer.byteLength, second.byteOffset, [...second]]).toEqual([8, 0, [3]]);
  expect(Buffer.isBuffer(buffer) && buffer.toString()).toBe("hi");
});

test("objects without a prototype, wide objects and deep ones survive", () => {
  const bare = Array.from({ length: 20 }, (_, i) => Object.assign(Object.create(null), { i }));
  const wide = Array.from({ length: 10 }, () =>
    Object.fromEntries(Array.from({ length: 300 }, (_, i) => [`f${i}`, i])),
  );
  let deep = null;
  for (let i = 0; i < 500; i++) deep = i % 2 ? [i, deep] : { next: deep };
  for (const values of [bare, wide, [deep], new Array(9).fill(deep)]) deepStrictEqual(roundTrip(values), values);
});

test("what cannot be stored is named by its path", () => {
  const parent = { children: [] };
  for (let i = 0; i < 1000; i++) parent.children.push({ parent });
  let deep = null;
  for (let i = 0; i < 5000; i++) deep = { next: deep };
  expect(() => fromValues([1, { a: [0, { "b c": () => 1 }] }])).toThrow('record.a[1]["b c"] is a function');
  expect(() => fromValues([new Map([[1, Symbol()]])])).toThrow("record<entry 0>[1] is a symbol");
  expect(() => fromValues([{ when: new WeakMap() }])).toThrow("record.when is an instance of WeakMap");
  expect(() => fromValues([parent])).toThrow("record.children[0].parent refers back");
  expect(() => copyValue(parent)).toThrow("refers back");
  expect(() => fromValues([deep])).toThrow("nested more than 1000 levels deep");
});

test("any changed byte or cut in an envelope is noticed", async () => {
  const frame = encodeValue(Array.from({ length: 200 }, (_, i) => `line ${i % 7}`));
  await fc.assert(
    fc.property(fc.boolean(), fc.nat(), fc.integer({ min: 1, max: 255 }), (compress, place, flip) => {
      const [header, payload, ...padding] = sealFrame(frame, { compress, checksum: true });
      const sealed = Buffer.concat([header, payload, ...padding]);
      const read = (bytes) => Array.from(openFrames(bytesSource(bytes)), decodeValue);
      expect(read(sealed)).toEqual([decodeValue(frame)]);
      expect(() => read(sealed.subarray(0, 1 + (place % (sealed.length - 1))))).toThrow(CorruptDataError);
      sealed[place % (header.length + payload.length)] ^= flip;
      expect(() => read(sealed)).toThrow(CorruptDataError);
    }),
    runs,
  );
});

test("a tree does not get a column for each of its nodes", () => {
  const countColumns = (column) => column.children.reduce((sum, child) => sum + countColumns(child), 1);
  for (const branch of [(left, right) => [left, right], (left, right) => ({ left, right })]) {
    const grow = (depth) => (depth === 0 ? "leaf" : branch(grow(depth - 1), grow(depth - 1)));
    const trees = [grow(16)];
    expect(countColumns(fromValues(trees))).toBeLessThan(10_000);
    deepStrictEqual(roundTrip(trees), trees);
  }
});

test("what reused memory held before shows in no frame and no taken column", () => {
  // These bytes spell NaN, whose bits would not survive a copy through a float.
  const dirty = {
    array: (type, length) => new type(new Uint8Array(length * type.BYTES_PER_ELEMENT).fill(0xff).buffer, 0, length),
  };
  const texts = fc.array(fc.string({ maxLength: 40 }), { minLength: 1, size: "medium" });
  const property = fc.property(fc.oneof(anyBatch, texts), (values) => {
    deepStrictEqual(encodeBatch(rows(values), undefined, dirty), encodeBatch(rows(values)));
    const column = fromValues(values);
    if (column.kind === Kind.string && column.children[0].data instanceof Uint8Array)
      column.children[0].data = Uint8Array.of(...column.children[0].data, ...new Array(32).fill(0xff));
    const backwards = Int32Array.from(values.keys()).reverse();
    deepStrictEqual(toValues(take(column, backwards, dirty)), toValues(column).reverse());
  });
  fc.assert(property, { seed: 5, numRuns: 300 });
});
