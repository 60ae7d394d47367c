// Runs on Bun through closures.test.ts, and on the others through run-cases.ts.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { Socket } from "node:net";
import path from "node:path";
import Big from "big.js";
import dayjs from "dayjs";
import Decimal from "decimal.js";
import * as hibana from "hibana";
import { createContext, executorLocal, HashPartitioner, registerType, StorageLevel, TaskContext } from "hibana";
import { DateTime } from "luxon";
import { Temporal as Polyfill } from "temporal-polyfill/implementation";
import * as YAML from "yaml";
import { z } from "zod";

const equal = assert.deepStrictEqual;

/** Whether it is thrown by the operator or by the job, the error names the variable. */
const refused = (variable, run) =>
  assert.rejects(
    async () => await run(),
    (error) => error.message.includes(`\`${variable}`) || assert.fail(error.stack),
  );

/** Tasks give what the driver does. */
async function same(sc, fn, input = 0) {
  equal(await sc.parallelize([input]).map(fn).collect(), [fn(input)]);
}

class Vector {
  constructor(
    readonly x: number,
    readonly y: number,
  ) {}

  plus(other: Vector) {
    return new Vector(this.x + other.x, this.y + other.y);
  }
}

export const cases = {
  async "a snapshot outlives reassignment, eviction and recomputation"(sc) {
    let factor = 2;
    const offsets = [1];
    const rdd = sc
      .parallelize([1, 2, 3], 2)
      .map((x) => x * factor + offsets.length)
      .cache();
    factor = 100;
    equal(await rdd.collect(), [3, 5, 7]);
    offsets.push(2);
    rdd.unpersist();
    equal(await rdd.collect(), [3, 5, 7]);
  },

  async "each round of a loop keeps its own values"(sc) {
    let rdd = sc.parallelize([""], 1);
    let round = 0;
    for (; round < 3; round++) rdd = rdd.map((text) => text + round);
    equal(await rdd.collect(), ["012"]);
  },

  async "built-in and npm functions are callbacks"(sc) {
    equal(await sc.parallelize(["1", "5", "2"], 2).map(Number).reduce(Math.max), 5);
    equal(await sc.parallelize(['{"a":1}']).map(JSON.parse).collect(), [{ a: 1 }]);
    equal(await sc.parallelize(["/a/b.txt"]).map(path.basename).collect(), ["b.txt"]);
    equal(await sc.parallelize(["a: 1"]).map(YAML.parse).collect(), [{ a: 1 }]);
  },

  async "Hibana's exports are the thread's own"(sc) {
    const calls = executorLocal(() => ({ count: 0 }));
    const partitioner = new HashPartitioner(3);
    const rows = await sc
      .parallelize([0, 1], 2)
      .map(() => [
        TaskContext.get().partitionId,
        hibana.TaskContext.get().partitionId,
        ++calls().count > 0,
        partitioner instanceof hibana.HashPartitioner && partitioner.getPartition("a"),
        Object.keys(StorageLevel).length,
      ])
      .collect();
    const rest = [true, partitioner.getPartition("a"), Object.keys(StorageLevel).length];
    equal(rows, [
      [0, 0, ...rest],
      [1, 1, ...rest],
    ]);
  },

  async "instances keep their class through shuffles, caches and results"(sc) {
    const sums = sc
      .range(0, 6, 1, 3)
      .map((i) => [i % 2, new Vector(i, 1)])
      .reduceByKey((a, b) => a.plus(b))
      .cache();
    equal(await sums.sortByKey().values().collect(), [new Vector(6, 3), new Vector(9, 3)]);
    equal(
      await sums
        .values()
        .filter((v) => v instanceof Vector)
        .count(),
      2,
    );
    equal(await sc.parallelize([new Vector(1, 2), new Vector(3, 4)], 2).reduce((a, b) => a.plus(b)), new Vector(4, 6));
    const scalars = await sc
      .parallelize([1])
      .map((x) => new YAML.Scalar(x))
      .repartition(2)
      .collect();
    assert.ok(scalars[0] instanceof YAML.Scalar);
  },

  async "records see their class as it was when they were handed over"(sc) {
    let rate = 1;
    class Price {
      total() {
        return rate;
      }
    }
    const before = sc.parallelize([new Price()]);
    rate = 2;
    const after = sc.parallelize([new Price()]);
    equal(
      await before
        .union(after)
        .map((price) => price.total())
        .collect(),
      [1, 2],
    );
  },

  async "an accumulator counts for every operator that reaches it through a class"(sc) {
    const made = sc.accumulator(0);
    class Counted {
      constructor() {
        made.add(1);
      }
    }
    const make = (x) => new Counted() && x;
    await sc.parallelize([1, 2, 3], 2).map(make).map(make).count();
    await sc.parallelize([1, 2, 3], 2).map(make).count();
    equal(made.value, 9);
  },

  async "a method's callback leaves the context behind"(sc) {
    class Job {
      context = sc;
      minimum = 2;
      run() {
        return this.context
          .parallelize([1, 2, 3])
          .filter((x) => x >= this.minimum)
          .count();
      }
    }
    equal(await new Job().run(), 2);
  },

  async "what would give a wrong answer is refused by name"(sc) {
    const numbers = sc.parallelize([1, 2], 2);
    let total = 0;
    await refused("total", () => numbers.foreach((x) => (total += x)));
    const seen = [];
    await refused("seen", () => numbers.foreach((x) => seen.push(x)));
    const socket = new Socket();
    await refused("socket", () => numbers.foreach((x) => socket.write(`${x}`)));
    await refused("numbers", () => numbers.map(() => numbers.count()).collect());
    await refused("sc", () => numbers.map(() => sc.range(0, 1)).collect());
    await refused("createContext", () => numbers.map(() => createContext()).collect());
    const table = sc.broadcast([1]);
    await refused("broadcast.value", () => numbers.foreach((x) => table.value.push(x)));
    await refused("Local", () => numbers.map(() => new (class Local {})()).collect());
    equal([total, seen, await numbers.map(() => table.value.length).collect()], [0, [], [1, 1]]);
  },

  async "libraries' values are captures"(sc) {
    const limits = { price: new Decimal("0.1"), rates: new Map([["eur", new Big("1.25")]]) };
    const day = dayjs("2024-03-01");
    const time = DateTime.fromISO("2024-03-01T12:00", { zone: "Asia/Tokyo", locale: "fr" });
    // Node.js 24 has none built in.
    const isBuiltIn = await sc
      .range(0, 1)
      .map(() => "Temporal" in globalThis)
      .first();
    const date = ((isBuiltIn && globalThis.Temporal) || Polyfill).PlainDate.from("2024-02-29");
    await same(sc, (x) => [String(limits.price.plus(x)), String(limits.rates.get("eur").times(x))], 2);
    await same(sc, () => [day.add(1, "day").format(), time.weekNumber, time.monthLong, time.toISO()]);
    await same(sc, () => String(date.add({ years: 1 })));
    const shared = sc.broadcast([limits.price]);
    await same(sc, () => shared.value[0] instanceof Decimal && shared.value[0].toFixed(2));
  },

  async "instances of a registered class are captures, though the class itself holds some"(sc) {
    class Money {
      static ZERO = new Money(0);
      #cents;
      constructor(cents) {
        this.#cents = cents;
      }
      get cents() {
        return this.#cents;
      }
      add(cents) {
        this.#cents += cents;
      }
    }
    class Span {
      #ends;
      constructor(ends) {
        this.#ends = ends.map((end) => new Money(end.cents));
      }
      ends() {
        return this.#ends;
      }
    }
    registerType(Money, { encode: (money) => money.cents, decode: (cents) => new Money(cents) });
    registerType(Span, { encode: (span) => span.ends(), decode: (ends) => new Span(ends) });
    const fee = new Money(5);
    const span = new Span([fee, new Money(9)]);
    const table = { list: [1, fee, Money.ZERO], byName: new Map([[fee, fee]]), set: new Set([fee]), fee };
    const over = ((money, cents) => money.cents > cents).bind(null, fee);
    await same(sc, () => [fee.cents, Money.ZERO.cents, span.ends().map((end) => end.cents), over(4)]);
    await same(sc, () => [table.list.indexOf(Money.ZERO), table.byName.get(fee).cents, table.set.has(table.fee)]);
    equal(
      await sc
        .range(1)
        .map(() => Money.ZERO)
        .repartition(2)
        .filter((money) => money === Money.ZERO)
        .count(),
      1,
    );
    await refused("fee", () => sc.range(1).foreach(() => fee.add(1)));
  },

  async "a class's constant keeps its identity in helpers, and any other object is refused there"(sc) {
    const nothing = { kind: "none" };
    class Color {
      static Red = new Color();
      fallback() {
        return nothing;
      }
    }
    const isRed = (color) => color === Color.Red;
    equal(
      await sc
        .range(3)
        .map(() => Color.Red)
        .repartition(2)
        .filter((color) => isRed(color))
        .count(),
      3,
    );
    const rows = sc.parallelize([{ best: nothing, all: [nothing] }]);
    const isNone = (value) => value === nothing;
    const rules = { hasNone: (_, { best }) => isNone(best) };
    await refused("nothing", () => rows.filter((row) => isNone(row.best)).count());
    await refused("nothing", () => rows.filter((row) => rules.hasNone(1, row)).count());
    await refused("nothing", () => rows.filter((row) => row.all.some(isNone)).count());
    await refused("nothing", () => rows.filter((row) => row.all.some((item) => item === nothing)).count());
    await refused("nothing", () => rows.filter((row) => row.best === nothing && Color.Red).count());
    await same(sc, (x) => isNone(x > 0 ? {} : new Color().fallback()));
  },

  async "schemas that helpers derive travel"(sc) {
    const withAudit = (schema) => schema.extend({ source: z.string().default("feed") });
    const Row = withAudit(z.object({ sku: z.string(), count: z.number() }));
    function only(schema, field) {
      return schema.pick({ [field]: true });
    }
    const [Sku, Optional] = [only(Row, "sku"), Row.partial().strict()];
    await same(sc, (row) => [Row.parse(row), Sku.parse(row), Optional.parse({})], { sku: "A", count: 1 });
    await same(sc, (row) => only(Row, "count").parse(row), { count: 1 });
  },

  async "a source travels whole only if its code uses this"(sc) {
    const pages = Promise.resolve([1]);
    equal(await sc.source({ partitions: () => pages, compute: (page) => [`this is ${page}`] }).collect(), [
      "this is 1",
    ]);
    const source = {
      partitions: [1],
      scale: 3,
      compute(page) {
        return [page * this.scale];
      },
    };
    equal(await sc.source(source).collect(), [3]);
  },

  async "a task's error keeps the user's class"(sc) {
    class Rejected extends RangeError {
      code = 7;
    }
    const job = sc.parallelize([1]).foreach(() => {
      throw new Rejected("no");
    });
    await assert.rejects(
      async () => await job,
      ({ cause }) => cause instanceof Rejected && cause.code === 7 && cause.message === "no",
    );
    await refused("Rejected", () =>
      sc
        .parallelize([1])
        .map(() => new Rejected("as a record"))
        .collect(),
    );
  },

  async "a task's error points at the user's line"(sc) {
    const job = sc.parallelize([1]).map((x: number) => {
      throw new RangeError(`bad ${x}`);
    });
    const lines = readFileSync(import.meta.filename, "utf8").split("\n");
    const line = lines.findIndex((text) => text.includes("throw new RangeError")) + 1;
    await assert.rejects(
      async () => await job.collect(),
      (error) => error.cause.stack.includes(`cases.ts:${line}:`) || assert.fail(error.cause.stack),
    );
  },

  async "a generated loop has a name in stacks, and is not taken for the user's code"(sc) {
    const job = sc.parallelize([1]).keys();
    const error = await job.collect().catch((failure) => failure);
    assert.match(error.cause.stack, /hibana:generated\/fused-loop-\d+\.js/);
    assert.doesNotMatch(error.message, /thrown at|generated/);
  },
};
