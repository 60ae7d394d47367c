import { expect, test } from "bun:test";
import { BoundedMap, cached, isRunning, startTimeOf } from "@hibana/runtime";

test("a bounded map evicts the key that was added first, and says which", () => {
  const evicted = [];
  const map = new BoundedMap(2, (key) => evicted.push(key));
  map.set("a", 1).set("b", 2).set("a", 3);
  expect(evicted).toEqual([]);
  map.set("c", 4);
  expect([[...map.keys()], evicted]).toEqual([["b", "c"], ["a"]]);
});

test("a cached value is made once, even if it is falsy", () => {
  const map = new Map();
  let made = 0;
  expect([1, 2].map(() => cached(map, "key", () => made++))).toEqual([0, 0]);
});

test("a process runs until it ends, and another with its id is told apart by when it started", async () => {
  const child = Bun.spawn(["cat"], { stdin: "pipe" });
  const started = startTimeOf(child.pid);
  expect([undefined, started, `1${started}`].map((time) => isRunning(child.pid, time))).toEqual([true, true, false]);
  child.stdin.end();
  await child.exited;
  expect([undefined, started, ""].map((time) => isRunning(child.pid, time))).toEqual([false, false, false]);
});
