import { expect, test } from "bun:test";
import { fromValues } from "@hibana/records";
import * as fc from "fast-check";
import { RangeSearch } from "../src/keyed/ranges.ts";
import { RangePartitioner } from "../src/partitioners.ts";

const text = (...units) => fc.string({ unit: fc.constantFrom("\0", "a", "b", "\x7f", ...units), maxLength: 8 });
const number = fc.oneof(fc.integer({ min: -3, max: 3 }), fc.constantFrom(-0, 0.5, Infinity, -Infinity), fc.double());

test.each([
  ["strings", text("\x80", "é", "台"), text()],
  ["strings with one beginning", text().map((end) => `aaaaa${end}`), text().map((end) => `aaaa${end}`)],
  ["numbers", number.filter((bound) => !Number.isNaN(bound)), fc.oneof(number, fc.constant(NaN))],
])("a column of %s goes where the partitioner sends each key", (_, bound, key) => {
  const [someBounds, someKeys] = [fc.array(bound, { minLength: 1 }), fc.array(key, { minLength: 1, size: "medium" })];
  const property = fc.property(someBounds, someKeys, fc.boolean(), (bounds, keys, ascending) => {
    const partitioner = new RangePartitioner(bounds, ascending);
    const found = new RangeSearch(partitioner).partitionsOf(fromValues(keys));
    expect([...found]).toEqual(keys.map((each) => partitioner.getPartition(each)));
  });
  fc.assert(property, { seed: 4, numRuns: 300 });
});
