import { describe, expect, test } from "bun:test";
import { existsSync, readdirSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { createContext, TaskContext } from "hibana";
import { destinationContract } from "hibana/testkit";
import { sqliteOrders } from "../../examples/plugins/sqlite-destination.ts";
import { failure, messageOf, useFiles } from "../support/files.ts";

const t = useFiles();
const orders = Array.from({ length: 4000 }, (_, id) => ({ id, item: `item ${id % 3}` }));

const places = {
  files() {
    const out = `${t.folder()}/out`;
    return {
      save: (rdd) => rdd.saveAsJsonLines(out, { mode: "append", partitionBy: "item" }),
      read: () =>
        t.sc
          .jsonLines(out)
          .map(({ id, item }) => ({ id, item }))
          .collect(),
    };
  },
  sqlite() {
    const path = `${t.folder()}/shop.db`;
    return {
      save: (rdd) => rdd.saveTo(sqliteOrders(path)),
      read() {
        using database = new DatabaseSync(path);
        return database
          .prepare("SELECT * FROM orders")
          .all()
          .map((row) => ({ ...row }));
      },
    };
  },
};

const rules = Object.keys(destinationContract({ parallelize() {} }, undefined, []));

describe.each(Object.keys(places))("the contract, for %s", (kind) => {
  test.each(rules)("%s", (rule) => destinationContract(t.sc, places[kind], orders)[rule]());
});

test("the contract fails a destination that publishes every attempt", async () => {
  const careless = () => {
    const dir = t.folder();
    const write = (rows, task) =>
      Bun.write(`${dir}/${task.taskAttemptId}`, [...rows].map((row) => JSON.stringify(row)).join("\n"));
    return { save: (rdd) => rdd.saveTo({ write, commit() {} }), read: () => t.sc.jsonLines(dir).collect() };
  };
  const contract = destinationContract(t.sc, careless, orders);
  await contract["saves every record once"]();
  for (const rule of rules.filter((name) => /after it has written|shows nothing/.test(name))) {
    expect((await failure(contract[rule]())).code).toBe("ERR_ASSERTION");
  }
});

test("commit gets the winning results in order, and gives the action's", async () => {
  class Counter {
    base = 100;
    async write(numbers, task) {
      let sum = this.base;
      for await (const n of numbers) sum += n;
      if (task.attemptNumber < task.partitionId) throw new Error("try again");
      return [task.attemptNumber, sum];
    }
    commit(results) {
      return { results, base: this.base };
    }
  }
  expect(await t.sc.range(0, 6, 1, 3).saveTo(new Counter())).toEqual({
    base: 100,
    results: [
      [0, 101],
      [1, 105],
      [2, 109],
    ],
  });
});

test("abort runs once for a failed job or commit, and hides neither's error", async () => {
  const calls = [];
  const save = (write, commit, abort = (error) => calls.push(error._tag)) =>
    t.sc.range(0, 4).saveTo({ write, commit, abort });
  const fail = () => {
    throw new Error("no room");
  };
  await save(
    () => 1,
    () => calls.push("commit"),
  );
  expect(await messageOf(save(fail, () => calls.push("commit")))).toContain("no room");
  expect((await failure(save(() => 1, fail))).cause.message).toBe("no room");
  expect(
    await messageOf(
      save(
        () => 1,
        fail,
        () => Promise.reject(new Error("nor that")),
      ),
    ),
  ).toContain("no room");
  expect(calls).toEqual(["commit", "TaskFailedError", "UsageError"]);
});

test("a write that swallows its input's error is not committed", async () => {
  const broken = t.sc.range(0, 5000, 1, 1).map((n) => (n < 4000 ? n : JSON.parse("{")));
  const write = (numbers) => Promise.try(() => numbers.toArray()).catch(() => "as much as there was");
  expect((await failure(broken.saveTo({ write, commit() {} }))).cause.name).toBe("SyntaxError");
});

test("a destination's mistakes are named", async () => {
  expect(await messageOf(t.sc.range(0, 4).saveTo({ write() {} }))).toContain("commit must be a function");
  expect(await messageOf(t.sc.range(0, 4).saveTo({ *write() {}, commit() {} }))).toContain("generator");
});

test("each row is saved once through speculation and a killed executor", async () => {
  const dir = t.folder();
  const conf = { speculation: true, "speculation.quantile": 0.5, "speculation.interval": "10ms" };
  await using sc = await createContext({ master: "local-cluster[2,1,256]", conf });
  const troubled = sc.parallelize(orders, 4).mapPartitionsWithIndex(async function* (index, items) {
    yield* items;
    const { attemptNumber, signal } = TaskContext.get();
    if (index === 0 && attemptNumber === 0) process.kill(process.pid, "SIGKILL");
    if (index === 3 && attemptNumber === 0) await new Promise((resolve) => signal.addEventListener("abort", resolve));
  });
  expect(await troubled.saveTo(sqliteOrders(`${dir}/shop.db`))).toBe(orders.length);
  expect([existsSync(`${dir}/shop.db`), readdirSync(dir)]).toEqual([true, ["shop.db"]]);
});
