import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { BlockReader, lineBreaks, linesOf } from "../src/read/blocks.ts";

function readRange(bytes, start, end, chunkSize, maxRecordSize = 1000) {
  let position = start;
  // biome-ignore lint/correctness/useYield: a source in memory never waits
  function* chunks() {
    position += chunkSize;
    return position - chunkSize < bytes.length ? bytes.subarray(position - chunkSize, position) : undefined;
  }
  const blocks = new BlockReader(chunks, { start, end, breaks: lineBreaks, maxRecordSize, midRecord: start > 0 });
  const lines = [];
  for (let block = blocks.next().next().value; block; block = blocks.next().next().value) {
    lines.push(...linesOf(block.toString()));
  }
  return blocks.tooLong ? [...lines, "too long"] : lines;
}

test("lines do not depend on where splits and chunks fall", async () => {
  const text = fc.string({ unit: fc.constantFrom("a", "é", "😀", "\n", "\r", "\r\n"), maxLength: 24, size: "max" });
  const property = fc.property(text, fc.integer({ min: 1, max: 9 }), (content, chunkSize) => {
    const bytes = Buffer.from(content);
    const expected = content === "" ? [] : content.replace(/(\r\n|\r|\n)$/, "").split(/\r\n|\r|\n/);
    for (let size = 1; size <= bytes.length; size++) {
      const lines = [];
      for (let start = 0; start < bytes.length; start += size) {
        lines.push(...readRange(bytes, start, Math.min(start + size, bytes.length), chunkSize));
      }
      expect(lines).toEqual(expected);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

test("the limit on a line's length is exact for every chunk size", () => {
  const bytes = Buffer.from("ab\r\n12345\r\ncd\n");
  for (let chunkSize = 1; chunkSize <= bytes.length; chunkSize++) {
    expect(readRange(bytes, 0, bytes.length, chunkSize, 5)).toEqual(["ab", "12345", "cd"]);
    expect(readRange(bytes, 0, bytes.length, chunkSize, 4)).toEqual(["ab", "too long"]);
  }
});
