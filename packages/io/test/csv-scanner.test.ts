import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { RecordBreaks, standardDialect, stateAt } from "../src/csv/scanner.ts";
import { complete, settle } from "../src/settle.ts";

function lookBack(bytes, position, maxRecordSize, onRead = () => {}, dialect = standardDialect(",")) {
  function read(start, end) {
    onRead(end - start);
    return settle(bytes.subarray(start, end));
  }
  return complete(stateAt(position, { dialect, dataStart: 0, maxRecordSize, read }));
}

test.each([undefined, "\\"])(
  "looking back finds the state that reading from the start would, with the escape %p",
  async (mark) => {
    const dialect = { ...standardDialect(","), escape: mark };
    const run = fc.tuple(
      fc.string({ unit: fc.constantFrom("a", '"', ",", "\n", "\\"), maxLength: 4 }),
      fc.constantFrom(1, 1, 3, 2000, 9001),
    );
    const property = fc.asyncProperty(fc.array(run, { maxLength: 6 }), async (runs) => {
      const bytes = Buffer.from(runs.map(([text, times]) => text.repeat(times)).join(""));
      const forward = new RecordBreaks(dialect);
      for (let from = 0; from < bytes.length; ) from = forward.first(bytes, from) + 1 || bytes.length;
      expect(await lookBack(bytes, bytes.length, Infinity, undefined, dialect)).toBe(forward.state);
    });
    await fc.assert(property, { seed: 2, numRuns: 1000 });
  },
);

test.each([
  ['1,"text"\n', 4096],
  ["1,text\n", 40_000],
  ['1,""\n', 40_000],
])("rows like %p are not read back to the start", async (row, most) => {
  const bytes = Buffer.from(row.repeat(100_000));
  let total = 0;
  expect(await lookBack(bytes, bytes.length, 10_000, (length) => (total += length))).toBe(0);
  expect(total).toBeLessThanOrEqual(most);
});
