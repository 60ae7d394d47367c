import { expect, test } from "bun:test";
import { open, ship } from "../src/index.ts";

const shipped = (fn) => open(ship(fn).shipment).value;

function parse(text) {
  if (text === "") return JSON.parse("null");
  else if (text === "no") return;
  return text ? (JSON.parse(text) as unknown) : String(text);
}

test.each([
  ["an expression", shipped((text) => JSON.parse(text))],
  ["a block", shipped(parse)],
  ["a chain of conditions", shipped((text) => text && JSON?.parse(text))],
])("%s that ends in a call is in the stack of that call's error", (_, fn) => {
  expect([fn("[1]"), shipped(fn)("[2]")]).toEqual([[1], [2]]);
  const here = (stack) => stack.split("\n").filter((frame) => frame.includes("keep-frame.test.ts"));
  expect.assertions(2);
  try {
    fn("{");
  } catch ({ stack }) {
    expect(here(stack)).toHaveLength(2);
  }
});

test("recursion keeps its tail calls", () => {
  const isEven = (n) => (n === 0 ? true : isOdd(n - 1));
  const isOdd = (n) => (n === 0 ? Boolean(0) : isEven(n - 1));
  expect(shipped(isEven)(1_000_000)).toBe(true);
});
