import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { compressSizes } from "../src/outputs/block-sizes.ts";
import { MapOutputs } from "../src/outputs/map-outputs.ts";

const sizes = fc.array(fc.oneof(fc.constant(0), fc.constant(1), fc.nat(2 ** 31 - 1)), { minLength: 1 });

test("only an empty block reads as empty, with any number of reducers", async () => {
  const property = fc.property(sizes, fc.constantFrom(7, 2000, 2001, 5003), (pattern, reducers) => {
    const exact = Float64Array.from({ length: reducers }, (_, reducer) => pattern[reducer % pattern.length]);
    const compressed = compressSizes(exact);
    expect(exact.every((size, reducer) => size > 0 === compressed.of(reducer) > 0)).toBe(true);
  });
  await fc.assert(property, { seed: 1 });
});

test("with few reducers, sizes are about a tenth too large at most", async () => {
  const property = fc.property(sizes, (exact) => {
    const compressed = compressSizes(Float64Array.from(exact));
    for (const [reducer, size] of exact.entries()) expect(compressed.of(reducer)).toBeWithin(size, 1.1 * size + 2);
  });
  await fc.assert(property, { seed: 2 });
});

test("with many reducers, a huge block keeps its size", () => {
  const compressed = compressSizes(new Float64Array(10_000).fill(50).with(77, 1e9));
  expect([compressed.of(76), compressed.of(77)]).toEqual([50, 1e9]);
});

test("output that has moved is not unregistered", () => {
  const outputs = new MapOutputs();
  const shuffle = outputs.of({ shuffleId: 0, parent: { numPartitions: 1 } });
  outputs.add(shuffle, 0, "a", 10, Float64Array.of(1));
  outputs.removeOutput(0, 0, 10);
  expect([outputs.blocks(0, 0), outputs.epoch]).toEqual([null, 1]);
  outputs.add(shuffle, 0, "b", 11, Float64Array.of(1));
  outputs.removeOutput(0, 0, 10);
  expect([outputs.blocks(0, 0), outputs.epoch]).toEqual([[{ executorId: "b", mapIndex: 0, mapId: 11, bytes: 1 }], 1]);
});

test("replacing output that is registered is refused as a bug", () => {
  const outputs = new MapOutputs();
  const shuffle = outputs.of({ shuffleId: 0, parent: { numPartitions: 1 } });
  outputs.add(shuffle, 0, "a", 10, Float64Array.of(1));
  expect(() => outputs.add(shuffle, 0, "b", 11, Float64Array.of(1))).toThrow("This is a bug in Hibana");
  expect(outputs.blocks(0, 0)).toMatchObject([{ executorId: "a" }]);
});
