// Times every operator, storage level and shuffle manager, through `await` and through Effect, in milliseconds.
// Where arrays have a counterpart, a plain single-threaded loop stands beside it.
// Usage: bun bench/operators.ts [--records 10000000] [NAME...]
import { parseArgs } from "node:util";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import { type Action, createContext, type HibanaContext, type RDD, StorageLevel } from "hibana";
import { milliseconds, printHeader, printRow } from "./peers.ts";

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: { records: { type: "string", default: "10000000" } },
});
const count = Number(options.records);
const keyCount = Math.ceil(count / 10);

type Pair = [string, number];

const numberAt = (i: number): number => (Math.imul(i, 0x9e3779b1) >>> 0) % keyCount;
const pairAt = (i: number): Pair => [`w${numberAt(i)}`, i];
const plus = (a: number, b: number): number => a + b;

interface Inputs {
  readonly sc: HibanaContext;
  readonly numbers: RDD<number>;
  readonly pairs: RDD<Pair>;
  /** One pair for each key. */
  readonly lookups: RDD<Pair>;
}

function inputsOf(sc: HibanaContext): Inputs {
  const lookups = sc.range(0, keyCount, 1, 8).map((i): Pair => [`w${i}`, i]);
  return { sc, numbers: sc.range(0, count, 1, 8).map(numberAt), pairs: sc.range(0, count, 1, 8).map(pairAt), lookups };
}

const transformations: Readonly<Record<string, (inputs: Inputs) => RDD<unknown>>> = {
  map: ({ pairs }) => pairs,
  parallelize: ({ sc }) => sc.parallelize(inOneLoop.map() as Pair[], 8),
  filter: ({ pairs }) => pairs.filter(([, n]) => n % 2 === 0),
  flatMap: ({ pairs }) => pairs.flatMap(([key]) => [key, key]),
  mapPartitions: ({ pairs }) =>
    pairs.mapPartitions(function* (records) {
      for (const [key] of records) yield key;
    }),
  glom: ({ pairs }) => pairs.glom(),
  keyBy: ({ numbers }) => numbers.keyBy((n) => n % 7),
  mapValues: ({ pairs }) => pairs.mapValues((n) => n + 1),
  flatMapValues: ({ pairs }) => pairs.flatMapValues((n) => [n, n]),
  mapAsync: ({ lookups }) => lookups.mapAsync(async ([key]) => key, { concurrency: 256 }),
  pipe: ({ pairs }) => pairs.keys().pipe(["cat"]),
  union: ({ pairs, lookups }) => pairs.union(lookups),
  cartesian: ({ sc, lookups }) => lookups.cartesian(sc.range(0, 10, 1, 1)),
  zip: ({ pairs, numbers }) => pairs.zip(numbers),
  zipWithIndex: ({ pairs }) => pairs.zipWithIndex(),
  zipWithUniqueId: ({ pairs }) => pairs.zipWithUniqueId(),
  sample: ({ pairs }) => pairs.sample(false, 0.5, 1),
  randomSplit: ({ pairs }) => pairs.randomSplit([1, 1], 1)[0],
  coalesce: ({ pairs }) => pairs.coalesce(2),
  repartition: ({ pairs }) => pairs.repartition(8),
  partitionBy: ({ pairs }) => pairs.partitionBy(8),
  distinct: ({ pairs }) => pairs.keys().distinct(),
  intersection: ({ pairs, lookups }) => pairs.keys().intersection(lookups.keys()),
  subtract: ({ pairs, lookups }) => pairs.keys().subtract(lookups.keys()),
  subtractByKey: ({ pairs, lookups }) => pairs.subtractByKey(lookups),
  reduceByKey: ({ pairs }) => pairs.reduceByKey(plus),
  foldByKey: ({ pairs }) => pairs.foldByKey(0, plus),
  aggregateByKey: ({ pairs }) =>
    pairs.aggregateByKey(
      { n: 0, sum: 0 },
      ({ n, sum }, value) => ({ n: n + 1, sum: sum + value }),
      (a, b) => ({ n: a.n + b.n, sum: a.sum + b.sum }),
    ),
  combineByKey: ({ pairs }) =>
    pairs.combineByKey(
      (value) => new Set([value % 5]),
      (set, value) => set.add(value % 5),
      (a, b) => a.union(b),
    ),
  groupBy: ({ numbers }) => numbers.groupBy((n) => n),
  groupByKey: ({ pairs }) => pairs.groupByKey(),
  cogroup: ({ pairs, lookups }) => pairs.cogroup(lookups),
  join: ({ pairs, lookups }) => pairs.join(lookups),
  leftOuterJoin: ({ pairs, lookups }) => pairs.leftOuterJoin(lookups),
  rightOuterJoin: ({ pairs, lookups }) => lookups.rightOuterJoin(pairs),
  fullOuterJoin: ({ pairs, lookups }) => pairs.fullOuterJoin(lookups),
  broadcastJoin: ({ pairs, lookups }) => pairs.broadcastJoin(lookups),
  sortBy: ({ pairs }) => pairs.sortBy(([, n]) => -n),
  sortByKey: ({ pairs }) => pairs.sortByKey(),
  repartitionAndSortWithinPartitions: ({ pairs }) => pairs.repartitionAndSortWithinPartitions(8),
};

const actions: Readonly<Record<string, (inputs: Inputs) => Action<unknown>>> = {
  collect: ({ pairs }) => pairs.collect(),
  collectAsMap: ({ lookups }) => lookups.collectAsMap(),
  count: ({ pairs }) => pairs.count(),
  take: ({ pairs }) => pairs.take(100),
  top: ({ pairs }) => pairs.top(100, ([, n]) => n),
  takeOrdered: ({ pairs }) => pairs.takeOrdered(100),
  takeSample: ({ pairs }) => pairs.takeSample(false, 100, 1),
  reduce: ({ numbers }) => numbers.reduce(plus),
  treeAggregate: ({ numbers }) => numbers.treeAggregate(0, plus, plus),
  max: ({ pairs }) => pairs.max(),
  stats: ({ numbers }) => numbers.stats(),
  histogram: ({ numbers }) => numbers.histogram(100),
  countApproxDistinct: ({ pairs }) => pairs.countApproxDistinct(),
  countByKey: ({ pairs }) => pairs.countByKey(),
  countByValue: ({ numbers }) => numbers.countByValue(),
  lookup: ({ pairs }) => pairs.lookup("w0"),
};

function byKey<Result>(add: (result: Result | undefined, value: number) => Result): Map<string, Result> {
  const results = new Map<string, Result>();
  for (let i = 0; i < count; i++) {
    const [key, value] = pairAt(i);
    results.set(key, add(results.get(key), value));
  }
  return results;
}

const inOneLoop: Readonly<Record<string, () => unknown>> = {
  map: () => Array.from({ length: count }, (_, i) => pairAt(i)),
  reduceByKey: () => byKey<number>((sum = 0, value) => sum + value),
  combineByKey: () => byKey<Set<number>>((set = new Set(), value) => set.add(value % 5)),
  groupByKey: () => Map.groupBy(inOneLoop.map() as Pair[], ([key]) => key),
  sortByKey: () => (inOneLoop.map() as Pair[]).sort(([a], [b]) => (a < b ? -1 : a > b ? 1 : 0)),
};

const isChosen = (name: string): boolean => positionals.length === 0 || positionals.includes(name);

/** It makes every record, where `count` would skip that. */
const drain = (rdd: RDD<unknown>): Action<void> => rdd.foreach(() => {});

async function report(name: string, action: () => Action<unknown>): Promise<void> {
  if (!isChosen(name)) return;
  const times = [await milliseconds(action), await milliseconds(() => Effect.runPromise(action()))];
  printRow([name, ...times, name in inOneLoop ? await milliseconds(inOneLoop[name]) : ""]);
}

printHeader(["Operator", "await", "Effect", "One loop"]);
{
  await using sc = await createContext({ master: "local[2]" });
  const inputs = inputsOf(sc);
  for (const [name, apply] of Object.entries(transformations)) await report(name, () => drain(apply(inputs)));
  for (const [name, apply] of Object.entries(actions)) await report(name, () => apply(inputs));
  if (isChosen("toLocalIterator")) {
    const iterated = await milliseconds(async () => {
      for await (const _ of inputs.pairs.toLocalIterator());
    });
    const streamed = await milliseconds(() => Effect.runPromise(Stream.runDrain(inputs.pairs.toStream())));
    printRow(["toLocalIterator, toStream", iterated, streamed, ""]);
  }
  let stored: RDD<Pair> | undefined;
  for (const [name, level] of Object.entries(StorageLevel)) {
    await report(name, () => {
      stored?.unpersist();
      stored = inputsOf(sc).pairs.persist(level);
      // Numbering takes two passes: one stores the records, and one reads them back.
      return drain(stored.zipWithIndex());
    });
  }
}
for (const manager of ["sort", "hash", "consolidated"] as const) {
  await using sc = await createContext({ master: "local[2]", conf: { "shuffle.manager": manager } });
  await report(`${manager} shuffle`, () => drain(inputsOf(sc).pairs.partitionBy(8)));
}
