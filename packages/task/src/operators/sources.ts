import { decodeBatch, decodeValue, recordColumn, rows, sequence, take } from "@hibana/records";
import type { Callback } from "../callbacks.ts";
import { askDriver } from "../contract/host.ts";
import type { Cursor, Operation } from "../contract/operator.ts";
import { GetPartitionData } from "../contract/plan.ts";
import { batchesOfResult } from "../cursor.ts";
import { PermanentError } from "../failures.ts";
import { EVERYTHING, type Needs } from "../plan/needs.ts";

/** What the driver's `SourceSpec.partitionData` gives for this partition, or for another index. */
export function partitionData(
  { task, rddId, partition }: Pick<Operation, "task" | "rddId" | "partition">,
  index: number = partition,
): unknown {
  return askDriver(task.host, GetPartitionData, { planKey: task.launch.planKey, rddId, index });
}

/** The records of an evenly split collection that fall in one partition. */
function sliceOf(count: number, numPartitions: number, partition: number): [from: number, to: number] {
  const edge = (index: number): number =>
    index * Math.floor(count / numPartitions) + Math.floor((index * (count % numPartitions)) / numPartitions);
  return [edge(partition), edge(partition + 1)];
}

export interface RangeOptions {
  readonly start: number;
  readonly step: number;
  readonly count: number;
  readonly numPartitions: number;
}

const RANGE_BATCH_ROWS = 1024;

export function* range({ partition, options: { start, step, count, numPartitions } }: Operation<RangeOptions>): Cursor {
  const [from, to] = sliceOf(count, numPartitions, partition);
  for (let first = from; first < to; first += RANGE_BATCH_ROWS) {
    const numbers = new Array<number>(Math.min(RANGE_BATCH_ROWS, to - first));
    for (let row = 0; row < numbers.length; row++) numbers[row] = start + (first + row) * step;
    yield rows(numbers);
  }
}

export interface CollectionOptions {
  readonly numPartitions: number;
  /** The first record of each frame, and then the number of records. */
  readonly starts: readonly number[];
  /** A small collection travels with the plan. Frames of a large one are fetched one by one. */
  readonly frames: readonly Uint8Array[] | undefined;
}

export function* collection(operation: Operation<CollectionOptions>): Cursor {
  const { numPartitions, starts, frames } = operation.options;
  const [from, to] = sliceOf(starts[starts.length - 1], numPartitions, operation.partition);
  if (from === to) return;
  for (let index = starts.findLastIndex((start) => start <= from); starts[index] < to; index++) {
    const batch = decodeBatch(frames?.[index] ?? (partitionData(operation, index) as Uint8Array));
    const first = Math.max(0, from - starts[index]);
    const last = Math.min(batch.length, to - starts[index]);
    yield last - first === batch.length ? batch : rows(take(recordColumn(batch), sequence(first, last)));
  }
}

export function custom(
  operation: Operation<{ isAsync: boolean; needs?: Needs | undefined }, { compute: Callback; self: unknown }>,
): Cursor {
  const description = decodeValue(partitionData(operation) as Uint8Array);
  const { compute, self } = operation.args;
  const records = compute.call(self, description, operation.partition, operation.options.needs ?? EVERYTHING);
  return batchesOfResult("compute", compute, records, operation.wants);
}

/** Stands in for the lineage that a local checkpoint has replaced. */
export function lostCheckpoint({ rddId, partition }: Operation): Cursor {
  throw new PermanentError(
    `Partition ${partition} of RDD ${rddId} was lost with its executor, and localCheckpoint() had cut its lineage. ` +
      "Use checkpoint(), which writes to reliable storage.",
  );
}
