// biome-ignore-all lint/style/noNonNullAssertion: the cases cover code that users write
// biome-ignore-all lint/complexity/noStaticOnlyClass: the cases cover code that users write
// biome-ignore-all lint/correctness/noUnusedPrivateClassMembers: the cases cover code that users write
// biome-ignore-all lint/suspicious/noFunctionAssign: the cases cover code that users write
import assert from "node:assert/strict";
import * as Schema from "effect/Schema";
import { ship } from "../../src/index.ts";
import shout, * as helpers from "../fixtures/helpers.ts";
import { triple } from "../fixtures/helpers.ts";
import { changes, equal, same } from "../support/checks.ts";

export const dataCases = {
  async "constants, loop variables and helpers"(thread) {
    const stop = new Set(["the"]);
    await same(thread, (word) => !stop.has(word), "the");
    const shipped = [];
    for (let i = 0; i < 3; i++) shipped.push(ship((x) => x + i).shipment);
    equal(await thread.send(shipped, [10]), 13);
    const isEven = (n) => n === 0 || isOdd(n - 1);
    function isOdd(n) {
      return n !== 0 && isEven(n - 1);
    }
    await same(thread, isEven, 7);
    await same(thread, (x) => shout(`${triple(x)}${helpers.triple(x)}`), 2);
  },

  async "captures are snapshots"(thread) {
    let limit = 1;
    const list = [1];
    const { shipment } = ship(() => [limit, list]);
    limit = 2;
    list.push(2);
    equal(await thread.send([shipment]), [1, [1]]);
  },

  async "a reassigned function declaration means its new value"(thread) {
    function count(n) {
      return n === 0 ? 0 : 1 + count(n - 1);
    }
    const plain = count;

    count = (n) => 10 * plain(n);
    await same(thread, plain, 3);
  },

  async "shipping runs none of the function"(thread) {
    const calls = [];
    const note = () => calls.push(1);
    ship(({ a = note(), b: [c = note(), ...d], ...e }, f = note()) => note(a, c, d, e, f));
    ship([
      async () => note(),
      function* () {
        yield note();
      },
      async function* () {
        yield note();
      },
    ]);
    await Promise.resolve();
    equal(calls, []);
    const step = 2;
    function* evens() {
      yield step;
    }
    async function* later() {
      yield* evens();
    }
    await same(thread, async () => Array.fromAsync(later()));
  },

  async "data keeps its type, value and shape"(thread) {
    const cycle = { name: "loop" };
    cycle.self = cycle;
    const sparse = new Array(3);
    sparse[1] = 1;
    const data = [
      [undefined, null, true, -0, Number.NaN, 2 ** 27, -(2 ** 27), -5, 0.1, 2n ** 70n, "", "\ud800", "火花"],
      [new Date(5), /a/giu, new Map([[{ k: 1 }, new Set([1n])]]), JSON.parse('{"__proto__":1}'), cycle, sparse],
      [Float64Array.of(1.5, 2, 3, 4).subarray(1), Uint8Array.of(1, 2, 3).subarray(1), BigInt64Array.of(-1n)],
    ];
    await same(thread, () => data);
    const long = [Object.assign(new Array(1000).fill(1), { columns: ["a"] }), new Array(1000).fill(undefined)];
    await same(thread, () => long);
    const bare = Object.assign(Object.create(null), { a: 1 });
    const match = /(?<x>a)/.exec("ba");
    const buffer = Buffer.from("hello, this is a buffer");
    const url = new URL("https://example.test/a?b=1");
    const failure = new RangeError("bad", { cause: 1 });
    const decoder = new TextDecoder("latin1");
    await same(thread, () => [Object.getPrototypeOf(bare), match.index, match[1], buffer.toString("hex"), String(url)]);
    await same(thread, () => [
      failure instanceof RangeError,
      `${failure}`,
      failure.cause,
      decoder.decode(Uint8Array.of(233)),
    ]);
    const money = new Intl.NumberFormat("de-DE", { style: "currency", currency: "EUR" });
    const clock = new Intl.DateTimeFormat("en-US", { timeZone: "Asia/Tokyo", dateStyle: "long", timeStyle: "short" });
    const order = new Intl.Collator("sv", { numeric: true });
    await same(thread, () => [money.format(1234.5), clock.format(0), ["ä", "z", "10", "9"].sort(order.compare)]);
  },

  async "every kind of object keeps its extra, hidden and symbol-keyed properties"(thread) {
    const mark = Symbol("mark");
    const long = () => [new Array(1000).fill(1), new Float64Array(1000)];
    const make = () => [[1], ...long(), Uint8Array.of(1), new Map(), new Set(), new Date(0), /a/, new Error("e"), {}];
    const named = [...make(), Buffer.alloc(300), new URL("https://example.test")].map((x) =>
      Object.assign(x, { n: 1 }),
    );
    const marked = make().map((value) => Object.assign(value, { [mark]: 2 }));
    const hidden = make().map((value) => Object.defineProperty(value, "n", { value: 3 }));
    await same(thread, () => [named.map((x) => x.n), marked.map((x) => x[mark]), hidden.map((x) => x.n)]);
  },

  async "a formatter keeps the options that it was given"(thread) {
    const options = { year: "numeric", month: "long", day: "numeric", timeZone: "UTC" };
    const { DateTimeFormat } = Intl;
    const formats = ["ja-JP", "zh-CN", "ko", "fi", "cs"].flatMap((locale) => [
      new Intl.DateTimeFormat(locale, { ...options, weekday: "short", hour: "2-digit", hour12: true }),
      new DateTimeFormat(locale, options),
      Intl.NumberFormat(locale, { notation: "compact" }),
    ]);
    const [relative, names] = [new Intl.RelativeTimeFormat("de"), new Intl.DisplayNames("fr", { type: "region" })];
    await same(thread, () => [
      formats.map((format) => format.format(1234567)),
      relative.format(-1, "day"),
      names.of("JP"),
    ]);
  },

  async "toString gives a function as it was written"() {
    const subject = {
      async *rows(limit: number) {
        yield Schema.is(Schema.Number)(limit);
      },
    };
    class Point {}
    const texts = [(user: { email: string }) => user.email, subject.rows, Point].map(String);
    equal(
      texts.map((text) => text.replace(/[\s;]/g, "")),
      ["(user)=>user.email", "async*rows(limit){yieldSchema.is(Schema.Number)(limit)}", "classPoint{}"],
    );
    assert.match(String(Function.prototype.toString), /native code/);
  },

  async "deep and large data needs no stack"(thread) {
    let list = null;
    for (let i = 0; i < 200_000; i++) list = { next: list };
    const table = new Map(Array.from({ length: 200_000 }, (_, i) => [`key-${i}`, i]));
    await same(thread, () => {
      let length = 0;
      for (let node = list; node; node = node.next) length++;
      return [length, table.size, table.get("key-199999")];
    });
  },

  async "the rows of a large table keep their identity, and are watched"(thread) {
    class Row {
      n = 1;
    }
    const rows = Array.from({ length: 3000 }, (_, i) => [{ i }, [i], new Row(), new Date(i)][i % 4]);
    const last = rows.slice(-4);
    const bytes = new Uint8Array(17 << 20).fill(7);
    await same(thread, () => [
      rows.slice(-4).map((row) => last.indexOf(row)),
      rows[2998] instanceof Row,
      rows[2999],
      bytes.at(-1),
    ]);
    await changes(thread, () => rows[2996].i++, "rows");
    await changes(thread, () => rows[2997].pop(), "rows");
  },

  async "symbols keep their identity between shipments"(thread) {
    const missing = Symbol("missing");
    equal(await thread.send([ship(() => missing).shipment, ship((x) => x === missing).shipment]), true);
  },
};
