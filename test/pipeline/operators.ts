// Every operator, on an RDD of pairs and on a plain array of pairs. Each gives pairs again, so that any can follow.
import { HashPartitioner, RangePartitioner, StorageLevel } from "hibana";
import { asKey, compare, digit, orderable, Point } from "./values.ts";

const same = (records) => records;
const swap = ([key, value]) => [value, key];
const wrap = (value) => (digit(value) % 2 ? new Point(value, -0) : { value });
const odd = (record) => digit(record) % 2 === 1;
const some = (value) => [value, [value, NaN]].slice(0, digit(value) % 3);
const add = (a, b) => a + b;
const byDigit = (numPartitions) => ({ numPartitions, getPartition: (key) => digit(key) % numPartitions });
const sortKey = (record) => orderable(record[0]);
/** A group's order is not promised once its records have been shuffled. */
const tidy = (group) => group.map(asKey).sort();

export function groups(records) {
  return [...Map.groupBy(records, ([key]) => asKey(key)).values()].map((all) => [all[0][0], all.map(([, v]) => v)]);
}

function cogroup(left, right) {
  const tagged = [left, right].flatMap((side, index) => side.map(([key, value]) => [key, { index, value }]));
  const sideOf = (all, side) => all.filter(({ index }) => index === side).map(({ value }) => value);
  return groups(tagged).map(([key, all]) => [key, [sideOf(all, 0), sideOf(all, 1)]]);
}

const joining = (keepsLeft, keepsRight) => (left, right) =>
  cogroup(left, right).flatMap(([key, [lefts, rights]]) =>
    (lefts.length === 0 && keepsRight ? [undefined] : lefts).flatMap((a) =>
      (rights.length === 0 && keepsLeft ? [undefined] : rights).map((b) => [key, [a, b]]),
    ),
  );

const mapValues = (change) => (records) => records.map(([key, value]) => [key, change(value)]);
const sums = (records) => mapValues((all) => all.map(digit).reduce(add))(groups(records));
const distinct = (records) => [...new Map(records.map((record) => [asKey(record), record])).values()];

function among(others, isWanted, keyOf = same) {
  const keys = new Set(others.map((other) => asKey(keyOf(other))));
  return (record) => keys.has(asKey(keyOf(record))) === isWanted;
}

export function sorted(records, ascending) {
  const keyed = records.map((record) => [sortKey(record), record]);
  return keyed.sort((a, b) => compare(a[0], b[0]) * (ascending ? 1 : -1)).map(([, record]) => record);
}

const withSortKeys = (records) => records.map((record) => [sortKey(record), record[1]]);
const numbered = (rdd) => rdd.keyBy(sortKey).mapValues((record) => record[1]);

/**
 * What is still promised afterwards: everything (`order`), the records in any order (`records`), or records that are
 * equal as keys (`keys`), since any one of several equal keys may stand for them.
 * Each entry is [on an RDD, on an array, whether it needs a known order]. `n` is a small number.
 */
export const operators = {
  order: {
    map: [(r) => r.map(swap), (a) => a.map(swap)],
    filter: [(r) => r.filter(odd), (a) => a.filter(odd)],
    flatMap: [
      (r) => r.flatMap((x) => some(x[1]).map((v) => [v, x[0]])),
      (a) => a.flatMap((x) => some(x[1]).map((v) => [v, x[0]])),
    ],
    keyBy: [(r) => r.keyBy(([, value]) => value), (a) => a.map((x) => [x[1], x])],
    keys: [(r) => r.keys().map((key) => [key, 1]), mapValues(() => 1)],
    values: [(r) => r.values().keyBy(digit), (a) => a.map(([, value]) => [digit(value), value])],
    mapValues: [(r) => r.mapValues(wrap), mapValues(wrap)],
    flatMapValues: [
      (r) => r.flatMapValues((v) => some(v).values()),
      (a) => a.flatMap(([k, v]) => some(v).map((x) => [k, x])),
    ],
    mapPartitions: [(r) => r.mapPartitions((part) => part.map(swap)), (a) => a.map(swap)],
    preservingPartitions: [
      (r) => r.mapPartitions((part) => part.filter(odd), { preservesPartitioning: true }),
      (a) => a.filter(odd),
    ],
    asyncPartitions: [
      (r) =>
        r.mapPartitionsWithIndex(async function* (_, part) {
          yield* part;
        }),
      same,
    ],
    mapAsync: [
      (r, _, n) => r.mapAsync(async (x) => swap(x), { concurrency: 200 * n, retries: n % 2 }),
      (a) => a.map(swap),
    ],
    glom: [(r) => r.glom().flatMap(same), same],
    pipe: [(r) => r.map(asKey).pipe(["cat"]).keyBy(digit), (a) => a.map((x) => [digit(asKey(x)), asKey(x)])],
    zip: [(r) => r.keys().zip(r.values()), same],
    zipPartitions: [(r) => r.zipPartitions(r, (xs, ys) => xs.map((x) => [x[0], ys.next().value[1]])), same],
    zipWithIndex: [(r) => r.keys().zipWithIndex(), (a) => a.map(([key], index) => [key, index]), true],
    zipWithUniqueId: [(r) => r.zipWithUniqueId().keys(), same],
    coalesce: [(r, _, n) => r.coalesce(n), same],
    persist: [(r, _, n) => r.persist(Object.values(StorageLevel)[n * 2]), same],
    cache: [(r) => r.cache(), same],
    checkpoint: [(r) => r.checkpoint(), same],
    localCheckpoint: [(r) => r.localCheckpoint(), same],
    sortBy: [(r, _, n) => r.sortBy(sortKey, n % 2 === 0, n), (a, _, n) => sorted(a, n % 2 === 0)],
    sortByKey: [(r, _, n) => numbered(r).sortByKey(n % 2 === 0), (a, _, n) => withSortKeys(sorted(a, n % 2 === 0))],
  },
  records: {
    union: [(r, other) => r.union(other), (a, b) => [...a, ...b]],
    placedUnion: [(r, other, n) => r.partitionBy(n).union(other.partitionBy(n)), (a, b) => [...a, ...b]],
    cartesian: [
      (r, _, n, sc) => r.cartesian(sc.parallelize([-0, "\ud800"], n)),
      (a) =>
        a.flatMap((x) => [
          [x, -0],
          [x, "\ud800"],
        ]),
    ],
    sample: [(r) => r.sample(false, 1), same],
    sampleByKey: [
      (r) =>
        r
          .keyBy(odd)
          .sampleByKey(
            false,
            new Map([
              [true, 1],
              [false, 0],
            ]),
          )
          .values(),
      (a) => a.filter(odd),
    ],
    randomSplit: [(r, _, n, sc) => sc.union(r.randomSplit([1, n, 2])), same],
    repartition: [(r, _, n) => r.repartition(n), same],
    shuffledCoalesce: [(r, _, n) => r.coalesce(n, true), same],
    partitionBy: [(r, _, n) => r.partitionBy(new HashPartitioner(n)), same],
    customPartitioner: [(r, _, n) => r.partitionBy(byDigit(n)), same],
    rangePartitioner: [
      (r, _, n) =>
        r
          .keyBy(sortKey)
          .partitionBy(new RangePartitioner(n, r.keyBy(sortKey), n > 2))
          .values(),
      same,
    ],
    sortWithinPartitions: [(r, _, n) => r.keyBy(sortKey).repartitionAndSortWithinPartitions(n).values(), same],
    subtract: [(r, other) => r.subtract(other), (a, b) => a.filter(among(b, false))],
    subtractByKey: [(r, other, n) => r.subtractByKey(other, n), (a, b) => a.filter(among(b, false, ([key]) => key))],
  },
  keys: {
    distinct: [(r) => r.distinct(), distinct],
    intersection: [(r, other) => r.intersection(other), (a, b) => distinct(a).filter(among(b, true))],
    groupBy: [
      (r, _, n) => r.groupBy(([, v]) => v, n).mapValues(tidy),
      (a) => mapValues(tidy)(groups(a.map((x) => [x[1], x]))),
    ],
    groupByKey: [(r) => r.groupByKey().mapValues(tidy), (a) => mapValues(tidy)(groups(a))],
    reduceByKey: [(r) => r.mapValues(digit).reduceByKey(add), sums],
    foldByKey: [(r, _, n) => r.mapValues(digit).foldByKey(0, add, byDigit(n)), sums],
    aggregateByKey: [
      (r, _, n) =>
        r
          .aggregateByKey(
            [],
            (all, v) => (all.push(v) ? all : []),
            (a, b) => a.concat(b),
            n,
          )
          .mapValues(tidy),
      (a) => mapValues(tidy)(groups(a)),
    ],
    combineByKey: [(r) => r.combineByKey(digit, (sum, v) => sum + digit(v), add), sums],
    cogroup: [
      (r, other) => r.cogroup(other).mapValues((sides) => sides.map(tidy)),
      (a, b) => mapValues((sides) => sides.map(tidy))(cogroup(a, b)),
    ],
    join: [(r, other) => r.join(other), joining(false, false)],
    placedJoin: [(r, other, n) => r.partitionBy(byDigit(n)).join(other.partitionBy(byDigit(n))), joining(false, false)],
    leftOuterJoin: [(r, other, n) => r.leftOuterJoin(other, n), joining(true, false)],
    rightOuterJoin: [(r, other) => r.rightOuterJoin(other), joining(false, true)],
    fullOuterJoin: [(r, other) => r.fullOuterJoin(other), joining(true, true)],
    broadcastJoin: [(r, other) => r.broadcastJoin(other), joining(false, false)],
  },
};
