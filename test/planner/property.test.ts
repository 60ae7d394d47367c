import { expect, test } from "bun:test";
import { checkPlanner } from "./property.ts";

test("random programs see no difference between the optimizer on and off", async () => {
  const { difference, cases, failing, on, off } = await checkPlanner({ firstSeed: 1, seeds: 8 });
  expect(difference).toBeUndefined();
  // It would prove little if most programs failed, or if nothing were ever skipped.
  expect(failing).toBeLessThan(cases / 3);
  expect(on).not.toBe(off);
});
