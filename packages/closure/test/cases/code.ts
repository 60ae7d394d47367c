// biome-ignore-all lint/style/noNonNullAssertion: the cases cover code that users write
// biome-ignore-all lint/complexity/noStaticOnlyClass: the cases cover code that users write
// biome-ignore-all lint/correctness/noUnusedPrivateClassMembers: the cases cover code that users write
// biome-ignore-all lint/suspicious/noFunctionAssign: the cases cover code that users write
import assert from "node:assert/strict";
import { Socket } from "node:net";
import path, { extname } from "node:path";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import * as Schema from "effect/Schema";
import picomatch from "picomatch";
import * as YAML from "yaml";
import { open, ship, shipAs } from "../../src/index.ts";
import { lastPart, triple } from "../fixtures/helpers.ts";
import legacy from "../fixtures/legacy.cjs";
import { equal, refused, same } from "../support/checks.ts";

export const codeCases = {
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
    refused(() => import("../fixtures/helpers.ts"), 'import("../fixtures/helpers.ts")', /top of the file/);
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
    const setting = (name) => process.env[name] ?? "default";
    await same(thread, () => [setting("PATH"), setting("CLOSURE_UNSET")]);
    // Threads share the driver's environment on some runtimes.
    const late = await thread.call(() => setting("CLOSURE_CASE")).catch(String);
    assert.match(late, /^set after the thread started$|CLOSURE_CASE.*only the driver has it/);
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

  async "handles are revived by their factories"(thread) {
    const factory = { module: import.meta.resolve("../fixtures/handles.ts"), export: "revive" };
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
    const lines = (stack) => [...stack.matchAll(/code\.ts:(\d+)/g)].slice(0, 2).map((match) => Number(match[1]));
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
