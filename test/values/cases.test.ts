import { afterAll, describe, expect, test } from "bun:test";
import { createContext } from "hibana";
import { allPassed } from "../../packages/closure/test/support/report.ts";
import { run } from "../../packages/closure/test/support/run.ts";
import { OTHER_RUNTIMES } from "../support/runtimes.ts";
import { cases } from "./cases.ts";

describe("on Bun", async () => {
  const sc = await createContext({ master: "local[2]" });
  afterAll(() => sc.stop());
  for (const [name, check] of Object.entries(cases)) test(name, () => check(sc));
});

test.each(OTHER_RUNTIMES)("every case passes on %s", async (_, runtime) => {
  const { stdout, code } = await run([...runtime, `${import.meta.dirname}/run-cases.ts`]);
  expect([stdout, code]).toEqual([allPassed(cases), 0]);
});
