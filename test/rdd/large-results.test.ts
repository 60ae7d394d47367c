// V8 ends the process when its heap is full, so these run with a small one.
import { afterAll, expect, test } from "bun:test";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { runScript } from "../support/scripts.ts";

// Inside the project, so that "hibana" resolves.
const cache = join(import.meta.dir, "../../.cache");
mkdirSync(cache, { recursive: true });
const cwd = mkdtempSync(join(cache, "results-"));
afterAll(() => rmSync(cwd, { recursive: true }));

const JOB = `
import { createContext } from "hibana";
await using sc = await createContext({ master: "local[1]" });
const blobs = await sc.range(0, 40, 1, 1).map(() => new Uint8Array(1e6)).collect();
console.log(blobs.length);
const nested = sc.range(0, 4e6, 1, 4).map((i) => [[i], [i]]);
console.log(await nested.collect().catch((error) => error.message));
console.log(await nested.count());
`;

test("on Deno, a result's bytes take no heap, and values that outgrow it fail only their action", async () => {
  writeFileSync(join(cwd, "job.ts"), JOB);
  const env = { DENO_V8_FLAGS: "--max-old-space-size=300" };
  const { code, stdout, stderr } = await runScript("Deno", ["job.ts"], { cwd, env });
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  expect(stdout).toMatch(/^40\ncollect at .*job\.ts:7.* does not fit in the heap .*toLocalIterator.*\n4000000\n$/);
});
