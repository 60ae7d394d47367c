// Random pipelines against plain arrays. PIPELINE_RUNS and PIPELINE_SEED search further, and PIPELINE_SHRINK=1
// makes a failing one small.
import { expect } from "bun:test";
import * as fc from "fast-check";
import { recordsIn } from "./datasets.ts";
import { groups, operators, sorted } from "./operators.ts";
import { asKey, digit, exactly, orderable, standIn } from "./values.ts";

const seed = Number(process.env.PIPELINE_SEED ?? 1);
const MAX_RECORDS = 6000;

const PROMISES = Object.keys(operators);
const byName = new Map(
  PROMISES.flatMap((promise) => Object.entries(operators[promise]).map(([name, each]) => [name, [promise, ...each]])),
);
const stepOf = (name) => fc.tuple(name, fc.integer({ min: 1, max: 4 }));
const steps = fc.array(stepOf(fc.constantFrom(...byName.keys())), { maxLength: 2 });

/** The second input shares some records with the first, so that joins and set operators find matches. */
function build(sc, first, second, pipeline) {
  let array = recordsIn(first);
  const others = [...recordsIn(second), ...array.filter((_, index) => index % 3 === 0)];
  let rdd = sc.parallelize(array, first.numPartitions);
  const other = sc.parallelize(others, second.numPartitions);
  let promise = "order";
  for (const [name, n] of pipeline) {
    const [keeps, onRdd, onArray, needsOrder] = byName.get(name);
    if ((needsOrder && promise !== "order") || array.length > MAX_RECORDS) continue;
    [rdd, array] = [onRdd(rdd, other, n, sc), onArray(array, others, n)];
    promise = PROMISES.findLast((each) => each === keeps || each === promise);
  }
  return { rdd, array, promise };
}

function shown(records, promise) {
  const lines = records.map(promise === "keys" ? asKey : exactly);
  return promise === "order" ? lines : lines.sort();
}

const sortKey = (record) => orderable(record[0]);
const total = (array) => array.reduce((sum, record) => sum + digit(record), 0);
const add = (a, b) => a + b;
const sizes = (pairs) => groups(pairs).map(([key, values]) => [key, values.length]);
const keyOrder = (records) => records.map((record) => asKey(standIn(sortKey(record))));

/** Each gives what the RDD says and what the array says. */
const actions = {
  count: async (r, a) => [
    [await r.count(), await r.isEmpty()],
    [a.length, a.length === 0],
  ],
  iterate: async (r, a, promise) => [await Array.fromAsync(r.toLocalIterator()), a].map((x) => shown(x, promise)),
  take: async (r) => [await r.take(7), (await r.collect()).slice(0, 7)].map((x) => x.map(exactly)),
  top: async (r, a) => [await r.top(5, sortKey), sorted(a, false).slice(0, 5)].map(keyOrder),
  takeOrdered: async (r, a) => [await r.takeOrdered(5, sortKey), sorted(a, true).slice(0, 5)].map(keyOrder),
  sum: async (r, a) => [await r.map(digit).sum(), total(a)],
  fold: async (r, a) => [await r.map(digit).fold(0, add), total(a)],
  treeAggregate: async (r, a) => [await r.treeAggregate(0, (sum, x) => sum + digit(x), add, 3), total(a)],
  countByKey: async (r, a) => [[...(await r.countByKey())], sizes(a)].map((x) => shown(x, "keys")),
  countByValue: async (r, a) => [[...(await r.countByValue())], sizes(a.map((x) => [x]))].map((x) => shown(x, "keys")),
  async lookup(r, a, promise) {
    const [key, values] = groups(a).at(-1) ?? ["absent", []];
    return [await r.lookup(key), values].map((x) => shown(x, promise));
  },
};

export const operatorNames = [...byName.keys()];

export async function checkPipelinesAround(name, sc, dataset, { runs, offset = 0 }) {
  const pipeline = fc.tuple(steps, stepOf(fc.constant(name)), steps).map(([a, step, b]) => [...a, step, ...b]);
  const action = fc.constantFrom(...Object.keys(actions));
  const property = fc.asyncProperty(dataset, dataset, pipeline, action, async (first, second, chosen, last) => {
    const { rdd, array, promise } = build(sc, first, second, chosen);
    expect(shown(await rdd.collect(), promise)).toEqual(shown(array, promise));
    const [actual, expected] = await actions[last](rdd, array, promise);
    expect(actual).toEqual(expected);
  });
  await fc.assert(property, {
    seed: seed + digit(name) + offset,
    numRuns: Number(process.env.PIPELINE_RUNS ?? runs),
    endOnFailure: !process.env.PIPELINE_SHRINK,
  });
}
