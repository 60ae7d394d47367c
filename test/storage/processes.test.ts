import { expect, test } from "bun:test";
import { join } from "node:path";

test("the contracts hold on Deno", async () => {
  const deno = join(import.meta.dir, "../../node_modules/.bin/deno");
  expect(await Bun.$`${deno} run -A ${join(import.meta.dir, "../fixtures/storage-contracts.ts")}`.json()).toBe(22);
});
