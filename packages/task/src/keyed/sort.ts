import {
  Arena,
  type Batch,
  batchRows,
  Column,
  ColumnStore,
  digestRows,
  hashKeys,
  Kind,
  pairs,
  pairsOf,
  recordColumn,
  recycle,
  rows,
  SORT_BYTES_PER_ROW,
  sortRows,
  tupleColumn,
} from "@hibana/records";
import type { Cursor, Operation, Task } from "../contract/operator.ts";
import { consume, expand } from "../cursor.ts";
import { mergeRuns } from "./merge.ts";
import { Reservation } from "./reservation.ts";
import { SpillFile } from "./spill-file.ts";

/** Each run that is being merged holds a frame and an open file. */
const MAX_RUNS_PER_MERGE = 32;
const LEAST_MERGE_BYTES = 64 << 20;
/** A sort holds only columns, which are at most doubled while they grow. */
const HEADROOM = 2.5;

/** Sorts a partition's pairs by key, stably. Past memory it writes sorted runs and merges them. */
export function sort({ task, inputs, partition, options }: Operation<{ ascending: boolean }>): Cursor {
  return sorted(task, inputs[0].read(partition, { pairs: true }), options.ascending);
}

/** Puts a partition's records in an order that depends only on what they are, not on how they arrived. */
export function settleOrder({ task, inputs, partition }: Operation): Cursor {
  return settled(task, inputs[0].read(partition), (records) => records);
}

/** The same for pairs with distinct keys, by their keys alone. */
export function settleKeys({ task, inputs, partition }: Operation): Cursor {
  return settled(task, inputs[0].read(partition, { pairs: true }), (records) => records.children[0]);
}

function settled(task: Task, input: Cursor, identityOf: (records: Column) => Column): Cursor {
  const keyed = expand(input, (batch) => {
    const { length } = batch;
    const records = recordColumn(batch);
    const identities = identityOf(records);
    // Records may have no order of their own. If two that differ tie in all 64 bits, the map task's print shows it.
    const hashes = [hashKeys(identities), digestRows(identities)].map(
      (words) => new Column(Kind.number, length, words),
    );
    return [pairs(tupleColumn(length, hashes), records)];
  });
  return expand(sorted(task, keyed, true), (batch) => [rows(pairsOf(batch).values)]);
}

function* sorted(task: Task, input: Cursor, ascending: boolean): Cursor {
  const memory = new Reservation(task, HEADROOM);
  const records = new ColumnStore();
  const bytes = (): number => records.bytes + records.length * SORT_BYTES_PER_ROW;
  let runs: SpillFile[] = [];
  try {
    yield* consume(input, (batch) => {
      records.append(recordColumn(pairsOf(batch)));
      if (!memory.allows(bytes())) runs.push(writeRun(task, drainSorted(records, ascending)));
    });
    memory.settle(Math.max(bytes(), runs[0]?.bytes ?? 0));
    while (runs.length > mergeWidth(runs)) runs = mergeNeighbours(task, runs, ascending);
    const last = drainSorted(records, ascending);
    yield* runs.length === 0 ? last : mergeRuns([...runs.map((run) => run.drain()), last], ascending);
  } finally {
    records.clear();
    memory.release();
  }
}

function* drainSorted(records: ColumnStore, ascending: boolean): Generator<Batch> {
  if (records.length === 0) return;
  const order = sortRows(records.column.children[0], ascending);
  const step = batchRows(records.bytes / records.length);
  const arena = new Arena();
  for (let from = 0; from < order.length; from += step) {
    yield rows(records.take(order.subarray(from, from + step), arena));
    arena.reset();
  }
  arena.close();
  recycle(order);
  records.rewind();
}

function writeRun(task: Task, batches: Iterable<Batch>): SpillFile {
  const run = new SpillFile(task);
  for (const batch of batches) run.write(batch);
  run.finish();
  return run;
}

/** How many runs to merge at once. With large records, their frames should take about the room that one run did. */
function mergeWidth(runs: readonly SpillFile[]): number {
  const frameBytes = runs.reduce((most, run) => Math.max(most, run.largestFrameBytes), 1);
  const roomBytes = Math.max(LEAST_MERGE_BYTES, runs[0]?.bytes ?? 0);
  return Math.max(2, Math.min(MAX_RUNS_PER_MERGE, Math.floor(roomBytes / frameBytes)));
}

function mergeNeighbours(task: Task, runs: readonly SpillFile[], ascending: boolean): SpillFile[] {
  const merged: SpillFile[] = [];
  const width = mergeWidth(runs);
  for (let from = 0; from < runs.length; from += width) {
    const neighbours = runs.slice(from, from + width).map((run) => run.drain());
    merged.push(neighbours.length === 1 ? runs[from] : writeRun(task, mergeRuns(neighbours, ascending)));
  }
  return merged;
}
