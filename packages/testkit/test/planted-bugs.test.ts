import { expect, test } from "bun:test";
import { invariants } from "../src/invariants/index.ts";
import { bugs } from "./fixtures/bugs.ts";

test.each(Object.keys(bugs))("the invariants catch it when %s", async (bug) => {
  const { invariant } = await Bun.$`${process.execPath} ${import.meta.dir}/fixtures/plant.ts ${bug}`.json();
  expect(Object.keys(invariants)).toContain(invariant);
});
