import * as Effect from "effect/Effect";
import { createContext, executorLocal, type HibanaContext, type HibanaError, type RDD } from "hibana";

type Same<A, B> = [A, B] extends [B, A] ? (0 extends 1 & A ? false : true) : false;

declare const sc: HibanaContext;
declare function is<Expected>(): <Actual>(
  value: Actual,
  ...proof: Same<Actual, Expected> extends true ? [] : [never]
) => void;

const words = sc.parallelize(["a"]);
const counts = words.map((word) => [word, 1]).reduceByKey((a, b) => a + b);
const flags = sc.parallelize([["a", true]]);

// Pairs infer without `as const`.
is<[string, number][]>()(await counts.collect());
is<[string, boolean][]>()(await flags.collect());
is<[string, number]>()(await words.flatMap((line) => line.split(" ").map((word) => [word, 1])).first());
is<[string, number]>()(await words.flatMap((word) => (word ? [[word, 1]] : [])).first());
is<[[string, number], [number, Date]]>()(
  await words
    .map((word) => [
      [word, 1],
      [2, new Date()],
    ])
    .first(),
);
is<[[string, number], string[]]>()(await words.groupBy((word) => [word, 1]).first());
is<[string, number]>()(
  await words
    .mapPartitions(function* (part) {
      for (const word of part) yield [word, 1];
    })
    .first(),
);
is<[string, number]>()(await words.mapPartitions((part) => part.map((word) => [word, 1])).first());
is<[string, number]>()(await words.mapAsync(async (word) => [word, 1]).first());
is<[string, [number, number]]>()(
  await counts
    .aggregateByKey(
      [0, 0],
      ([sum, n], x) => [sum + x, n + 1],
      (a, b) => [a[0] + b[0], a[1] + b[1]],
    )
    .first(),
);
is<[string, number[]]>()(
  await counts
    .aggregateByKey(
      [] as number[],
      (all, n) => [...all, n],
      (a, b) => a.concat(b),
    )
    .first(),
);
is<number>()(
  await words.aggregate(
    0,
    (n, word) => n + word.length,
    (a, b) => a + b,
  ),
);
is<string[]>()(await words.map((line) => line.split(" ")).first());
is<Map<string, number>>()(await words.map((word) => [word, 1] as const).countByKey());

const lengths = counts.aggregateByKey(
  "",
  (text, n) => text + n,
  (a, b) => a + b,
);
is<RDD<[string, string]>>()(lengths);
const totals = words.treeAggregate(
  { n: 0, isEmpty: true },
  ({ n }) => ({ n: n + 1, isEmpty: false }),
  (a) => a,
);
is<{ n: number; isEmpty: boolean }>()(await totals);
const longest = words.aggregate<string | null>(
  null,
  (best, word) => best ?? word,
  (a, b) => a ?? b,
);
is<string | null>()(await longest);
const occurrences = flags.combineByKey(
  () => 1,
  (n) => n + 1,
  (a, b) => a + b,
);
is<RDD<[string, number]>>()(occurrences);
is<number>()(await sc.parallelize([1, 2]).fold(0, (a, b) => a + b));

// Operators ask for the records that they need.
// @ts-expect-error Strings are not pairs.
words.reduceByKey((a) => a);
// @ts-expect-error Nor are arrays of any length.
words.map((line) => line.split(" ")).groupByKey();
// @ts-expect-error Nor are triples.
words.map((word) => [word, 1, 2]).keys();
// @ts-expect-error The other side needs pairs too.
counts.join(words);
// @ts-expect-error The keys are of different types.
counts.join(sc.parallelize([[1, 1]]));
// @ts-expect-error The key is a string.
counts.lookup(1);
// @ts-expect-error Strings have no sum.
words.sum();
// @ts-expect-error There is no such setting.
createContext({ conf: { "task.maxFailure": 2 } });

// Outer joins show what may be missing.
is<[string, [number, boolean]]>()(await counts.join(flags).first());
is<[string, [number, boolean | undefined]]>()(await counts.leftOuterJoin(flags).first());
is<[string, [number | undefined, boolean]]>()(await counts.rightOuterJoin(flags).first());
is<[string, [number | undefined, boolean | undefined]]>()(await counts.fullOuterJoin(flags).first());
is<[string, [number[], boolean[]]]>()(await counts.cogroup(flags).first());

// Loops may reassign an RDD.
let ranks = counts.mapValues(() => 1);
let all = sc.emptyRDD<string>();
for (let round = 0; round < 2; round++) {
  ranks = counts
    .join(ranks)
    .map(([page, [n, rank]]) => [page, rank / n])
    .reduceByKey((a, b) => a + b);
  all = all.union(words);
}
is<RDD<[string, number]>>()(ranks);

is<string>()(
  await sc
    .parallelize(["a", null])
    .filter((word) => word !== null)
    .first(),
);
is<number | null>()(await words.mapAsync(async (word) => word.length, { onError: () => null }).first());
is<number>()(executorLocal(async () => 1)());
is<number>()(sc.accumulator(0).value);
is<number>()(await sc.withPool("pool", () => words.count()));

// An action is an Effect.
is<Effect.Effect<number, HibanaError>>()(
  Effect.gen(function* () {
    return (yield* words.count()) + 1;
  }),
);

// A sort key must have an order.
declare class Money {
  protected amount: bigint;
  get cents(): bigint;
}
interface Month {
  year: number;
  month?: number;
}
type Nested = number | Nested[];
declare const months: RDD<Month>;
declare const prices: RDD<[Money, URL]>;
months.sortBy(({ year, month }) => [year, month, new Date()]);
months.max(({ year }) => ({ valueOf: () => year }));
months.top(1, (month) => JSON.parse(`${month}`));
months.top(1, (month): unknown => month);
months.top(1, ({ year }): Nested => [[year]]);
prices.sortByKey();
is<[Money, URL]>()(await prices.max());
is<string[]>()(await words.takeOrdered(2));
export const sortedBy = <K extends string | number>(key: (month: Month) => K) => months.sortBy(key);
// @ts-expect-error
months.sortBy(({ year, month }) => ({ year, month }));
// @ts-expect-error
months.min((month) => [1, month]);
// @ts-expect-error
months.max();
// @ts-expect-error
months.top(3);
// @ts-expect-error
months.keyBy((month) => month).sortByKey();
// @ts-expect-error
months.takeOrdered(1, () => new Set([1]));
is<number | bigint>()(await sc.parallelize([1, 2n]).sum());
