// biome-ignore-all lint/style/noNonNullAssertion: the cases cover code that users write
// biome-ignore-all lint/complexity/noStaticOnlyClass: the cases cover code that users write
// biome-ignore-all lint/correctness/noUnusedPrivateClassMembers: the cases cover code that users write
// biome-ignore-all lint/suspicious/noFunctionAssign: the cases cover code that users write
// Runs on Bun through closures.test.ts, and on Deno through run-cases.ts.
import assert from "node:assert/strict";
import { EventEmitter } from "node:events";
import { Socket } from "node:net";
import path, { extname } from "node:path";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import * as Schema from "effect/Schema";
import picomatch from "picomatch";
import * as YAML from "yaml";
import { classIdOf, open, prototypeOf, ship, shipAs, UnshippableError } from "../src/index.ts";
import shout, * as helpers from "./fixtures/helpers.ts";
import { lastPart, triple } from "./fixtures/helpers.ts";
import legacy from "./fixtures/legacy.cjs";
import { asRecord } from "./support/remote.ts";

const equal = assert.deepStrictEqual;

/** The function gives the same answer in a thread as it does here. */
async function same(thread, fn, ...args) {
  equal(await thread.call(fn, ...args), await fn(...args));
}

function refused(fn, variable, ...patterns) {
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

const changes = (thread, fn, variable) =>
  assert.rejects(thread.call(fn), { variable, message: /accumulator.*executorLocal/ });

export const cases = {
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

  async "object methods, accessors and function properties"(thread) {
    const rate = 2;
    const prices = {
      base: 5,
      get doubled() {
        return this.base * rate;
      },
      add(x) {
        return this.doubled + x;
      },
      *[Symbol.iterator]() {
        yield rate;
      },
    };
    const tagged = Object.assign(() => tagged.label, { label: "x" });
    await same(thread, () => [prices.add(1), prices.doubled, [...prices], tagged(), tagged.name, triple.name]);
  },

  async "only the members that are read travel"(thread) {
    const config = { limit: 3, socket: new Socket() };
    await same(thread, (x) => x > config.limit && config.absent, 5);
    class Job {
      #scale = 4;
      offset = 1;
      socket = new Socket();
      callback() {
        return (x) => x * this.#scale + this.offset;
      }
    }
    await same(thread, new Job().callback(), 2);
  },

  async "TypeScript that is more than annotations"(thread) {
    enum Level {
      Low = 1,
      High,
    }
    enum Fixed {
      A = 7,
    }
    interface Sized {
      size: number;
    }
    await same(
      thread,
      <T>(
        x?: T,
        ...rest: number[]
      ): {
        value: unknown;
      } => {
        enum Local {
          A,
          B = 5,
          C,
          D = B | 2,
          "e-f" = "text",
        }
        type Alias = T;
        function twice(n: string): string;
        function twice(this: void, n: string | number) {
          return n + (n as string);
        }
        abstract class Base<U> implements Sized {
          declare other: U;
          abstract area(): number;
          protected static readonly unit?: number = 2;
          late!: number;
          constructor(
            public size: number,
            private readonly name = "n",
          ) {}
        }
        class Square extends Base<number> {
          constructor(readonly side: number) {
            super(side);
          }
          override area?(): number {
            return this.size * this.side * Base.unit!;
          }
        }
        const square = new Square(3) satisfies Sized;
        return { value: [Local, Level[2], Fixed.A, twice("a"), Object.entries(square), square.area(), <Alias>x, rest] };
      },
      1,
      2,
    );
  },

  async "built-in, npm and bound functions"(thread) {
    await same(thread, Number, "12");
    await same(thread, JSON.parse, "[1]");
    await same(thread, Math.max, 1, 5);
    await same(thread, Array.from, "ab");
    await same(thread, path.basename, "/a/b.txt");
    await same(thread, lastPart, "/a/b.txt");
    await same(thread, YAML.parse, "a: 1");
    const { join } = path;
    const has = Object.prototype.hasOwnProperty;
    await same(thread, (file) => [join("x", extname(file)), picomatch.isMatch(file, "*.md"), has.call([1], 0)], "a.md");
    const words = new Set(["a"]);
    await same(thread, words.has.bind(words), "a");
    await same(thread, ((a, b) => a - b).bind(null, 10), 1);
    const { modules } = ship(() => YAML.stringify(extname("a.b"))).shipment;
    equal(
      modules.map((ref) => ref.module.replace(/.*node_modules\/([^/]+).*/, "$1")),
      ["yaml", "node:path"],
    );
  },

  async "modules loaded inside a callback or by import()"(thread) {
    await same(thread, async (text) => (await import("yaml")).parse(text), "a: 1");
    const { decode } = await import("ini").then((module) => module.default);
    await same(thread, (text) => decode(text).a, "a=1");
    refused(() => import("./fixtures/helpers.ts"), 'import("./fixtures/helpers.ts")', /top of the file/);
    refused((name) => import(name), "import", /computed/);
  },

  async "promisified functions and decoders are made again"(thread) {
    const compress = promisify(gzip);
    const double = promisify((x, done) => done(null, x * 2));
    const decode = Schema.decodeUnknownSync(Schema.NumberFromString);
    await same(thread, async (x) => [(await compress(x)).length > 0, await double(decode(x))], "21");
  },

  async "a schema is built from what its variables held then, and its callbacks see them as they are now"(thread) {
    let [least, most] = [1, 0];
    let schema = Schema.Number.pipe(Schema.greaterThan(least));
    schema = Schema.filter((x) => x < most)(schema);
    [least, most] = [5, 4];
    equal(await thread.call(() => [1, 3, 4].map(Schema.is(schema))), [false, true, false]);
  },

  async "CommonJS files"(thread) {
    for (const name of ["stem", "matches", "viaExports", "lateRequire"]) await same(thread, legacy[name], "a b.txt");
    const { isSloppy } = legacy;
    await same(thread, () => isSloppy());
    refused(legacy.lateOwnFile, 'require("./helpers.ts")', /top of the file/);
  },

  async "the driver's arguments, settings and import.meta"(thread) {
    process.env.CLOSURE_CASE = "set after the thread started";
    await same(thread, () => [
      process.argv.slice(1),
      process.env.CLOSURE_CASE,
      process.env.CLOSURE_UNSET,
      import.meta.url,
    ]);
    await same(thread, () => {
      const { CLOSURE_CASE: value, CLOSURE_UNSET = "default" } = process.env;
      // biome-ignore lint/complexity/useLiteralKeys: the cases cover code that users write
      return [value, CLOSURE_UNSET, process.env["CLOSURE_CASE"]];
    });
    const { env } = process;
    await same(thread, () => [env.CLOSURE_CASE, env.CLOSURE_UNSET]);
    globalThis.driverSetting = 1;
    refused(() => driverSetting, "driverSetting", /only the driver/);
    refused(() => globalThis.driverSetting, "driverSetting", /only the driver/);
    const world = globalThis;
    const readers = [
      () => global.driverSetting,
      // biome-ignore lint/complexity/useLiteralKeys: the cases cover code that users write
      () => self[`driverSetting`],
      () => "driverSetting" in globalThis,
      () => Reflect.get(globalThis, "driverSetting"),
      (name) => globalThis[name],
      () => world.driverSetting,
      () => {
        const { driverSetting = 0 } = globalThis;
        return driverSetting;
      },
    ];
    for (const read of readers) refused(read, "driverSetting", /only the driver/);
    await same(thread, () => [typeof globalThis, global.Math.PI, world.absent]);
    delete globalThis.driverSetting;
  },

  async "classes keep inheritance, statics and later additions, and their definitions do not run again"(thread) {
    let definitions = 0;
    const key = Symbol("key");
    const mixin = (Base) =>
      class extends Base {
        mixed() {
          return "mixed";
        }
      };
    class Shape {
      static created = ++definitions;
      static #origin = new Shape(0);
      static {
        definitions++;
      }
      static origin() {
        return Shape.#origin;
      }
      constructor(size) {
        this.size = size;
      }
      get double() {
        return this.size * 2;
      }
      [key]() {
        return "keyed";
      }
    }
    class Circle extends mixin(Shape) {
      get double() {
        return super.double + 1;
      }
    }
    Circle.prototype.added = function () {
      return this.size;
    };
    const circle = new Circle(2);
    await same(thread, () => [
      [circle instanceof Shape, circle.double, circle.added(), circle.mixed(), circle[key](), Circle.name],
      [Circle.created, Shape.origin() instanceof Shape, new Circle(4).double],
    ]);
    equal(definitions, 2);
  },

  async "constructor functions, and subclasses of built-ins"(thread) {
    function Animal(name) {
      this.name = name;
    }
    Animal.prototype.greet = function () {
      return `I am ${this.name}`;
    };
    function Dog(name) {
      Animal.call(this, name);
    }
    Dog.prototype = Object.create(Animal.prototype);
    class Puppy extends Dog {}
    class Counts extends Map {
      total() {
        return [...this.values()].reduce((a, b) => a + b);
      }
    }
    class Failure extends TypeError {}
    const [rex, counts] = [new Dog("Rex"), new Counts([["a", 2]])];
    await same(thread, () => [
      rex.greet(),
      rex instanceof Dog,
      new Puppy("Bo").greet(),
      counts.total(),
      new Failure("x") instanceof TypeError,
    ]);
    function Marker() {}
    equal(await thread.call((marker) => marker instanceof Marker, asRecord(new Marker())), true);
    equal(await thread.call((dog) => dog instanceof Animal && dog.greet(), asRecord(rex)), "I am Rex");
  },

  async "a thread has one copy of a class, for closures and records alike"(thread) {
    const NOTHING = {};
    class Point {
      static ORIGIN = new Point(0);
      constructor(x) {
        this.x = x;
      }
      find() {
        return NOTHING;
      }
    }
    equal(await thread.call((point) => typeof point.find, asRecord(new Point(1))), "function");
    equal(await thread.call((point) => point.constructor === Point, asRecord(new Point(1))), true);
    equal(await thread.call(() => NOTHING === new Point(1).find()), true);
    equal(await thread.send([ship(() => Point.ORIGIN).shipment, ship((p) => p === Point.ORIGIN).shipment]), true);
    const { classId } = await thread.callForRecord(() => new Point(2));
    assert.equal(prototypeOf(classId), Point.prototype);
    assert.ok(open(ship(() => new Point(1)).shipment).value() instanceof Point);
  },

  async "each shipment sees the class as it was, and instanceof spans them"(thread) {
    let tax = 1;
    class Price {
      static rate = 10;
      total() {
        return Price.rate + tax;
      }
    }
    const before = ship(() => new Price()).shipment;
    const early = asRecord(new Price());
    Price.rate = 20;
    tax = 2;
    const after = ship((old) => [old.total(), new Price().total(), old instanceof Price, {} instanceof Price]).shipment;
    equal(await thread.send([before, after]), [11, 22, true, false]);
    equal(await thread.call((a, b) => [a.total(), b.total()], early, asRecord(new Price())), [11, 22]);
  },

  async "instances of a package's classes"(thread) {
    const scalar = new YAML.Scalar(5);
    equal(await thread.call(() => scalar instanceof YAML.Scalar && scalar.toJSON()), 5);
    equal(await thread.call((record) => record instanceof YAML.Scalar, asRecord(scalar)), true);
    const { classId } = await thread.callForRecord(() => new YAML.Pair("k", "v"));
    assert.equal(prototypeOf(classId), YAML.Pair.prototype);
  },

  async "records that cannot be rebuilt"(thread) {
    class Secret {
      #value = 1;
      read() {
        return this.#value;
      }
    }
    class Child extends Secret {}
    assert.throws(() => classIdOf(Child.prototype), { variable: "Child", message: /#private/ });
    for (const type of [Promise, WeakMap, Socket, Error])
      assert.throws(() => classIdOf(type.prototype), UnshippableError);
    equal(await thread.call(() => new Secret().read()), 1);
    await assert.rejects(
      thread.callForRecord(() => new Secret()),
      { variable: "Secret", message: /#private/ },
    );
    await assert.rejects(
      thread.callForRecord(() => new (class Inner {})()),
      { variable: "Inner", message: /outside the callback/ },
    );
  },

  async "what cannot travel is named"() {
    const socket = new Socket();
    refused(() => socket.write("x"), "socket", /Socket/, /cases\.ts:\d+/, /executorLocal/);
    const services = { db: [{ link: new EventEmitter() }] };
    refused(() => services.db, "services", /services\.db\[0\]\.link/);
    const { pending } = helpers;
    const helper = () => pending;
    refused(() => helper(), "pending", /Await/);
    const proxy = new Proxy({ a: 1 }, {});
    refused(() => proxy.a, "proxy", /Proxy.*plain copy/);
    const revoked = Proxy.revocable({}, {});
    revoked.revoke();
    refused(() => revoked.proxy, "revoked", /Proxy/);
    const memo = new WeakMap();
    refused((x) => memo.get(x), "memo", /WeakMap/);
    const shared = new Int32Array(new SharedArrayBuffer(64));
    refused(() => shared[0], "shared", /SharedArrayBuffer/);
    const iterator = [1].values();
    refused(() => iterator.next(), "iterator", /Gather its items/);
    const timer = setTimeout(() => {});
    if (typeof timer === "object") refused(() => timer.ref(), "timer");
    const vault = new (class Vault {
      #key = 1;
      open() {
        return this.#key;
      }
    })();
    refused(() => vault.open(), "vault", /#private.*registerType/);
    refused(() => later, "later", /not initialised/);
    const later = 1;
    // biome-ignore lint/security/noGlobalEval: what is tested
    refused((text) => eval(text), "eval");
    refused([1, { deep: socket }], "value[1].deep");
  },

  async "comparing a record with a captured object by identity is refused"(thread) {
    const NONE = { kind: "none" };
    refused((x) => x !== NONE, "NONE", /identity/);
    refused(([, value]) => NONE === value.best, "NONE", /identity/);
    const kinds = { none: NONE, count: 1 };
    refused((x) => x === kinds.none, "kinds", /kinds\.none/);
    const isNone = (x) => {
      switch (x) {
        case NONE:
          return true;
      }
    };
    refused(isNone, "NONE");
    const [list, set, map] = [[NONE], new Set([[1, 2]]), new Map([[new Date(0), 1]])];
    refused((x) => list.includes(x), "list", /objects in/);
    refused((x) => set.has(x.key), "set");
    refused(([day]) => map.get(day), "map");
    const mixed = new Set([NONE, 1]);
    await same(thread, (x) => [x === kinds.count, mixed.has(x), list.map((item) => list.indexOf(item))], 1);
    const find = (x) => (x > 0 ? x : NONE);
    const limit = 1;
    await same(thread, (x) => [find(x) === NONE, x === limit], 0);
  },

  async "so is any other way to write that comparison"(thread) {
    const Kind = { A: { name: "a" }, B: { name: "b" } };
    const is = (a, b) => a === b;
    const viaAlias = (x) => {
      const { A } = Kind;
      return x === A;
    };
    const viaLoop = (x) => {
      for (const kind of Object.values(Kind)) if (kind === x.kind) return true;
    };
    const tests = [
      (x) => Object.is(x, Kind.A),
      (x) => [Kind.A, Kind.B].includes(x),
      (x) => Object.values(Kind).some((kind) => kind === x),
      (x) => Kind[x.name] === x.kind,
      (x) => is(x, Kind.A),
    ];
    for (const test of [...tests, viaAlias, viaLoop]) refused(test, "Kind", /identity/);
    const marker = () => Kind.A;
    refused((x) => x === marker(), "marker", /`marker\(\)` by identity/);
    const byName = (x) => [
      Object.values(Kind).find((kind) => kind.name === x),
      is(x, Kind.A.name),
      Kind[x] === undefined,
    ];
    await same(thread, byName, "a");
  },

  async "assignment to a captured variable is refused"(thread) {
    let total = 0;
    refused((x) => (total += x), "total", /accumulator/);
    refused((x) => ([total] = x), "total");
    refused((x) => ({ total = 1 } = x), "total");
    const bump = (really) => {
      try {
        if (really) ({ total } = { total: 1 });
      } catch {}
      return total;
    };
    equal(await thread.call(() => bump(false)), 0);
    await changes(thread, () => bump(true), "total");
    class Ticket {
      static #next = 0;
      static take() {
        return Ticket.#next++;
      }
    }
    await changes(thread, () => Ticket.take(), "Ticket.#next");
  },

  async "mutation of a captured value is reported"(thread) {
    const seen = [];
    const counts = new Map([["a", { n: 1 }]]);
    const weights = new Float64Array(100);
    const state = { n: 0, nested: { list: [2, 1] } };
    const date = new Date(0);
    await changes(thread, () => seen.push(1), "seen");
    await changes(thread, () => counts.set("a", 1).size, "counts");
    await changes(thread, () => counts.get("a").n++, "counts");
    await changes(thread, () => (weights[99] = 1), "weights");
    await changes(thread, () => new Uint8Array(weights.buffer).fill(1).length, "weights");
    await changes(thread, () => state.n++, "state");
    await changes(thread, () => delete state.n, "state");
    await changes(thread, () => state.nested.list.sort(), "state");
    await changes(thread, () => date.setTime(1), "date");
    const read = () => seen.length;
    await changes(thread, () => read() + seen.push(1), "seen");
    const pattern = /a/g;
    equal(await thread.call(() => pattern.test("aa")), true);
  },

  async "a class that a task changed is not used again"(thread) {
    class Tally {
      static n = 0;
      bump() {
        return Tally.n++;
      }
    }
    await changes(thread, () => Tally.n++, "Tally");
    equal(await thread.call(() => Tally.n), 0);
    await assert.rejects(
      thread.call((tally) => tally.bump(), asRecord(new Tally())),
      { variable: "Tally" },
    );
    equal(await thread.call(() => Tally.n), 0);
  },

  async "an operator's own arguments may be changed"() {
    const zero = { list: [] };
    const { value, assertUnchanged } = open(ship([zero, () => zero.list.length]).shipment);
    value[0].list.push(1);
    assertUnchanged();
    equal([value[1](), zero.list], [0, []]);
  },

  async "data that is opened under a name is watched too"() {
    for (const size of [3, 200_000]) {
      const { value, assertUnchanged } = open(ship({ rows: new Array(size).fill(0) }).shipment, "table");
      assertUnchanged();
      value.rows[2] = 1;
      assert.throws(assertUnchanged, { variable: "table" });
    }
  },

  async "a large capture is compared less and less often, if the code is proven to change nothing"() {
    const table = Array.from({ length: 200_000 }, () => ({ n: 0 }));
    const unnoticedAtThird = (fn) => {
      const { value, assertUnchanged } = open(ship(fn).shipment);
      assertUnchanged();
      assertUnchanged();
      value().n++;
      try {
        assertUnchanged();
      } catch {
        return false;
      }
      assert.throws(assertUnchanged, { variable: "table" });
      return true;
    };
    const changer = () => {
      const row = table.at(0);
      row.n += 0;
      return row;
    };
    const touch = (row) => Object.assign(row, {});
    equal([() => table[0], changer, () => touch(table[0])].map(unnoticedAtThird), [true, false, false]);
  },

  async "a class that captures a handle gets it afresh with each shipment"(thread) {
    const factory = { module: import.meta.resolve("./fixtures/handles.ts"), export: "revive" };
    const handle = { [shipAs]: () => ({ factory, args: [1] }) };
    class Counter {
      count() {
        return handle.calls.push(1);
      }
    }
    for (let i = 0; i < 2; i++) equal(await thread.call(() => new Counter().count()), 1);
  },

  async "handles are revived by their factories"(thread) {
    const factory = { module: import.meta.resolve("./fixtures/handles.ts"), export: "revive" };
    const base = 40;
    const handle = Object.assign(() => {}, { [shipAs]: () => ({ factory, args: [2, () => base] }) });
    equal(await thread.call(() => handle.calls.push(1) && handle() + handle.id), 42);
    equal(ship(() => handle).handles, [handle]);
    const rdd = { [shipAs]: () => ({ refuse: "an RDD", remedy: "Use a join." }), id: 1 };
    refused(() => rdd.id, "rdd", /an RDD/, /Use a join/);
  },

  async "functions that were never instrumented"(thread) {
    await same(thread, new Function("x", "return Math.max(x, 2)"), 1);
    await same(thread, new Function("x", "const { process } = globalThis; return x + process.platform"), "on ");
    refused(new Function("self", "return (x) => x + self.Infinity")({ Infinity: 1 }), "self", /preload/);
    refused(new Function("name", "return (x) => x + name")("n"), "name", /preload/);
    const matcher = picomatch("*.md");
    assert.throws(() => ship((file) => matcher(file)), { variable: "matcher", message: /executorLocal/ });
  },

  async "a task's stack points at the user's line"(thread) {
    const check = (
      x: number,
    ): {
      ok: boolean;
    } => {
      // A comment, a blank line and a template, all of which compilers move.

      const text = `a
        ${x}`;
      return [x].map((y) => y + 1).map((y: number) => y > 0 && assertNever(text).length);
    };
    function assertNever(text: string): never {
      throw new Error(text);
    }
    const lines = (stack) => [...stack.matchAll(/cases\.ts:(\d+)/g)].slice(0, 2).map((match) => Number(match[1]));
    const source = (await import("node:fs")).readFileSync(import.meta.filename, "utf8").split("\n");
    const expected = ["throw new Error(text)", "assertNever(text).length"].map(
      (text) => source.findIndex((line) => line.includes(text)) + 1,
    );
    const stackOf = (run) => Promise.try(run).catch((error) => error.stack);
    equal(lines(await stackOf(() => thread.call(check, 1))), expected);
    equal(lines(await stackOf(() => check(1))), expected);
    equal(lines(await stackOf(() => open(ship(check).shipment).value(1))), expected);
  },
};
