import { describe, expect, test } from "bun:test";
import { join } from "node:path";
import { ROOT } from "../../packages/closure/test/support/run.ts";
import { PROGRAM_RUNNERS } from "./programs.ts";

describe.each(PROGRAM_RUNNERS)("on %s", (_, runProgram) => {
  test("plugins, settings and locales reach tasks, wherever and whenever they are set", async () => {
    const files = {
      "dates.ts": `
        import dayjs from "dayjs";
        import "dayjs/locale/de.js";
        import customParseFormat from "dayjs/plugin/customParseFormat.js";
        import timezone from "dayjs/plugin/timezone.js";
        import utc from "dayjs/plugin/utc.js";
        dayjs.extend(utc).extend(timezone);
        [customParseFormat].forEach((plugin) => dayjs.extend(plugin));
        export default dayjs;`,
      "zones.cjs":
        'const { Settings } = require("luxon");\nSettings.defaultLocale = "fr";\nexports.Luxon = require("luxon");',
    };
    const main = `
      import Big from "big.js";
      import BigNumber from "bignumber.js";
      import Decimal from "decimal.js";
      import { DateTime, Settings } from "luxon";
      import dayjs from "./dates.ts";
      import zones from "./zones.cjs";
      dayjs.tz.setDefault("Asia/Tokyo");
      dayjs.extend((_, Dayjs) => { Dayjs.prototype.half = function () { return this.month() < 6 ? 1 : 2; }; });
      Settings.defaultZone = "America/New_York";
      const options = { precision: 5 };
      const configure = (library) => { library.set(options); };
      configure(Decimal);
      options.precision = 9;
      Object.assign(Big, { DP: 3 });
      BigNumber.config({ DECIMAL_PLACES: 2 });
      (BigInt.prototype as any).toJSON = function () { return String(this); };
      await using sc = await createContext({ master: "local[2]" });
      const thirds = sc.parallelize([new Decimal(1), new Decimal(3)], 1);
      assert.equal(String(await thirds.reduce((a, b) => a.div(b))), "0.33333");
      await like((s) => [dayjs(s, "DD/MM/YYYY").format("YYYY-MM-DD"), dayjs(s).half()], "03/04/2024");
      await like((s) => dayjs.tz(s).toISOString(), "2024-01-01");
      await like((s) => DateTime.fromISO(s).toISO(), "2024-04-03T02:00:00Z");
      const { Luxon } = zones;
      await like((s) => Luxon.DateTime.fromISO(s).monthLong, "2024-04-03");
      await like((n) => [new Decimal(n).div(3), new Big(n).div(3), new BigNumber(n).div(3)].map(String), 1);
      await like((n) => JSON.stringify([BigInt(n)]), 1);
      for (const name of ["de", "fr"]) {
        await import(\`dayjs/locale/\${name}.js\`);
        dayjs.locale(name);
        await like((s) => dayjs(s).format("MMMM"), "2024-03-01");
      }

      const third = () => { Decimal.set({ precision: 4 }); return sc.range(1).map(() => String(new Decimal(1).div(3))); };
      const [early, cached] = [third(), third().cache()];
      assert.deepEqual(await early.union(cached).collect(), ["0.3333", "0.3333"]);
      Decimal.set({ precision: 2 });
      assert.deepEqual(await cached.collect(), ["0.3333"]);
      console.log(await refusal(early.collect()));`;
    const { stdout } = await runProgram(main, files);
    expect(stdout).toMatch(/^CaptureError.*`Decimal.set` at .*main.ts:\d+ changed a package's settings after/);
  });

  test("set-up reaches tasks through a parameter, a holder or another package", async () => {
    const files = {
      "node_modules/house/package.json": JSON.stringify({
        name: "house",
        type: "module",
        main: "index.js",
        dependencies: { "bignumber.js": "*", luxon: "*" },
      }),
      "node_modules/house/index.js": `
        import BigNumber from "bignumber.js";
        import { Settings } from "luxon";
        export function round(library) { library.set({ rounding: 1 }); }
        export function initPlaces() { BigNumber.config({ DECIMAL_PLACES: 1 }); }
        export function useZone(zone) { Settings.defaultZone = zone; }`,
      "node_modules/noisy/package.json": '{ "name": "noisy", "type": "module", "main": "index.js" }',
      "node_modules/noisy/index.js": `
        import { appendFileSync } from "node:fs";
        export function tune(library) { appendFileSync(process.env.LOG, "tune;"); library.PE = 2; }
        export function patch(library) { appendFileSync(process.env.LOG, "patch;"); library.prototype.toFixed = () => ""; }`,
    };
    const main = `
      import Big from "big.js";
      import BigNumber from "bignumber.js";
      import Decimal from "decimal.js";
      import { initPlaces, round, useZone } from "house";
      import { DateTime, Settings } from "luxon";
      import { patch, tune } from "noisy";
      function put(target, key, value) {
        const unused = key
        target[key] = value
      }
      for (const target of [{}, {}, {}, Big]) put(target, "DP", 3);
      Big.DP += 1;
      const libraries = { Big, Decimal };
      libraries.Big.RM = 0;
      libraries.Decimal.set({ precision: 3 });
      new (class { settings = Settings; apply() { this.settings.defaultLocale = "fr"; } })().apply();
      ((library) => { Object.assign(library, { toExpNeg: -1 }); })(Decimal);
      round(Decimal);
      initPlaces();
      useZone("Asia/Tokyo");
      tune(Big);
      await using sc = await createContext({ master: "local[1]" });
      await like((n) => [new Big(n).div(3), new Big(n * 100)].map(String), 2);
      await like((n) => String(new Decimal(n).div(3)), 2);
      await like((n) => String(new BigNumber(n).div(3)), 2);
      await like((n) => DateTime.fromMillis(n).toFormat("MMMM H"), 0);
      patch(Big);
      console.log(await refusal(sc.range(1).map((n) => new Big(n).toFixed()).collect()));`;
    const { stdout, log } = await runProgram(main, files);
    expect(stdout).toMatch(/^CaptureError.*`patch` at .*createContext\(\{ setup/);
    expect(log).toBe("tune;patch;");
  });

  test("so does set-up in other forms, and a field added to a library's value is refused", async () => {
    const main = `
      import Big from "big.js";
      import dayjs from "dayjs";
      import utc from "dayjs/plugin/utc.js";
      import Decimal from "decimal.js";
      import { DateTime } from "luxon";
      [utc].forEach(dayjs.extend);
      [Decimal].forEach((library) => library.set({ precision: 2 }));
      [Big.DP, Big.RM] = [3, 0];
      Reflect.set(Big, "PE", 2);
      const library = () => Decimal;
      library().rounding = 1;
      ((absent) => { absent?.().set(1); absent?.a!.set(1); absent?.a.set(1); })();
      Object.defineProperty(Decimal.prototype, "cents", { configurable: false, get() { return this.times(100).toNumber(); } });
      await using sc = await createContext({ master: "local[1]" });
      await like((n) => [new Big(n).div(3), new Big(n * 100), new Decimal(n).div(3).cents, dayjs.utc(n).format()].join(), 2);
      const used = DateTime.fromMillis(0);
      assert.ok(used.weekNumber && used.localWeekNumber && used.equals(await sc.parallelize([used]).first()));
      for (const value of [new Decimal(1), new Big(1), used, new URL("a:b")]) {
        value.note = "x";
        await assert.rejects(async () => sc.parallelize([value]).collect(), /field .note. would be lost/);
        if (value instanceof URL) await like(() => [value][0].note);
        else assert.match(await refusal(sc.range(1).map(() => [value].length).collect()), /field .note. would be lost/);
      }`;
    await runProgram(main);
  });

  test("a record whose methods test it against a marker is not stored, and a late change to a large value is found", async () => {
    const main = `
      const nothing = { none: true };
      const isNone = (value) => value === nothing;
      class Box { static EMPTY = {}; constructor(value) { this.value = value; } isEmpty() { return this.value === Box.EMPTY; } }
      class Direct extends Box { isNone() { return this.value === nothing; } }
      function Old(value) { this.value = value; }
      Old.prototype.isNone = function () { return this.value === nothing; };
      class Helped extends Box { isNone() { return isNone(this.value); } }
      await using sc = await createContext({ master: "local[1]" });
      await like(() => new Direct(nothing).isNone());
      assert.deepEqual(await sc.range(1).map(() => new Box(Box.EMPTY)).repartition(2).map((box) => box.isEmpty()).collect(), [true]);
      for (const Type of [Direct, Helped, Old]) {
        assert.match(await refusal(sc.range(1).map(() => new Type(nothing)).repartition(2).count()), /nothing. by identity/);
        await assert.rejects(async () => sc.parallelize([new Type(nothing)]).collect(), /nothing. by identity/);
      }
      const table = Array.from({ length: 60_000 }, () => ({ n: 0 }));
      const shared = sc.broadcast(table);
      const bump = (row) => row.n++;
      const parts = sc.range(0, 3, 1, 3);
      console.log(await refusal(parts.map((i) => i === 2 ? bump(table[0]) : 0).collect()));
      console.log(await refusal(parts.map((i) => i === 2 ? bump(shared.value[0]) : shared.value.length).collect()));`;
    expect((await runProgram(main)).stdout).toMatch(/^CaptureError.*`table`.*^CaptureError.*`broadcast.value`/ms);
  });

  test("an outside effect is never repeated, and what cannot go without it names setup", async () => {
    const main = `
      import "loud/start.js";
      import * as loud from "loud";
      import { loadTable, read, setRate } from "loud";
      setRate(2);
      loud.setUnit("km");
      loud.send("hello");
      await using sc = await createContext({ master: "local[2]" });
      await like(() => read());
      loadTable("table.txt");
      await like((x) => x + 1, 1);
      console.log(await refusal(sc.range(1).map(() => read()).collect()));
      const table = executorLocal(() => { loadTable("table.txt"); });
      assert.deepEqual(await sc.range(0, 1, 1, 1).map(() => table() ?? read()).collect(), [read()]);`;
    const { stdout, log } = await runProgram(main);
    expect(stdout).toMatch(/^CaptureError.*`loadTable` at .*main.ts:\d+.*outside effect.*createContext\(\{ setup/);
    expect(log).toBe("start;unit;hello;table;table;");
  });

  test("options that a schema library made travel, and a function that another package made is refused", async () => {
    const main = `
      import { z } from "zod";
      import { parser, useParser } from "made";
      z.config(z.locales.fr());
      await using sc = await createContext({ master: "local[1]" });
      await like((n) => z.string().safeParse(n).error.issues[0].message, 1);
      useParser(parser(2));
      console.log(await refusal(sc.range(1).map(() => parser(1)()).collect()));`;
    const files = {
      "node_modules/made/package.json": '{ "name": "made", "type": "module", "main": "index.js" }',
      "node_modules/made/index.js":
        "let current; export const parser = (n) => () => n; export function useParser(given) { current = given; }",
    };
    expect((await runProgram(main, files)).stdout).toMatch(/^CaptureError.*`useParser` at .*createContext\(\{ setup/);
  });

  test("setup modules run once on the driver and once in each thread", async () => {
    const files = {
      "hibana.config.ts": 'export default { setup: ["./tables.ts"] };',
      "tables.ts": 'import { loadTable } from "loud";\nloadTable("table.txt");',
      "rates.ts": 'import { setRate } from "loud";\nsetRate(3);\nglobalThis.RATE = 3;',
    };
    const main = `
      import { read } from "loud";
      import "./tables.ts";
      globalThis.OTHER = 1;
      await assert.rejects(createContext({ setup: ["./absent.ts"] }), /absent.ts was not found/);
      await using sc = await createContext({ master: "local[1]", setup: [new URL("./rates.ts", import.meta.url)] });
      for (let i = 0; i < 2; i++) await like(() => [read(), globalThis.RATE]);
      console.log(read().join(), await refusal(sc.range(1).map(() => globalThis.OTHER).collect()));`;
    const { stdout, log } = await runProgram(main, files);
    expect(stdout).toMatch(/^3,m,rows CaptureError.*`OTHER`/);
    expect(log).toBe("table;table;");
  });

  test("tasks have the driver's time zone and locale, on threads and on executors that began with others", async () => {
    const main = `
      const conf = { "executorEnv.TZ": "UTC", "executorEnv.LC_ALL": "sv_SE.UTF-8" };
      const local = (t) => [new Date(t).getHours(), new Date("2024-01-01T00:00").getTime(), new Date(t).toLocaleString([], { hour: "numeric" }),
        (1234.5).toLocaleString(), Intl.NumberFormat().format(1e4), ["z", "ä"].sort((a, b) => a.localeCompare(b))];
      let sc;
      for (const master of ["local[1]", "local-cluster[1,1,512]"]) {
        sc = await createContext({ master, conf });
        await like(local, 0);
        process.env.TZ = process.env.TZ === "Asia/Tokyo" ? "America/Lima" : "Asia/Tokyo";
        await like(local, 0);
        console.log(local(0)[0]);
        await sc.stop();
      }`;
    const PATH = `${join(ROOT, ".cache")}:${process.env.PATH}`;
    const { stdout } = await runProgram(main, {}, { TZ: "Asia/Tokyo", LC_ALL: "de_DE.UTF-8", PATH });
    expect(stdout).toBe("19\n9\n");
  });

  test("the driver's executorLocal is ready for its source, and is disposed of with the context", async () => {
    const main = `
      const open = async () => ({ rows: [1], timer: setInterval(() => {}, 1000) });
      const db = executorLocal(open, ({ timer }) => { clearInterval(timer); console.log("closed"); });
      const other = executorLocal(async () => ({ rows: [2] }));
      assert.throws(() => other().rows, /Await its ready/);
      assert.deepEqual([(await other()).rows, (await other.ready()).rows, other().rows], [[2], [2], [2]]);
      await using sc = await createContext({ master: "local[1]" });
      console.log((await sc.source({ partitions: () => db().rows, compute: () => db().rows }).collect()).join());`;
    expect((await runProgram(main)).stdout).toBe("1\nclosed\nclosed\n");
  });
});
