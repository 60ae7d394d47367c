import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import "hibana";
import { builtInSettings as settings } from "@hibana/core";
import { currentPage, PAGE } from "../../scripts/configuration.ts";

const page = readFileSync(PAGE, "utf8");

test("docs/configuration.md is current; `bun scripts/configuration.ts` makes it so", async () => {
  expect(page).toBe(await currentPage());
});

test("it lists every setting once", () => {
  const listed = Array.from(page.split("<!-- The rest")[1].matchAll(/^\| `(.+?)` \|/gm), ([, key]) => key);
  expect(listed.sort()).toEqual([...settings.keys()].sort());
});
