import { expect, test } from "bun:test";
import { fromValues, toValues } from "@hibana/records";
import * as fc from "fast-check";
import { Picks } from "../src/keyed/picks.ts";

const later = (a, b) => (a?.time > b?.time ? a : b);
const times = ["0", "1"].map((side) => ({ from: [side, "time"] }));
const result = { formula: "$0 ? $1 : $2", of: [{ formula: "$0 > $1", of: times }, { from: ["0"] }, { from: ["1"] }] };
const picking = (fields) => new Picks({ fields, reads: { time: true }, result, hazards: { is: "or", of: [] } });

/** Ids in order of first appearance, as a key table gives them. */
function numbering() {
  const ids = new Map();
  return (key) => ids.get(key) ?? ids.set(key, ids.size).get(key);
}

test("it holds what reducing each key's values in order gives, through compactions", () => {
  const event = fc.record({ time: fc.nat(5), note: fc.constantFrom("é", "x".repeat(60_000), "") });
  const pair = fc.tuple(
    fc.nat(6),
    fc.oneof({ arbitrary: event, weight: 9 }, fc.constantFrom(null, Number.NaN, "text")),
  );
  const batch = fc.tuple(fc.array(pair, { minLength: 1 }), fc.boolean());
  const property = fc.property(fc.array(batch, { minLength: 1, maxLength: 30, size: "max" }), (batches) => {
    const [picks, idOf, expected] = [picking(true), numbering(), []];
    for (const [pairs, isColumn] of batches) {
      const ids = Int32Array.from(pairs, ([key]) => idOf(key));
      const values = pairs.map(([, value]) => (value?.time === undefined ? value : { ...value }));
      for (const [row, id] of ids.entries())
        expected[id] = id < expected.length ? later(expected[id], values[row]) : values[row];
      expect(picks.add(ids, isColumn ? fromValues(values) : values, later)).toBeUndefined();
    }
    expect(toValues(picks.take(0, expected.length))).toEqual(expected);
  });
  fc.assert(property, { seed: 1, numRuns: 60 });
});

test("it keeps only the fields in use", () => {
  const picks = picking({ time: true });
  picks.add(new Int32Array(50), fromValues(Array.from({ length: 50 }, (_, time) => ({ time, note: "unused" }))), later);
  expect(toValues(picks.take(0, 1))).toEqual([{ time: 49 }]);
});

test("it hands its results over when one that it picks cannot be stored", () => {
  const picks = picking(true);
  const odd = { time: 2, cache: new WeakMap() };
  picks.add(Int32Array.of(0, 1), [{ time: 1 }, { time: 7 }], later);
  expect(picks.add(Int32Array.of(0, 2), [odd, { time: 3 }], later)).toEqual([odd, { time: 7 }, { time: 3 }]);
});
