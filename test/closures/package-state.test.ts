import { describe, expect, test } from "bun:test";
import { PROGRAM_RUNNERS } from "./programs.ts";

function dependent(name, dependency, code) {
  const manifest = { name, type: "module", main: "index.js", dependencies: { [dependency]: "*" } };
  return { [`node_modules/${name}/package.json`]: JSON.stringify(manifest), [`node_modules/${name}/index.js`]: code };
}

describe.each(PROGRAM_RUNNERS)("on %s", (_, runProgram) => {
  test("set-up that a package does to another as it loads reaches tasks, or is refused", async () => {
    const files = {
      ...dependent("house", "big.js", 'import Big from "big.js"; Big.DP = 2; Big.RM = 0; export const name = "house";'),
      ...dependent(
        "noisy",
        "decimal.js",
        `import { appendFileSync } from "node:fs";
        import Decimal from "decimal.js";
        Decimal.set({ precision: 3 });
        export const note = (text) => appendFileSync(process.env.LOG, text);`,
      ),
      ...dependent(
        "bystander",
        "big.js",
        `import { appendFileSync } from "node:fs";
        import Big from "big.js";
        appendFileSync(process.env.LOG, "loaded;");
        export const half = (n) => new Big(n).div(2);`,
      ),
    };
    const main = `
      import Big from "big.js";
      import { half } from "bystander";
      import Decimal from "decimal.js";
      import { name } from "house";
      import { note } from "noisy";
      Big.DP = 4;
      let sc = await createContext({ master: "local[1]" });
      await like((n) => String(new Big(n).div(3)) + name, half(4).toNumber());
      const third = (n) => String(new Decimal(n).div(3));
      console.log(await refusal(sc.range(1).map(third).collect()));
      await like((n) => typeof note + third(n), 1);
      await sc.stop();
      sc = await createContext({ master: "local[1]", setup: [import.meta.resolve("noisy")] });
      await like(third, 1);
      await sc.stop();`;
    const { stdout, log } = await runProgram(main, files);
    expect(stdout).toMatch(/^CaptureError.*`Decimal.set` at .*noisy.index.js:3.*createContext\(\{ setup/);
    expect(log).toBe("loaded;");
  });

  test("a utility library's identity tests and counted ids are refused, and its other uses are not", async () => {
    const files = dependent(
      "underscore",
      "big.js",
      `let count = 0;
      export const uniqueId = () => String(++count);
      export const toId = (text) => text.toLowerCase();
      export const includes = (list, value) => list.includes(value);
      export const without = (list, ...values) => list.filter((value) => !values.includes(value));`,
    );
    const main = `
      import * as _ from "underscore";
      import { uniqueId, without } from "underscore";
      await using sc = await createContext({ master: "local[1]" });
      const none = { isNone: true };
      const [markers, names] = [[none], ["a"]];
      const lists = sc.parallelize([[none]]);
      for (const test of [(x) => without(x, none), (x) => _.includes(markers, x[0]), (x) => _.includes([none], x[0])])
        assert.match(await refusal(lists.map(test).collect()), /^CaptureError.*by identity/);
      assert.match(await refusal(lists.map(() => uniqueId()).collect()), /^CaptureError.*would repeat.*zipWithUniqueId/);
      await like((x) => [_.includes(names, x[0]), without(x, names[0]), _.toId(x[0])], ["a", "b"]);`;
    await runProgram(main, files);
  });

  test("set-up on the result of any expression reaches tasks", async () => {
    const main = `
      import Big from "big.js";
      import BigNumber from "bignumber.js";
      import Decimal from "decimal.js";
      const libraries = new Map([["big", Big], ["decimal", Decimal]]);
      const load = async () => BigNumber;
      const none = undefined
      libraries.get("big")!.DP = 1;
      (none ?? Big).RM = 0;
      Object.values({ Big }).at(0).PE = 2;
      libraries.get("decimal").set({ precision: 2 });
      libraries.get("absent")?.set({ precision: 9 });
      (await load()).config({ DECIMAL_PLACES: 3 });
      await using sc = await createContext({ master: "local[1]" });
      await like((n) => [new Big(n).div(3), new Big(n * 100), new Decimal(n).div(3), new BigNumber(n).div(3)].join(), 2);`;
    await runProgram(main);
  });

  test("settings reach tasks by whichever route they were changed", async () => {
    const files = dependent(
      "house",
      "big.js",
      `import Big from "big.js";
      let unit = "m";
      export const start = () => { Big.DP = 1; };
      export function setUnit(name) { unit = name.unit ?? name; }
      export const read = () => unit;`,
    );
    const main = `
      import Big from "big.js";
      import BigNumber from "bignumber.js";
      import dayjs from "dayjs";
      import Decimal from "decimal.js";
      import { read, setUnit, start } from "house";
      import { DateTime, Settings } from "luxon";
      await using sc = await createContext({ master: "local[1]" });
      const all = (n) => [...[Big, Decimal, BigNumber].map((Type) => new Type(n).div(3)), DateTime.fromMillis(n).hour, dayjs(n).format("Q"), read()].join();
      const before = sc.range(1).map(all);
      start();
      assert.match(await refusal(before.collect()), /changed a package's settings after an operator/);
      const keep = (options) => { Decimal.set(options); };
      const changes = [
        () => Decimal.set.call(Decimal, { precision: 3 }),
        () => Promise.resolve({ DECIMAL_PLACES: 4 }).then(BigNumber.config),
        () => [Settings].map((settings) => Object.assign(settings, { defaultZone: "Asia/Tokyo" })),
        async () => { for (const name of ["advancedFormat"]) dayjs.extend((await import(\`dayjs/plugin/\${name}.js\`)).default); },
        () => { setUnit("ft"); setUnit({ unit: "km" }); setUnit("ft"); },
        () => { for (let i = 0; i <= 200; i++) keep({ precision: i < 200 ? 20 : 2 }); },
      ];
      for (const change of changes) {
        await change();
        await like(all, 2);
      }
      Math.half = (n) => n / 2;
      Date.prototype.toJSON = function () { return this.getTime(); };
      await like((n) => JSON.stringify([Math.half?.(n), new Date(n)]), 2);
      await sc.range(1).map((n) => ({ day: new Date(n) })).saveAsCsv("days");
      assert.deepEqual(await sc.csv("days").collect(), [{ day: "1970-01-01T00:00:00.000Z" }]);`;
    await runProgram(main, files);
  });

  test("the members of a package's enum keep their identity", async () => {
    const files = dependent(
      "days",
      "big.js",
      `export class Day {
        static Mon = new Day(1);
        static Fri = new Day(5);
        constructor(number) { this.number = number; }
        equals(other) { return this === other; }
      }`,
    );
    const main = `
      import { Day } from "days";
      await using sc = await createContext({ master: "local[1]" });
      const friday = Day.Fri;
      const marks = (day) => [day === Day.Fri, day.equals(friday), day.number].join();
      const make = (n) => [Day.Mon, Day.Fri, new Day(5)][n];
      const expected = [0, 1, 2].map((n) => marks(make(n)));
      for (const days of [sc.range(3).map(make), sc.parallelize([0, 1, 2].map(make))]) {
        const moved = days.zipWithIndex().sortBy(([, index]) => index).keys().cache();
        assert.deepEqual([await moved.map(marks).collect(), (await moved.collect()).map(marks)], [expected, expected]);
        await moved.saveAsObjectFile("days", { mode: "overwrite" });
        assert.deepEqual(await sc.objectFile("days").map(marks).collect(), expected);
      }`;
    await runProgram(main, files);
  });

  test("a task that changes a package's settings is refused, and later tasks do not see the change", async () => {
    const main = `
      import Big from "big.js";
      import BigNumber from "bignumber.js";
      import dayjs from "dayjs";
      import Decimal from "decimal.js";
      import { DateTime, Settings } from "luxon";
      await using sc = await createContext({ master: "local[1]" });
      const Money = Decimal.clone({ precision: 3 });
      const tune = (library) => { library.DP = 1; };
      const changes = [
        () => { Big.DP = 1; }, () => tune(Big), () => { Decimal.set({ precision: 2 }); }, () => { Money.set({ precision: 2 }); },
        () => { Settings.defaultZone = "Asia/Tokyo"; }, () => { BigNumber.config({ DECIMAL_PLACES: 1 }); }, () => { dayjs.locale("de"); },
      ];
      const thirds = (n) => [...[Big, Decimal, Money, BigNumber].map((Type) => new Type(n).div(3)), DateTime.fromMillis(n).hour].join();
      for (const change of changes) {
        assert.match(await refusal(sc.range(1).map(change).collect()), /^CaptureError.*a package's setting/);
        await like(thirds, 1);
      }
      await like((n) => { const { DP } = Big; Big.DP = 1; try { return String(new Big(n).div(3)); } finally { Big.DP = DP; } }, 1);
      const configure = () => { BigNumber.config({ DECIMAL_PLACES: 2 }); Decimal.set({ precision: 4 }); };
      configure();
      await like((n) => configure() ?? thirds(n), 1);
      const ready = executorLocal(() => { Big.DP = 3; BigNumber.config({ DECIMAL_PLACES: 3 }); });
      await like((n) => ready() ?? thirds(n), 1);`;
    await runProgram(main);
  });

  test("a clone of a decimal library can be captured, with its settings as they are", async () => {
    const main = `
      import Big from "big.js";
      import BigNumber from "bignumber.js";
      import Decimal from "decimal.js";
      const clones = [Decimal.clone({ precision: 9 }), Big(), BigNumber.clone({ DECIMAL_PLACES: 2 })];
      clones[0].set({ precision: 3 });
      clones[1].DP = 4;
      await using sc = await createContext({ master: "local[1]" });
      for (const Money of clones) {
        await like((n) => String(new Money(n).div(3)), 2);
        await like((value) => [value instanceof Money, String(value.div(3))], new Money(2));
        assert.equal(String((await sc.range(2, 3).map((n) => new Money(n)).first()).div(3)), String(new Money(2).div(3)));
      }
      const Euros = Object.assign(Decimal.clone(), { currency: "EUR" });
      assert.match(await refusal(sc.range(1).map(() => Euros.currency).collect()), /field .currency. would be lost/);`;
    await runProgram(main);
  });
});
