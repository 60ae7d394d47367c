import { expect, test } from "bun:test";
import { BlockDirectory } from "../src/blocks/directory.ts";

const block = { rddId: 1, partition: 0 };

function directoryOf(hosts) {
  const directory = new BlockDirectory();
  for (const [id, host] of Object.entries(hosts)) directory.addExecutor(id, host);
  const put = (executorId, tier = "memory") => directory.update({ executorId, block, tier, bytes: 8 });
  return { directory, put };
}

test("dropping one copy leaves a copy that is elsewhere", () => {
  const { directory, put } = directoryOf({ a: "x", b: "y" });
  put("a");
  put("b");
  put("b", "disk");
  put("a", null);
  put("a", null);
  expect(directory.locations(block)).toEqual(["b"]);
  expect([directory.holdsBlocks("a"), directory.holdsBlocks("b")]).toEqual([false, true]);
  expect(directory.removeRdd(1)).toEqual([{ block, executorId: "b" }]);
  expect([directory.locations(block), directory.holdsBlocks("b")]).toEqual([[], false]);
});

test("a removed executor's late report is ignored", () => {
  const { directory, put } = directoryOf({ a: "x" });
  put("a");
  expect(directory.removeExecutor("a")).toEqual([block]);
  put("a");
  expect(directory.locations(block)).toEqual([]);
});

test("an off-heap block passes to later executors on its host, unless it was unpersisted meanwhile", () => {
  const { directory, put } = directoryOf({ a: "x", b: "y" });
  put("a", "offHeap");
  directory.removeExecutor("a");
  expect(directory.locations(block)).toEqual([]);
  directory.addExecutor("c", "x");
  expect(directory.locations(block)).toEqual(["c"]);
  directory.removeRdd(1);
  expect(directory.locations(block)).toEqual([]);
});

test("reads prefer the same host, and replicas prefer another and take turns", () => {
  const { directory, put } = directoryOf({ a: "x", b: "y", c: "z", d: "x" });
  put("b");
  put("d");
  expect(directory.nearestFirst(block, "a")).toEqual(["d", "b"]);
  expect(directory.peersFor(block, "a")).toEqual(["b", "c", "d"]);
  expect(directory.peersFor({ rddId: 1, partition: 1 }, "a")).toEqual(["c", "b", "d"]);
});
