import { expect, test } from "bun:test";
import "../../hibana/src/settings.ts";
import { Effect } from "effect";
import { makeSettings, makeSettingsWith } from "../src/config/config.ts";
import { derived, integer, secret, size } from "../src/config/setting.ts";

const read = (...sources) => Effect.runSync(makeSettings(...sources));
const refusal = (conf) => Effect.runSync(Effect.flip(makeSettings(conf))).message;

test("later sources win, with or without Spark's prefix, and undefined sets nothing", () => {
  const merged = read({ "task.maxFailures": 2 }, { "spark.task.maxFailures": "3" }, { "task.maxFailures": undefined });
  expect([merged.get("task.maxFailures"), read().get("task.maxFailures")]).toEqual([3, 4]);
  expect(read({ "executor.memory": "512m" }).get("executor.memory")).toBe(512 * 2 ** 20);
});

test("every default is a valid value", () => {
  const withDefaults = [...read().declared].filter(([key]) => read().inputOf(key) !== undefined);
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

const lake = {
  "lake.block": size("1m", "A block."),
  "lake.buffer": size(
    derived("two blocks", (settings) => 2 * settings.get("lake.block")),
    "A buffer.",
  ),
  "lake.tag.*": integer(undefined, "A tag."),
  "lake.token": secret("A token."),
};
const withLake = (conf) => Effect.runSync(Effect.merge(makeSettingsWith(lake, conf)));

test("a plugin's settings are checked like any other, and only where it is plugged in", () => {
  expect(withLake({ "lake.blok": "2m" }).message).toContain('Did you mean "lake.block"?');
  expect(withLake({ "lake.block": "big" }).message).toContain('Bad value "big" for "lake.block"');
  expect(withLake({ "lake.token": 12345 }).message).toBe('Bad value for "lake.token": expected text.');
  expect(refusal({ "lake.block": "2m" })).toContain('Unknown setting "lake.block"');
});

test("a process without the plugin reads the values that the driver resolved", () => {
  const { written } = withLake({ "spark.lake.block": "2k", "lake.tag.a": "7" });
  const rebuilt = read(JSON.parse(JSON.stringify(written)));
  expect(["lake.block", "lake.buffer", "lake.token"].map(rebuilt.get)).toEqual([2048, 4096, undefined]);
  expect(rebuilt.family("lake.tag.*")).toEqual({ a: 7 });
  expect(read(rebuilt.written).get("lake.buffer")).toBe(4096);
});

test.each([
  [{ "task.maxFailures": integer(1, "Mine.") }, '"task.maxFailures", which is built in'],
  [{ "lake.block": size("big", "A block.") }, 'Bad value "big" for "lake.block"'],
])("a bad declaration is refused %#", (table, message) => {
  expect(Effect.runSync(Effect.flip(makeSettingsWith(table))).message).toContain(message);
});
