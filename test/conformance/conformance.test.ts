import { afterAll, expect, test } from "bun:test";
import { spawnSync } from "node:child_process";
import { createContext } from "hibana";
import { cases, checkCase, loadPrograms } from "./suite.ts";

const programs = await loadPrograms();
const sc = await createContext({ master: "local[2]" });
afterAll(() => sc.stop());

for (const [index, each] of cases.entries()) test(each.name, () => checkCase(sc, programs[index], each));

test("every case passes on Deno", () => {
  const deno = `${import.meta.dir}/../../node_modules/.bin/deno`;
  const run = spawnSync(deno, ["run", "-A", `${import.meta.dir}/run.ts`], { encoding: "utf8" });
  expect(run.stderr).toBe("");
  expect(run.stdout).toBe(`${cases.length} of ${cases.length} cases agree with Spark\n`);
});
