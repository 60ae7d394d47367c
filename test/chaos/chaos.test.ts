import { expect, test } from "bun:test";
import { runChaos } from "./chaos.ts";

// `npm run chaos` is the long run.
test("two applications give only right answers through a few faults", async () => {
  const { faults, answers } = await runChaos("standalone", 6, 3);
  expect(Object.values(faults).reduce((a, b) => a + b)).toBe(6);
  expect(answers).toBeGreaterThan(2);
}, 600_000);
