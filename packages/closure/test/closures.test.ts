import { afterAll, expect, test } from "bun:test";
import { createRequire } from "node:module";
import { OTHER_RUNTIMES, preloadFlag } from "../../../test/support/runtimes.ts";
import { cases } from "./cases.ts";
import { startThread } from "./support/remote.ts";
import { allPassed } from "./support/report.ts";
import { PRELOAD, run } from "./support/run.ts";

const thread = startThread();
afterAll(() => thread.stop());

for (const [name, check] of Object.entries(cases)) test(name, () => check(thread));

test("a thread never loads the parser", async () => {
  const loaded = await thread.call(() => Object.keys(createRequire(import.meta.url).cache).join());
  expect(loaded).toContain("open.ts");
  expect(loaded).not.toMatch(/oxc-parser|closure.src.transform/);
});

test.each(OTHER_RUNTIMES)("every case passes on %s", async (name, runtime) => {
  const { stdout, stderr } = await run([...runtime, preloadFlag(name), PRELOAD, `${import.meta.dirname}/run-cases.ts`]);
  expect(stderr).toBe("");
  expect(stdout).toBe(allPassed(cases));
});
