import { expect, test } from "bun:test";
import { rows } from "@hibana/records";
import { batchesOf } from "../src/cursor.ts";
import { fused } from "../src/operators/fused.ts";

const numbers = Array.from({ length: 5300 }, (_, n) => n);
const bytes = new Uint8Array(4_200_000);
const text = "x".repeat(5e6);

test.each([
  ["bytes", bytes, 1],
  ["text", text, 1],
  ["objects", { page: [text] }, 13],
])("large %s that follow small records do not fill a batch that was sized for those", (_, large, most) => {
  const make = (n) => (n < 5000 ? n : large);
  const lazily = (count) => numbers.values().take(count).map(make);
  for (const cursor of [
    batchesOf(lazily(5300)),
    fused([rows(numbers)], [{ kind: "map", callback: make }], {}),
    fused([rows([5300])], [{ kind: "flatMap", callback: lazily }], {}),
  ]) {
    const counts = Array.from(cursor, ({ values }) => values.filter((value) => typeof value !== "number").length);
    expect([Math.max(...counts) <= most, counts.reduce((a, b) => a + b)]).toEqual([true, 300]);
  }
});
