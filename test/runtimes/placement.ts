// Checks that a driver and its executors put every key in the same partition, and prints what each runs on.
import { deepStrictEqual } from "node:assert/strict";
import process from "node:process";
import * as fc from "fast-check";
import { createContext, HashPartitioner, RangePartitioner } from "hibana";
import { plainDatasets as dataset, recordsIn } from "../pipeline/datasets.ts";
import { asKey, orderable } from "../pipeline/values.ts";

const runtime = () => ("Deno" in globalThis ? "Deno" : "Bun" in globalThis ? "Bun" : "Node.js");
const sample = (arbitrary) => fc.sample(arbitrary, { seed: 7, numRuns: 500 });

const datasets = await fc.sample(dataset, { seed: 7, numRuns: 40 });
const awkward = datasets.flatMap((each) => recordsIn(each).map(([key]) => key));
const random = await Promise.all([fc.double(), fc.bigInt(), fc.string({ unit: "binary" }), fc.jsonValue()].map(sample));
const keys = [...awkward, ...random.flat()];

await using sc = await createContext({ master: process.argv[2] });

async function checkPlacement(keys, partitionerOf) {
  const numbered = keys.map((key, index) => [key, index]);
  const pairs = sc.parallelize(numbered, 4);
  const partitioner = partitionerOf(pairs);
  const placed = pairs.partitionBy(partitioner).cache();
  const wanted = (await placed.values().glom().collect()).map((indexes) => indexes.sort((a, b) => a - b));
  const byDriver = Map.groupBy(keys.keys(), (index) => partitioner.getPartition(keys[index]));
  deepStrictEqual(
    wanted,
    wanted.map((_, partition) => byDriver.get(partition) ?? []),
  );
  deepStrictEqual(wanted.flat().length, keys.length);
  // `lookup` runs one task, on the partition that the driver picks.
  for (let index = 0; index < keys.length; index += Math.ceil(keys.length / 10)) {
    const equals = numbered.filter(([key]) => asKey(key) === asKey(keys[index])).map(([, number]) => number);
    deepStrictEqual(new Set(await placed.lookup(keys[index])), new Set(equals));
  }
}

await checkPlacement(keys, () => new HashPartitioner(61));
await checkPlacement(keys.map(orderable), (pairs) => new RangePartitioner(13, pairs));
const executors = await sc.range(0, 8, 1, 8).map(runtime).distinct().collect();
console.log(`A ${runtime()} driver agrees with ${executors.join(" and ")} executors.`);
