import { expect, test } from "bun:test";
import { CorruptDataError } from "@hibana/records";
import { IndexBuilder, lookUp } from "../src/map-index.ts";

const placement = { layout: "consolidated", core: 3 };
const find = (index, reducer) => lookUp(index.length, (at, length) => index.slice(at, at + length), reducer);

function sample() {
  const builder = new IndexBuilder(3);
  builder.add(2, 0, 16);
  builder.add(2, 16, 8);
  builder.add(0, 24, 2 ** 33);
  builder.add(2, 2 ** 40, 8);
  return builder;
}

test("lists each reducer's spans, joins those that touch, and reaches past 4 GB", () => {
  const index = sample().encode(placement);
  expect(sample().sizes()).toEqual(Float64Array.of(2 ** 33, 0, 32));
  expect(find(index, 0)).toEqual({ ...placement, spans: [24, 2 ** 33] });
  expect(find(index, 2)).toEqual({ ...placement, spans: [0, 24, 2 ** 40, 8] });
  expect(() => find(index, 1)).toThrow("empty");
});

test("no flipped bit and no truncation gives a wrong answer", () => {
  const index = sample().encode(placement);
  const flipped = Array.from({ length: index.length * 8 }, (_, bit) =>
    index.with(bit >> 3, index[bit >> 3] ^ (1 << (bit % 8))),
  );
  const truncated = Array.from(index, (_, length) => index.slice(0, length));
  for (const damaged of [...flipped, ...truncated]) {
    let found: unknown;
    try {
      found = find(damaged, 2);
    } catch (error) {
      expect(error).toBeInstanceOf(CorruptDataError);
      continue;
    }
    expect(found).toEqual(find(index, 2));
  }
});

test("an index from another version is refused", () => {
  expect(() => find(sample().encode(placement).with(3, 2), 0)).toThrow("another version");
});
