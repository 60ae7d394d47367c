import { expect, test } from "bun:test";
import { Effect } from "effect";
import { makeSettings, settings } from "../src/config/config.ts";

const read = (...sources) => Effect.runSync(makeSettings(...sources));
const refusal = (conf) => Effect.runSync(Effect.flip(makeSettings(conf))).message;

test("later sources win, with or without Spark's prefix, and undefined sets nothing", () => {
  const merged = read({ "task.maxFailures": 2 }, { "spark.task.maxFailures": "3" }, { "task.maxFailures": undefined });
  expect([merged.get("task.maxFailures"), read().get("task.maxFailures")]).toEqual([3, 4]);
  expect(read({ "executor.memory": "512m" }).get("executor.memory")).toBe(512 * 2 ** 20);
});

test("every default is a valid value", () => {
  const withDefaults = [...settings].filter(([, { fallback }]) => fallback !== undefined);
  expect(withDefaults.filter(([key]) => read().get(key) === undefined)).toEqual([]);
});

test.each([
  [{ "task.maxFailure": 2 }, 'Did you mean "task.maxFailures"?'],
  [{ "spark.Executor.Memory": "1g" }, 'Did you mean "executor.memory"?'],
  [{ maxResultSize: "1g" }, 'Did you mean "driver.maxResultSize"?'],
  [{ "shuffle.manager": "sorted" }, 'Did you mean "sort"?'],
  [{ "task.maxFailures": 0 }, 'Bad value "0" for "task.maxFailures"'],
  [{ "task.maxFailures": "" }, 'for "task.maxFailures"'],
  [{ "executor.memory": "lots" }, 'Bad value "lots" for "executor.memory"'],
  [{ "default.parallelism": 1.5 }, 'for "default.parallelism"'],
  [{ "driver.maxResultSize": null }, 'for "driver.maxResultSize"'],
  [{ constructor: 1 }, 'Unknown setting "constructor"'],
])("%j is refused", (conf, message) => expect(refusal(conf)).toContain(message));
