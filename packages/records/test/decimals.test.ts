import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { fromValues, HEAP, numbersOfAscii } from "../src/index.ts";

const digits = (most) => fc.string({ unit: fc.constantFrom(..."0123456789"), maxLength: most, size: "max" });
const mark = (usual) =>
  fc.oneof({ arbitrary: fc.constantFrom("", usual), weight: 9 }, fc.constantFrom(..."+-./:e x\0"));
const text = fc.tuple(mark("-"), digits(9), mark("."), digits(9), mark("")).map((parts) => parts.join(""));

test("decimals that are read from bytes are those of Number", () => {
  const agrees = (texts) => expect([...numbersOfAscii(fromValues(texts), HEAP)]).toEqual(texts.map(Number));
  const texts = fc.array(text, { minLength: 1, maxLength: 300, size: "max" });
  fc.assert(fc.property(texts, agrees), { seed: 1, numRuns: Number(process.env.FUZZ_CASES ?? 200) });
});
