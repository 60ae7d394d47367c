import { executorLocal } from "hibana";
import { equal, refuses, throughFile, travelled } from "./support.ts";

const ID = Symbol.for("id");
const hidden = (target, value) => Object.defineProperty(target, "n", { value, writable: true, configurable: true });
const list = (length) => Array.from({ length }, (_, i) => i);

const withExtras = (n) => [
  Object.assign(new Array(5), { 2: n }),
  Object.assign([], { 1000000000: n }),
  Object.assign([1, undefined], { unit: n }),
  Object.assign(list(1000), { unit: n }),
  hidden(list(3), n),
  hidden(list(1000), n),
  Object.assign(new Float32Array(1000), { unit: n }),
  Object.assign(new Map([[1, 2]]), { unit: n }),
  Object.assign(new Set([1]), { [ID]: n }),
  Object.assign(new Date(0), { zone: n }),
  hidden({ a: 1 }, n),
  { [ID]: n, kind: ID },
];
const described = (value) => [value.constructor, value.size, Object.getOwnPropertyDescriptors(value)];

/** It starts to refill its array long after the first batch. */
function* windows(count) {
  let window = [0];
  for (let i = 0; i < count; i++) {
    if (i < 3000) window = [0];
    window[0] = i;
    yield window;
  }
}

export const plainCases = {
  async "a sorted dataset joins one whose keys have no order"(sc) {
    const sorted = sc.range(9).keyBy(Number).sortByKey(true, 3);
    const joined = sorted.rightOuterJoin(sc.parallelize([4, { id: 4 }], 1).map((key) => [key, "right"]));
    equal([await joined.lookup(4), await joined.lookup({ id: 4 })], [[[4, "right"]], [[undefined, "right"]]]);
  },

  async "holes, hidden fields, shared symbols and named properties are kept, and count in keys"(sc) {
    const expected = [0, 1].flatMap(withExtras).map(described);
    for (const rdd of [sc.parallelize([0, 1].flatMap(withExtras), 2), sc.range(0, 2, 1, 1).flatMap(withExtras)]) {
      equal((await travelled(rdd).collect()).map(described), expected);
      equal((await throughFile(sc, rdd)).map(described), expected);
      equal(await rdd.union(rdd).distinct().count(), expected.length);
    }
  },

  async "one array with a named property among many is kept, wherever it comes from"(sc) {
    const marked = Object.assign([1], { unit: "m" });
    const shared = sc.broadcast(marked);
    const numbers = sc.range(0, 5000, 1, 1);
    for (const rdd of [
      numbers.map((n) => (n === 4321 ? Object.assign([n], { unit: "m" }) : [n])),
      numbers.map((n) => (n === 4321 ? marked : [n])),
      numbers.map((n) => (n === 4321 ? shared.value : [n])),
      sc.parallelize([[0], [2], marked], 1).map((array) => array),
    ]) {
      equal(
        await rdd
          .repartition(2)
          .flatMap((array) => array.unit ?? [])
          .collect(),
        ["m"],
      );
    }
  },

  async "a field under a symbol that is not shared is refused"(sc) {
    const own = Symbol("own");
    await refuses(
      sc
        .range(3)
        .map((n) => ({ a: { [own]: n } }))
        .collect(),
      /record\.a\[Symbol\(own\)\] has a symbol.*Symbol\.for/,
    );
  },

  async "an object that is refilled is safe, whenever that starts"(sc) {
    const one = sc.parallelize([4000], 1);
    const scratch = executorLocal(() => [0]);
    const refill = (n) => {
      const window = n < 3000 ? [0] : scratch();
      window[0] = n;
      return window;
    };
    const numbers = sc.range(0, 4000, 1, 1);
    for (const rdd of [
      one.flatMap(windows),
      one.flatMap(windows).map((window) => [window[0]]),
      one.keyBy(String).flatMapValues(windows).values(),
      one.mapPartitions(() => windows(4000)),
      one.mapPartitions(async function* () {
        yield* windows(4000);
      }),
      sc.source({ partitions: [4000], compute: windows }),
      numbers.map(refill),
      numbers.keyBy(refill).keys(),
      numbers.flatMap((n) => [refill(n)]),
      numbers.mapPartitions((part) => part.map(refill)),
      numbers.mapAsync(refill, { concurrency: 1000 }),
    ]) {
      equal((await rdd.collect()).flat(), list(4000));
    }
    equal(await numbers.top(3, refill), [3999, 3998, 3997]);
  },

  async "a refilled object may be circular, or hold what cannot be stored"(sc) {
    const nodes = sc.range(0, 1, 1, 1).mapPartitions(function* () {
      const node = { n: 0, twice: (n) => n * 2, seen: new WeakSet() };
      node.self = node;
      for (; node.n < 3; node.n++) yield node;
    });
    equal(await nodes.map((node) => node.twice(node.self.n)).collect(), [0, 2, 4]);
  },

  async "an object is ordered by its numeric valueOf, or refused"(sc) {
    class Version {
      constructor(text) {
        this.text = text;
      }
      valueOf() {
        return BigInt(this.text);
      }
    }
    const texts = sc.parallelize(["10", "9", "-100"], 2);
    equal(await texts.sortBy((text) => [0, new Version(text)]).collect(), ["-100", "9", "10"]);
    equal(await texts.max((text) => new Version(text)), "10");
    const month = (text) => ({ year: 2024, month: text });
    for (const rdd of [texts, sc.parallelize(["1"], 1)]) {
      for (const action of [
        rdd.sortBy(month).collect(),
        rdd.top(2, (text) => [text, month(text)]),
        rdd.map(month).min(),
      ]) {
        const error = await action.catch((failure) => failure);
        equal([typeof error._tag, /has no order.*such as \[year, month\]/.test(error.message)], ["string", true]);
      }
    }
  },

  async "sums are rounded once, and a mean does not overflow"(sc) {
    const of = (numbers, partitions = 2) => sc.parallelize(numbers, partitions);
    equal(await of([10n ** 18n + 1n, 2, 2 ** 53, 1]).sum(), 10n ** 18n + 4n + 2n ** 53n);
    equal(await of([1n, 1e300, 1e150, 1, -1e300, -1e150], 1).sum(), 2n);
    equal(await of([1n, 0.5]).sum(), 1.5);
    equal(await of([1e100, 1, -1e100], 3).sum(), 1);
    equal(await of(new Array(10_000).fill(0.1), 3).sum(), 1000);
    equal(await of([5e-324, 5e-324]).sum(), 1e-323);
    equal(await of([1e308, 1e308, -1e308], 1).sum(), 1e308);
    equal(
      [await of([1, Infinity]).sum(), await of([-Infinity, 1n, Infinity]).sum(), await of([]).sum()],
      [Infinity, NaN, 0],
    );
    const { mean, sum, variance } = await of([1e308, 1e308, 1e308]).stats();
    equal([mean, sum, variance], [1e308, Infinity, 0]);
    equal(await of([10n ** 400n, -(10n ** 400n), 3n]).mean(), 1);
  },
};
