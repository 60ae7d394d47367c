import { afterAll, expect, test } from "bun:test";
import { spawnSync } from "node:child_process";
import { createContext } from "hibana";
import { OTHER_RUNTIMES } from "../support/runtimes.ts";
import { cases, checkCase, loadPrograms } from "./suite.ts";

const programs = await loadPrograms();
const sc = await createContext({ master: "local[2]" });
afterAll(() => sc.stop());

for (const [index, each] of cases.entries()) test(each.name, () => checkCase(sc, programs[index], each));

test.each(OTHER_RUNTIMES)("every case passes on %s", (_, [program, ...args]) => {
  const run = spawnSync(program, [...args, `${import.meta.dir}/run.ts`], { encoding: "utf8", env: process.env });
  expect(run.stderr).toBe("");
  expect(run.stdout).toBe(`${cases.length} of ${cases.length} cases agree with Spark\n`);
});
