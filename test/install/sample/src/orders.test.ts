import * as path from "node:path";
import { createContext, TaskContext } from "hibana";
import Papa from "papaparse";
import { afterAll, expect, test } from "vitest";
import { z } from "zod";
import { dailyTotals, Order, Status } from "./orders";

const sc = await createContext({ master: "local[2]", conf: { "eventLog.enabled": false } });
afterAll(() => sc.stop());

const orders = [
  new Order("2024-03-01T23:00:00-05:00", 200),
  new Order("2024-03-02T10:00:00Z", 20),
  new Order("2024-03-03T10:00:00Z", 40, Status.Refunded),
];

test("a job captures arguments, imports, classes, enums and a package that was set up", async () => {
  expect(await dailyTotals(sc.parallelize(orders), "D MMM").collect()).toEqual([["2 Mar", 280]]);
  expect(await sc.parallelize(orders).first()).toBeInstanceOf(Order);
});

test("a callback uses built-in modules, Hibana's exports and a schema", async () => {
  const Name = z.string().min(2);
  const names = sc.parallelize(["/a/bc", "/d"], 2).map((file) => {
    return [TaskContext.get()?.partitionId, Name.safeParse(path.basename(file)).success];
  });
  expect((await names.collect()).flat()).toEqual([0, true, 1, false]);
});

test("a failure names the lines of the action and the callback", async () => {
  const failing = sc.range(0, 1).map((n) => {
    throw new RangeError(`bad ${n}`);
  });
  const { message, cause } = await failing.count().catch((error) => error);
  expect(message).toContain("orders.test.ts:34");
  expect(cause.stack).toMatch(/bad 0\n.*orders\.test\.ts:32/);
});

test("a callback uses a CommonJS package whose exports are computed", async () => {
  const { parse } = Papa;
  const rows = sc.parallelize(["a,b"]).map((line) => parse(line).data);
  expect(await rows.first()).toEqual([["a", "b"]]);
});
