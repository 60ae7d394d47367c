import assert from "node:assert/strict";
import { ship, UnshippableError } from "../../src/index.ts";

export const equal = assert.deepStrictEqual;

/** The function gives the same answer in a thread as it does here. */
export async function same(thread, fn, ...args) {
  equal(await thread.call(fn, ...args), await fn(...args));
}

export function refused(fn, variable, ...patterns) {
  assert.throws(
    () => ship(fn),
    (error) => {
      assert.ok(error instanceof UnshippableError, error.stack);
      equal(error.variable, variable);
      assert.ok(error.remedy.length > 0);
      for (const pattern of patterns) assert.match(error.message, pattern);
      return true;
    },
    variable,
  );
}

export const changes = (thread, fn, variable) =>
  assert.rejects(thread.call(fn), { variable, message: /accumulator.*executorLocal/ });
