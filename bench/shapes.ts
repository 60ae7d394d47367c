// Times each keyed operator on records of many shapes, beside a plain single-threaded loop that does the same.
// Usage: bun bench/shapes.ts [--records 2000000] [SHAPE...]
import { parseArgs } from "node:util";
import { createContext, type RDD } from "hibana";
import { milliseconds, printHeader, printRow } from "./peers.ts";

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: { records: { type: "string", default: "2000000" } },
});
const count = Number(options.records);
const distinct = Math.ceil(count / 10);

class Point {
  readonly x: number;
  readonly y: string;

  constructor(x: number, y: string) {
    this.x = x;
    this.y = y;
  }
}

type Pair = [unknown, unknown];

/** Scatters indexes over a tenth as many keys. */
const keyOf = (i: number): number => (Math.imul(i, 0x9e3779b1) >>> 0) % distinct;

const shapes: Readonly<Record<string, (i: number) => Pair>> = {
  integer: (i) => [keyOf(i), i],
  word: (i) => [`w${keyOf(i)}`, i],
  float: (i) => [keyOf(i) / 7, i],
  bigint: (i) => [BigInt(keyOf(i)) * 1_000_000_000_039n, i],
  date: (i) => [new Date(1.7e12 + keyOf(i) * 1000), i],
  nullable: (i) => [i % 50 === 0 ? null : keyOf(i), i],
  url: (i) => [`https://shop.example.org/catalogue/item/${keyOf(i)}?ref=home`, i],
  longPrefix: (i) => [`${"/var/lib/warehouse/".repeat(8)}${keyOf(i)}`, i],
  nonLatin: (i) => [`ключ-台北-${keyOf(i)}`, i],
  compound: (i) => [[keyOf(i) % 1000, `w${Math.floor(keyOf(i) / 1000)}`], i],
  objectKey: (i) => [{ day: keyOf(i) % 1000, city: `w${Math.floor(keyOf(i) / 1000)}` }, i],
  allDistinct: (i) => [`w${Math.imul(i, 0x9e3779b1) >>> 0}`, i],
  hotKey: (i) => [i % 10 === 0 ? keyOf(i) : -1, i],
  nested: (i) => [
    keyOf(i),
    { id: i, user: { name: `u${i % 999}`, tags: ["a", "b"] }, ...(i % 3 === 0 && { note: "n" }) },
  ],
  instance: (i) => [keyOf(i), new Point(i, `p${i % 999}`)],
  vector: (i) => [keyOf(i), Float64Array.of(i, 1, 2, 3, 4, 5, 6, 7)],
};

function groupInOneLoop(make: (i: number) => Pair): void {
  const groups = new Map<unknown, unknown[]>();
  for (let i = 0; i < count; i++) {
    const [key, value] = make(i);
    const text = typeof key === "object" ? JSON.stringify(key) : key;
    if (!groups.get(text)?.push(value)) groups.set(text, [value]);
  }
}

await using sc = await createContext({ master: "local[2]" });

// Ending with `foreach` makes every record, where `count` would skip that.
const operators: Readonly<Record<string, (pairs: RDD<Pair>, few: RDD<Pair>) => RDD<unknown>>> = {
  generate: (pairs) => pairs,
  reduceByKey: (pairs) => pairs.reduceByKey((a) => a),
  groupByKey: (pairs) => pairs.groupByKey(),
  sortByKey: (pairs) => pairs.sortByKey(),
  join: (pairs, few) => pairs.join(few.reduceByKey((a) => a)),
  distinct: (pairs) => pairs.distinct(),
  repartition: (pairs) => pairs.repartition(8),
};

printHeader(["Shape", ...Object.keys(operators), "grouping in one loop"]);
for (const name of positionals.length > 0 ? positionals : Object.keys(shapes)) {
  const make = shapes[name];
  const [pairs, few] = [count, distinct].map((size) => sc.range(0, size, 1, 8).map(make));
  const times: number[] = [];
  for (const apply of Object.values(operators))
    times.push(await milliseconds(() => apply(pairs, few).foreach(() => {})));
  printRow([name, ...times, await milliseconds(() => groupInOneLoop(make))]);
}
