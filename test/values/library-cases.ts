import { nanosOf, preciseDate } from "@hibana/records";
import Big from "big.js";
import BigNumber from "bignumber.js";
import dayjs from "dayjs";
import duration from "dayjs/plugin/duration.js";
import utc from "dayjs/plugin/utc.js";
import Decimal from "decimal.js";
import { registerType } from "hibana";
import { DateTime, Duration, Interval } from "luxon";
import { Temporal as Polyfill } from "temporal-polyfill/implementation";
import YAML from "yaml";
import { equal, refuses, throughFile, travelled } from "./support.ts";

dayjs.extend(utc);
dayjs.extend(duration);

/** Checks values that are given in rising order, with `show` telling all that matters of each. */
async function behave(sc, rising, show = String) {
  const shown = rising.map(show);
  const mixed = sc.parallelize([...rising.toReversed(), ...rising], 3);
  const back = await travelled(sc.parallelize(rising, 2)).collect();
  equal(back.map(show), shown);
  equal(await travelled(sc.parallelize(rising, 2)).map(show).collect(), shown);
  equal(
    (
      await mixed
        .distinct()
        .sortBy((x) => x)
        .collect()
    ).map(show),
    shown,
  );
  equal([await mixed.min(), await mixed.max((x) => [1, x])].map(show), [shown[0], shown.at(-1)]);
  equal((await throughFile(sc, sc.parallelize(rising, 1))).map(show), shown);
  return back;
}

class Cents {
  #count;
  constructor(count) {
    this.#count = count;
  }
  plus(other) {
    return new Cents(this.#count + other.#count);
  }
  toString() {
    return `${this.#count}c`;
  }
}
registerType(Cents, {
  encode: (cents) => Number.parseInt(`${cents}`, 10),
  decode: (count) => new Cents(count),
  order: (cents) => Number.parseInt(`${cents}`, 10),
});

export const libraryCases = {
  async "decimals keep every digit, and are ordered by value"(sc) {
    const texts = ["-1e400", "-20", "-1e-400", "0", "1e-400", "0.1", `0.1${"0".repeat(30)}1`, "9.5", "100", "1e400"];
    for (const Type of [Decimal, Big, BigNumber]) {
      const all = Type === Big ? texts : ["-Infinity", ...texts, "Infinity", "NaN"];
      const back = await behave(
        sc,
        all.map((text) => new Type(text)),
      );
      equal(back[0].constructor, Type);
      const ones = sc.parallelize(["1", "1.00", "1e0", "0", "-0"], 2).map((text) => [new Type(text), new Type("0.1")]);
      const sums = ones.reduceByKey((a, b) => a.plus(b)).sortByKey();
      equal(await sums.values().map(String).collect(), ["0.2", "0.3"]);
    }
    const mixed = [new Big("-1.5"), 2, new Decimal("9007199254740992.5"), 2n ** 53n + 1n, Infinity];
    equal((await sc.parallelize(mixed.toReversed()).takeOrdered(5)).map(String), mixed.map(String));
  },

  async "a decimal of a cloned constructor keeps its precision"(sc) {
    const clones = [
      Decimal.clone({ precision: 3 }),
      Object.assign(Big(), { DP: 3 }),
      BigNumber.clone({ DECIMAL_PLACES: 3 }),
    ];
    const thirds = travelled(sc.parallelize(clones.map((Type) => new Type(1)))).map((one) => `${one.div(3)}`);
    equal(await thirds.collect(), ["0.333", "0.333", "0.333"]);
  },

  async "dayjs values keep their offset, and one instant is one key"(sc) {
    const rising = [dayjs("2023-12-31"), dayjs.utc("2024-01-15"), dayjs("2024-03-01").utcOffset(330), dayjs("no")];
    const [first] = await behave(sc, rising, (day) => `${day.format()} ${+day}`);
    equal(dayjs.isDayjs(first), true);
    equal(
      await sc
        .parallelize([dayjs(5), dayjs.utc(5), dayjs(6)])
        .distinct()
        .count(),
      2,
    );
    await behave(sc, [dayjs.duration(90, "s"), dayjs.duration({ hours: 2 })], (span) => span.toISOString());
  },

  async "luxon values keep their zone and locale, whatever they have cached"(sc) {
    const at = (iso, options) => DateTime.fromISO(iso, options);
    const rising = [
      at("2023-12-31"),
      at("2024-11-03T05:30Z", { zone: "America/New_York", locale: "fr" }),
      at("2024-11-03T06:30Z", { zone: "America/New_York" }),
      at("2025-01-01T00:00+05:30", { setZone: true }),
      at("no"),
    ];
    const back = await behave(sc, rising, (t) => `${t.toISO()} ${t.zoneName} ${t.toFormat("MMMM")} ${t.invalidReason}`);
    equal(
      back.map((t, i) => t.equals(rising[i])),
      [true, true, true, true, false],
    );
    const days = sc.range(0, 6, 1, 2).map((i) => {
      const day = DateTime.utc(2024, 1, 1);
      return i % 2 && day.weekNumber && day.monthLong ? day : day.plus(0);
    });
    equal(await days.distinct().count(), 1);
    await behave(
      sc,
      [{ minutes: 90 }, { hours: 2, seconds: 0 }].map((units) => Duration.fromObject(units)),
    );
    await behave(
      sc,
      [1, 2].map((days) => Interval.after(rising[1], { days })),
    );
  },

  async "Temporal values, built in or not, and URLs"(sc) {
    const texts = {
      Instant: ["1969-12-31T23:59:59.999999999Z", "2024-01-01T00:00:00.000000001Z", "2024-01-01T00:00:00.00000001Z"],
      ZonedDateTime: ["2024-01-01T08:00+09:00[Asia/Tokyo]", "2024-01-01T00:00+00:00[UTC]"],
      PlainDate: ["-000002-01-01", "-000001-01-01", "2024-02-29", "+010000-01-01"],
      PlainTime: ["09:00", "09:00:00.000000001", "23:00"],
      PlainDateTime: ["2024-01-01T23:00", "2024-01-02T01:00"],
      PlainYearMonth: ["2023-12", "2024-01"],
      PlainMonthDay: ["02-29", "10-01"],
      Duration: ["-PT1H", "PT90M", "PT2H", "P1D"],
    };
    // Node.js 24 has none built in.
    const Temporal = globalThis.Temporal ?? Polyfill;
    for (const [name, all] of Object.entries(texts)) {
      const [first] = await behave(
        sc,
        all.map((text) => Temporal[name].from(text)),
      );
      equal(first instanceof Temporal[name], true);
    }
    const [day] = await behave(
      sc,
      texts.PlainDate.map((text) => Polyfill.PlainDate.from(text)),
    );
    equal([day instanceof Polyfill.PlainDate, day instanceof Temporal.PlainDate], [true, Temporal === Polyfill]);
    await refuses(sc.parallelize([Temporal.Duration.from("P1M")]).max(), /has no fixed length/);
    await behave(sc, [new URL("https://a.test/x?q=é"), new URL("https://b.test")], (url) => url.href);
  },

  async "a date keeps its digits past the millisecond"(sc) {
    const rising = [preciseDate(-1, 999_999), new Date(0), preciseDate(0, 1), preciseDate(0, 1000), new Date(1)];
    const back = await behave(sc, rising, (date) => `${date.getTime()}+${nanosOf(date)}`);
    equal(back.map(nanosOf), [999_999, 0, 1, 1000, 0]);
    back[0].setTime(7);
    equal(nanosOf(back[0]), 0);
  },

  async "a registered class may have private members"(sc) {
    const [first] = await behave(
      sc,
      [-5, 9, 100].map((count) => new Cents(count)),
    );
    equal(first instanceof Cents, true);
    const total = sc.range(0, 5, 1, 2).map((n) => new Cents(n));
    equal(`${await total.reduce((a, b) => a.plus(b))}`, "10c");
  },

  async "a package's class may be registered after a job has refused it"(sc) {
    const counters = sc.range(0, 4, 1, 2).map((n) => {
      const counter = new YAML.LineCounter();
      counter.addNewLine(n % 2);
      return counter;
    });
    await refuses(counters.distinct().count(), /record\[0\]\.addNewLine is a function.*registerType/s);
    registerType(YAML.LineCounter, {
      encode: (counter) => counter.lineStarts,
      decode(starts) {
        const counter = new YAML.LineCounter();
        for (const start of starts) counter.addNewLine(start);
        return counter;
      },
    });
    const found = await counters.distinct().collect();
    equal(found.map((counter) => counter.linePos(5).col).sort(), [5, 6]);
    await refuses(counters.max(), /has no order/);
  },

  async "registerType says what is wrong with its arguments"() {
    const register = async (...args) => registerType(...args);
    await refuses(register("Cents", {}), /needs a class/);
    await refuses(register(Cents, { encode: String }), /registerType\(Cents\) needs the functions/);
    await refuses(register(Date, { encode: Number, decode: Number }), /cannot change how Date is stored/);
  },
};
