import { expect, test } from "bun:test";
import { join } from "node:path";
import { open } from "@hibana/closure";
import { createContext, executorLocal, RangePartitioner } from "hibana";
import { sharedApplication } from "../support/rdd.ts";

const { sc, dir } = await sharedApplication();
const numbers = sc.range(0, 12, 1, 3);
const pairs = numbers.keyBy((n) => n % 4);
const placed = pairs.partitionBy(3);
const hashed = pairs.groupByKey(3);

/** The jobs that the work hands to the scheduler. */
async function jobsOf(work) {
  const { dag } = sc.driver.services;
  const { runJob } = dag;
  const jobs = [];
  dag.runJob = (job) => {
    jobs.push(job);
    return runJob(job);
  };
  await work.finally(() => Object.assign(dag, { runJob }));
  return jobs;
}

function kindsOf({ compute, dependencies }) {
  const inputs = dependencies.map(({ parent, sink }) => (sink ? [sink.kind, kindsOf(parent)] : kindsOf(parent)));
  return [compute.kind, ...inputs];
}

async function resolved(rdd) {
  await rdd.getNumPartitions();
  return rdd.dataset;
}

test("a job can be read as data, from its sink back to its sources", async () => {
  await numbers.saveAsTextFile(join(dir, "numbers"));
  const lengths = sc.textFile(join(dir, "numbers")).keyBy((line) => line.length);
  const joined = lengths.leftOuterJoin(pairs.reduceByKey((a, b) => a + b, 2));
  const [{ sink, rdd }] = await jobsOf(joined.top(2, ([key]) => key));
  expect(sink).toMatchObject({ kind: "leaders", options: { count: 2, ascending: false } });
  expect(rdd.compute.options).toEqual({ kind: "left", heldIsLeft: false });
  expect(kindsOf(rdd)).toEqual([
    "join",
    ["shuffleWrite", ["keyBy", ["scan"]]],
    ["combine", ["shuffleWrite", ["combine", ["keyBy", ["range"]]]]],
  ]);
});

test("a node's callback opens with the values that it had captured", async () => {
  let least = 5;
  const large = numbers.filter((n) => n >= least);
  least = 0;
  const { value: passes } = open((await resolved(large)).compute.args);
  expect([passes(4), passes(5)]).toEqual([false, true]);
});

test.each([
  ["count", () => numbers.count(), "none"],
  ["reduce", () => numbers.reduce((a, b) => a + b), "callbacks"],
  ["a save", () => numbers.saveAsTextFile(join(dir, "saved")), "staged"],
  ["foreach", () => numbers.foreach(() => {}), "outside"],
  ["foreachPartition", () => numbers.foreachPartition(() => {}), "outside"],
])("the sink of %s says what it leaves behind", async (_, action, effects) => {
  expect((await jobsOf(action())).map(({ sink }) => sink.traits.effects)).toEqual([effects]);
});

test.each([
  ["map", () => placed.map((pair) => pair), "determinate", false, false],
  ["mapValues", () => placed.mapValues((n) => n), "determinate", true, false],
  ["filter of groups", () => hashed.filter(() => true), "unordered", true, false],
  ["glom of groups", () => hashed.glom(), "indeterminate", false, false],
  ["sample of groups", () => hashed.sample(false, 0.5), "determinate", true, false],
  ["repartition", () => placed.repartition(3), "determinate", false, false],
  ["cartesian", () => numbers.cartesian(numbers), "unordered", false, false],
  ["mapAsync", () => placed.mapAsync(async (pair) => pair), "determinate", false, true],
  ["an async partition function", () => placed.mapPartitions(async (all) => all), "determinate", false, true],
  [
    "a promise to keep keys",
    () => placed.mapPartitions((all) => all, { preservesPartitioning: true }),
    "determinate",
    true,
    false,
  ],
  ["coalesce", () => numbers.coalesce(1), "determinate", false, false],
])("the traits of %s settle its determinism, partitioning and waiting", async (_, make, ...expected) => {
  const { determinism, partitioning, waits } = await resolved(make());
  expect([determinism, partitioning !== undefined, waits]).toEqual(expected);
});

test("reading partitions in turn waits if they use an executorLocal, even through a broadcast", async () => {
  const local = executorLocal(async () => 1);
  const shared = sc.broadcast({ local });
  for (const rdd of [numbers.map((n) => n + local()), numbers.map((n) => n + shared.value.local())]) {
    const merged = rdd.map((n) => n).coalesce(1);
    expect((await resolved(merged)).waits).toBe(true);
    expect(await merged.mapPartitions((all) => [all.reduce((a, b) => a + b)]).collect()).toEqual([78]);
  }
});

test("a range partitioner travels without the RDD that it has yet to sample", async () => {
  const partitioner = new RangePartitioner(2, pairs);
  expect(await numbers.map(() => partitioner.numPartitions).first()).toBe(2);
  const sorted = pairs.partitionBy(partitioner);
  expect(await sorted.count()).toBe(12);
  const places = await sorted
    .keys()
    .map((key) => partitioner.getPartition(key))
    .glom()
    .collect();
  expect(places.map((all) => [...new Set(all)])).toEqual([[0], [1]]);
});

test("mapAsync holds its limit though no event is delivered", async () => {
  const { events } = sc.driver.services;
  const { publish } = events;
  events.publish = () => {};
  const call = () => new Promise((resolve) => setTimeout(() => resolve(Date.now()), 5));
  const endings = await numbers
    .mapAsync(call, { concurrency: 1 })
    .collect()
    .finally(() => Object.assign(events, { publish }));
  // Calls that take a while, one after another, each end at a time of their own.
  expect(new Set(endings).size).toBe(12);
});

test("an executor in another process fetches partitions' data, the rest of a long lineage, and permits", async () => {
  await using remote = await createContext({ master: "local-cluster[1,2,512]" });
  const large = Array.from({ length: 4000 }, (_, n) => `${n}`.padStart(200, "0"));
  let rdd = remote.parallelize(large, 2).map(Number);
  for (let round = 0; round < 40; round++) rdd = rdd.map((n) => n + 1).cache();
  expect(await rdd.mapAsync(async (n) => n - 40).sum()).toBe((3999 * 4000) / 2);
});
