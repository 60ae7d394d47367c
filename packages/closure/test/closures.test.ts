import { afterAll, expect, test } from "bun:test";
import { cases } from "./cases.ts";
import { startThread } from "./support/remote.ts";
import { allPassed } from "./support/report.ts";
import { DENO, PRELOAD, run } from "./support/run.ts";

const thread = startThread();
afterAll(() => thread.stop());

for (const [name, check] of Object.entries(cases)) test(name, () => check(thread));

test("every case passes on Deno", async () => {
  const { stdout, stderr } = await run([
    DENO,
    "run",
    "-A",
    "--preload",
    PRELOAD,
    `${import.meta.dirname}/run-cases.ts`,
  ]);
  expect(stderr).toBe("");
  expect(stdout).toBe(allPassed(cases));
});
