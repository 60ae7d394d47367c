import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { filesIn, PACKAGES, ROOT } from "../../scripts/build/files.ts";

test("docs/generated-example.js is current; `bun scripts/generated-example.ts --write` makes it so", () => {
  const { stdout } = Bun.spawnSync([process.execPath, join(ROOT, "scripts/generated-example.ts")], { stderr: 2 });
  expect(stdout.toString()).toBe(readFileSync(join(ROOT, "docs/generated-example.js"), "utf8"));
});

test("loops are compiled in one place, which names them", () => {
  const compiles = (file) => /new Function\(/.test(readFileSync(join(PACKAGES, file), "utf8"));
  expect(filesIn(PACKAGES, "*/src/**/*.ts").filter(compiles)).toEqual(["records/src/generate.ts"]);
});
