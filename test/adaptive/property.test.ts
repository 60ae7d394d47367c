import { expect, test } from "bun:test";
import { ADAPTATIONS, checkAdaptation } from "./property.ts";

test("random programs see the same with adaptation on and off", async () => {
  const { counts, difference } = await checkAdaptation({ seed: 1, programs: 120 });
  expect(difference).toBeUndefined();
  expect([...counts.on.keys()].sort()).toEqual(ADAPTATIONS.toSorted());
  expect(counts.off.size).toBe(0);
});
