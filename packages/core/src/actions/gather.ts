import { copyValue, KeyMap, pairsOf, preview, recordsOf } from "@hibana/records";
import { seededRandom, sink } from "@hibana/task";
import * as Console from "effect/Console";
import * as Effect from "effect/Effect";
import { checkBoolean, checkCount, checkFunction } from "../driver/checks.ts";
import { collectFrames, runJob, runJobThen, type Target } from "../driver/jobs.ts";
import { attemptAfter, Misuse, now, snapshot, type Work } from "../driver/origin.ts";
import { batchesIn, recordsIn } from "../driver/results.ts";
import { computedOnce } from "../lineage/computed-once.ts";
import type { Dataset } from "../lineage/dataset.ts";
import { randomSeed, sample } from "../lineage/sampled.ts";
import { type Action, action, command } from "./action.ts";
import { tableOf } from "./show.ts";

export function collect<T>(target: Target): Work<T[]> {
  return attemptAfter(target.origin, collectFrames(target), (frames) => recordsIn(frames) as T[]);
}

/** Keys that are equal by structure share one entry, and find it. With primitives, a plain `Map` sees to that. */
function mapOf<K, V>(frames: readonly Uint8Array[]): Map<K, V> {
  const entries = Array.from(batchesIn(frames), (batch) => recordsOf(pairsOf(batch)) as [K, V][]).flat();
  const types = new Set(entries.map(([key]) => (key === null ? "null" : typeof key)));
  const isByIdentity = !types.has("object") && !(types.has("number") && types.has("bigint"));
  return isByIdentity ? new Map(entries) : new KeyMap(entries);
}

export function toMap<K, V>(operation: string, dataset: Dataset): Action<Map<K, V>> {
  return action(operation, dataset, (target) => attemptAfter(target.origin, collectFrames(target), mapOf<K, V>));
}

export function count(target: Target, isRehearsal = false): Work<number> {
  const job = { ...target, sink: sink("count"), isRehearsal, ignores: "order" } as const;
  return runJobThen(job, (sizes) => sizes.reduce((sum, size) => sum + size, 0));
}

const SCAN_GROWTH = 4;

/** Reads one partition, and then as many more as the records found so far suggest. */
export function take<T>({ origin, dataset }: Target, wanted: number): Work<T[]> {
  if (wanted !== Infinity) checkCount("the number of records", wanted, 0);
  return Effect.gen(function* () {
    const records: unknown[] = [];
    const series = {};
    for (let scanned = 0; records.length < wanted && scanned < dataset.numPartitions; ) {
      const left = wanted - records.length;
      const estimate = Math.ceil((1.5 * left * scanned) / records.length) || 1;
      const length = Math.min(estimate, Math.max(1, scanned * SCAN_GROWTH), dataset.numPartitions - scanned);
      const partitions = Array.from({ length }, (_, index) => scanned + index);
      const frames = collectFrames({ origin, dataset, partitions, series }, left);
      yield* attemptAfter(origin, frames, (found) => recordsIn(found, records));
      scanned += length;
    }
    return records.slice(0, wanted) as T[];
  });
}

export function show(dataset: Dataset, count: number): Action<void> {
  return command("show", dataset.driver, (origin) => {
    checkCount("the number of records", count, 0);
    const records = Effect.flatMap(dataset.resolve(), () => take({ origin, dataset }, count + 1));
    return Effect.flatMap(
      attemptAfter(origin, records, (some) => tableOf(some, count)),
      Console.log,
    );
  });
}

export function onlyValue<T>(values: readonly T[]): T {
  if (values.length === 0) throw new Misuse("the RDD is empty.");
  return values[0];
}

export function takeSample<T>(given: Target, withReplacement: boolean, wanted: number, seed?: number): Work<T[]> {
  checkBoolean("withReplacement", withReplacement);
  checkCount("the number of records", wanted, 0);
  const target = { ...given, dataset: computedOnce(given.origin, given.dataset) };
  return Effect.gen(function* () {
    const total = wanted === 0 ? 0 : yield* count(target, true);
    const random = seededRandom(seed === undefined ? randomSeed() : seed, -1);
    // Enough above the target that a second try is very rare.
    const fraction = (wanted + 5 * Math.sqrt(wanted) + 10) / total;
    let records: T[] = [];
    while (total > 0 && records.length < wanted) {
      const isWhole = !withReplacement && fraction >= 1;
      const drawn = isWhole ? target.dataset : sample(target.dataset, withReplacement, fraction, random());
      records = yield* collect<T>({ ...target, dataset: yield* drawn.resolve() });
      if (isWhole) break;
    }
    for (let i = records.length - 1; i > 0; i--) {
      const j = Math.floor(random() * (i + 1));
      [records[i], records[j]] = [records[j], records[i]];
    }
    return records.slice(0, wanted);
  });
}

export function lookup<V>(dataset: Dataset, key: unknown): Action<V[]> {
  const taken = now(() => ({ args: snapshot([key] as const), copy: copyValue(key) }));
  return action("lookup", dataset, (target) => {
    const { args, copy } = taken();
    const partition = dataset.partitioning?.partitionOf(copy);
    const partitions = checkPartitions(dataset, partition === undefined ? undefined : [partition]);
    const job = { ...target, partitions, sink: sink("lookup", undefined, args) };
    return runJobThen(job, (frames) => recordsIn(frames.flat()) as V[]);
  });
}

function checkPartitions(dataset: Dataset, partitions: readonly number[] | undefined): readonly number[] | undefined {
  const bad =
    partitions?.findIndex((index) => !(Number.isInteger(index) && index >= 0 && index < dataset.numPartitions)) ?? -1;
  if (bad < 0) return partitions;
  throw new Misuse(`there is no partition ${preview(partitions?.[bad])}: the RDD has ${dataset.numPartitions}.`);
}

export function runFunction(dataset: Dataset, callback: unknown, partitions?: readonly number[]): Action<unknown[]> {
  const args = now(() => snapshot(checkFunction(callback)));
  const wanted = partitions && [...partitions];
  return action("runJob", dataset, (target) => {
    const distinct = checkPartitions(dataset, wanted && [...new Set(wanted)]);
    const job = { ...target, partitions: distinct, sink: sink("runFunction", { discard: false }, args()) };
    return runJobThen(job, (results) => {
      const byPartition = new Map(distinct?.map((partition, position) => [partition, results[position]]));
      return wanted?.map((partition) => byPartition.get(partition)) ?? results;
    });
  });
}

export function forEach(operation: "foreach" | "foreachPartition", dataset: Dataset, callback: unknown): Action<void> {
  const args = now(() => snapshot(checkFunction(callback)));
  return command(operation, dataset.driver, (origin) => {
    const each =
      operation === "foreach" ? sink("foreach", undefined, args()) : sink("runFunction", { discard: true }, args());
    return Effect.zipRight(dataset.resolve(), Effect.asVoid(runJob({ origin, dataset, sink: each })));
  });
}
