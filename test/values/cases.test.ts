import { afterAll, describe, expect, test } from "bun:test";
import { createContext } from "hibana";
import { allPassed } from "../../packages/closure/test/support/report.ts";
import { DENO, run } from "../../packages/closure/test/support/run.ts";
import { cases } from "./cases.ts";

describe("on Bun", async () => {
  const sc = await createContext({ master: "local[2]" });
  afterAll(() => sc.stop());
  for (const [name, check] of Object.entries(cases)) test(name, () => check(sc));
});

test("every case passes on Deno", async () => {
  const { stdout, code } = await run([DENO, "run", "-A", `${import.meta.dirname}/run-cases.ts`]);
  expect([stdout, code]).toEqual([allPassed(cases), 0]);
});
