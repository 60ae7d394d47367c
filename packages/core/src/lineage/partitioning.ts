import { hash } from "node:crypto";
import { compareValues, encodeValue, preview } from "@hibana/records";
import { orElse } from "@hibana/runtime";
import { HashPartitioner, type KeySample, type Partitioner, RangePartitioner, type Routing, sink } from "@hibana/task";
import * as Effect from "effect/Effect";
import { checkPartitionCount } from "../driver/checks.ts";
import { runJob } from "../driver/jobs.ts";
import { attempt, Misuse, matchesSnapshot, now, type Origin, snapshot, type Work } from "../driver/origin.ts";
import type { Partitioning } from "../graph.ts";
import { computedOnce } from "./computed-once.ts";
import type { Dataset } from "./dataset.ts";

/** A number of partitions, or a partitioner. */
export type Partitions<Key = never> = number | Partitioner<Key>;

/** `inputFor` gives what must be read in place of a parent, which its sampling may have left a copy of. */
export interface Chosen {
  readonly partitioning: Partitioning;
  inputFor(parent: Dataset): Dataset;
}

const unsampled = (partitioning: Partitioning): Chosen => ({ partitioning, inputFor: (parent) => parent });

/** Settles a partitioning, once the parents are resolved. */
export type Choose = (origin: Origin, parents: readonly Dataset[]) => Work<Chosen>;

function partitioningOf(partitioner: Partitioner, identity: unknown, routing: Routing): Partitioning {
  const numPartitions = checkPartitionCount(partitioner.numPartitions);
  return { numPartitions, identity, routing, partitionOf: (key) => partitioner.getPartition(key) };
}

function byHash(count: number): Partitioning {
  return partitioningOf(new HashPartitioner(count), `hash ${count}`, { by: "hash" });
}

/** Partitioners whose code and state are the same place keys alike, so their bytes are their identity. */
function byCustom(partitioner: Partitioner): Partitioning {
  if (typeof partitioner?.getPartition !== "function") {
    throw new Misuse(
      `expected a number of partitions or { numPartitions, getPartition }, but got ${preview(partitioner)}.`,
    );
  }
  const custom = snapshot(partitioner);
  const partitionOf = (key: unknown): number | undefined =>
    matchesSnapshot(partitioner, custom) ? partitioner.getPartition(key) : undefined;
  return { ...partitioningOf(partitioner, hash("sha256", custom.bytes), { by: "custom" }), custom, partitionOf };
}

/** As Spark does: a parent's own partitioning unless it has far too few partitions, and otherwise a hash. */
function byDefault(parents: readonly Dataset[]): Partitioning {
  const most = Math.max(1, ...parents.map((parent) => parent.numPartitions));
  const count = parents[0].driver.settings.get("default.parallelism") ?? most;
  const [existing] = parents
    .flatMap((parent) => parent.partitioning ?? [])
    .sort((a, b) => b.numPartitions - a.numPartitions);
  const isEnough = existing && (existing.numPartitions * 10 > most || existing.numPartitions >= count);
  if (!isEnough) return byHash(count);
  if (existing.routing.by !== "range" || parents.length === 1) return existing;
  const partitionOf = (key: unknown): number | undefined => orElse(() => existing.partitionOf(key));
  return { ...existing, routing: { ...existing.routing, takesAnyKey: true }, partitionOf };
}

const SAMPLES_PER_PARTITION = 100;
const MAX_SAMPLES = 1_000_000;

/** Keys that cut the samples into parts of equal weight, each sample standing for its share of its partition. */
function boundsOf(samples: readonly KeySample[], count: number, ascending: boolean): unknown[] {
  const weighted = samples.flatMap(({ count: size, keys }) => keys.map((key) => ({ key, weight: size / keys.length })));
  weighted.sort((a, b) => compareValues(a.key, b.key) * (ascending ? 1 : -1));
  const share = samples.reduce((sum, sample) => sum + sample.count, 0) / count;
  const bounds: unknown[] = [];
  let seen = 0;
  for (const { key, weight } of weighted) {
    seen += weight;
    const isNew = bounds.length === 0 || compareValues(key, bounds.at(-1)) !== 0;
    if (isNew && bounds.length < count - 1 && seen >= share * (bounds.length + 1)) bounds.push(key);
  }
  return bounds;
}

function byRange(origin: Origin, partitioner: RangePartitioner): Work<Chosen> {
  return Effect.gen(function* () {
    const { ascending } = partitioner;
    const source = (partitioner.source?.pairs as { dataset?: Dataset } | undefined)?.dataset;
    const count = yield* attempt(origin, () => checkPartitionCount(partitioner.numPartitions));
    let dataset: Dataset | undefined;
    if (!partitioner.bounds && source && count > 1) {
      dataset = computedOnce(origin, yield* source.resolve());
      const size = Math.ceil((3 * Math.min(SAMPLES_PER_PARTITION * count, MAX_SAMPLES)) / (dataset.numPartitions || 1));
      const samples = yield* runJob({ origin, dataset, sink: sink("sampleKeys", size), isRehearsal: true });
      partitioner.bounds ??= yield* attempt(origin, () => boundsOf(samples, count, ascending));
    }
    partitioner.bounds ??= [];
    partitioner.source = undefined;
    return yield* attempt(origin, () => {
      const bounds = encodeValue(partitioner.bounds, "bounds");
      const identity = `${count} ${ascending} ${hash("sha256", bounds)}`;
      const partitioning = partitioningOf(partitioner, identity, { by: "range", bounds, ascending });
      return { partitioning, inputFor: (parent: Dataset) => (parent === source && dataset) || parent };
    });
  });
}

export function choosePartitioning(partitions: Partitions | undefined): Choose {
  if (partitions === undefined) return (origin, parents) => attempt(origin, () => unsampled(byDefault(parents)));
  if (partitions?.constructor === RangePartitioner) return (origin) => byRange(origin, partitions as RangePartitioner);
  const chosen = now(() => {
    if (typeof partitions === "number") return byHash(partitions);
    const partitioner = partitions as Partitioner;
    const isPlainHash = (partitioner?.constructor as unknown) === HashPartitioner;
    return isPlainHash ? byHash(partitioner.numPartitions) : byCustom(partitioner);
  });
  return (origin) => attempt(origin, () => unsampled(chosen()));
}

/** Ranges that are sampled from the parent. Only a `RangePartitioner` of the same direction can stand in for them. */
export function chooseRanges(ascending: boolean, partitions: Partitions | undefined): Choose {
  if (partitions instanceof RangePartitioner && partitions.ascending === ascending)
    return choosePartitioning(partitions);
  const count = typeof partitions === "object" ? partitions?.numPartitions : partitions;
  return (origin, [dataset]) =>
    byRange(origin, new RangePartitioner(count ?? Math.max(1, dataset.numPartitions), { dataset }, ascending));
}
