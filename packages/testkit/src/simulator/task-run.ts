import type { Dependency, ShuffleDependency } from "@hibana/core";
import { digestValue } from "@hibana/records";
import { cached } from "@hibana/runtime";
import {
  FetchFailure,
  type IndexRange,
  isInRange,
  type MapPrint,
  MapPrinter,
  sliceAt,
  type TaskLaunch,
  type TaskOutcome,
} from "@hibana/task";
import { BlockTable } from "./block-table.ts";
import { type Dataset, deal, inputOf, reducersIn, type SinkOptions } from "./datasets.ts";
import type { SimulatedExecutor } from "./executor.ts";
import type { Simulation } from "./simulation.ts";

export function failure(message: string): TaskOutcome {
  return { _tag: "Failed", error: { name: "Error", message, stack: "" }, retryable: true };
}

export function decodeRecords(bytes: Uint8Array): number[] {
  const view = new DataView(bytes.buffer);
  return Array.from({ length: bytes.length / 4 }, (_, index) => view.getUint32(4 * index, true));
}

const NO_RECORDS = new Uint8Array();

/** Byte by byte, as giving a small array a buffer of its own would cost more than scheduling its task. */
function encodeRecords(records: readonly number[]): Uint8Array {
  if (records.length === 0) return NO_RECORDS;
  const bytes = new Uint8Array(4 * records.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = records[index >> 2] >>> (8 * (index & 3));
  return bytes;
}

/** As a real task makes it, so that a difference that it misses fails the simulation. */
function printOf(records: readonly number[], reducers: readonly number[]): MapPrint {
  const print = new MapPrinter();
  print.add(
    Int32Array.from(records, (record) => digestValue(record)),
    Int32Array.from(reducers),
  );
  return { ...print };
}

export interface TaskRun {
  /** Its usual length. */
  readonly taskMs: number;
  finish(): TaskOutcome;
}

/** A task reads all its input when it starts, and writes all its output when it finishes. */
export function startTask(launch: TaskLaunch, executor: SimulatedExecutor, world: Simulation): TaskRun {
  const plan = world.plans.get(launch.planKey);
  if (!plan) return { taskMs: 1, finish: () => failure("its plan was withdrawn") };
  const [rdd, sink] = [plan.rdd as Dataset, plan.sink.options as SinkOptions];
  const toCache: [key: string, records: readonly number[]][] = [];

  function reach(executorId: string): SimulatedExecutor | undefined {
    const holder = world.executors.get(executorId);
    return holder === executor || holder?.servesFetches ? holder : undefined;
  }

  function fetch({ shuffleId, reads }: ShuffleDependency, partition: number): readonly number[] {
    const slice = sliceAt(reads, partition);
    const read = (): number[] => reducersIn(slice).flatMap((reducer) => fetchBlocks(shuffleId, reducer, slice.maps));
    return slice === reads ? cached(executor.kept, `${launch.planKey}/${shuffleId}`, read) : read();
  }

  function fetchBlocks(shuffleId: number, reducer: number, maps: IndexRange | undefined): number[] {
    const blocks = world.scheduler.outputs.blocks(shuffleId, reducer);
    if (!blocks) throw new FetchFailure(`shuffle ${shuffleId} has missing output`, { shuffleId, unreachable: false });
    return blocks.flatMap(({ executorId, mapIndex, mapId }) => {
      if (!isInRange(mapIndex, maps)) return [];
      const holder = reach(executorId);
      const block = holder?.files.get(mapId)?.[reducer];
      if (block) return block;
      const message = holder ? `the output of task ${mapId} is gone` : `${executorId} cannot be reached`;
      throw new FetchFailure(message, { shuffleId, map: { executorId, mapIndex, mapId }, unreachable: !holder });
    });
  }

  function compute(dataset: Dataset, partition: number): readonly number[] {
    const key = dataset.level && BlockTable.key(dataset.id, partition);
    const copies = key ? world.blocks.locations(dataset.id, partition).map((id) => reach(id)?.cache.get(key)) : [];
    const copy = copies.find(Boolean);
    if (copy) return copy;
    const read = (dependency: Dependency): readonly number[] =>
      dependency.kind === "shuffle"
        ? fetch(dependency, partition)
        : dependency.parentPartitions(partition).flatMap((each) => compute(dependency.parent as Dataset, each));
    const records = dataset.transform(inputOf(dataset, read), partition);
    if (key) toCache.push([key, records]);
    return records;
  }

  function write(records: readonly number[]): TaskOutcome {
    for (const [key, block] of toCache) executor.cacheBlock(key, block);
    // The update says who made it, so that a second delivery can be told from the first.
    const accumulators = encodeRecords([launch.stageId, launch.partition]);
    if (sink.kind === "result") {
      if (sink.saves && world.network.cutOff.has(executor.id)) return failure("the driver does not answer");
      if (sink.saves && !world.commit(launch, sink.jobId, records)) return { _tag: "CommitDenied" };
      return { _tag: "Succeeded", result: encodeRecords(records), accumulators };
    }
    const buckets = Array.from({ length: sink.reducers }, (): number[] => []);
    const [dealt, reducers] = deal(records, sink.reducers, sink.erratic, launch.taskId);
    for (const [index, record] of dealt.entries()) buckets[reducers[index]].push(record);
    executor.files.set(launch.taskId, buckets);
    const mapSizes = Float64Array.from(buckets, (bucket) => bucket.length);
    // The scheduler must act on a declared difference before any print can show it.
    const mapPrint = rdd.determinism === "indeterminate" || !sink.hasPrint ? undefined : printOf(dealt, reducers);
    return { _tag: "Succeeded", mapSizes, mapPrint, accumulators };
  }

  try {
    const records = compute(rdd, launch.partition);
    return { taskMs: rdd.taskMs, finish: () => write(records) };
  } catch (error) {
    if (!(error instanceof FetchFailure)) throw error;
    return { taskMs: 1, finish: () => ({ _tag: "FetchFailed", origin: error.origin, message: error.message }) };
  }
}
