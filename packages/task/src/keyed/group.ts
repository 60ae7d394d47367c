import { type Batch, batchRows, pairs, preview, sequence, tupleColumn } from "@hibana/records";
import type { Cursor, Operation, Task } from "../contract/operator.ts";
import { consume } from "../cursor.ts";
import { PermanentError } from "../failures.ts";
import { Groups } from "./groups.ts";
import { HashSpill, MAX_SPLITS } from "./hash-spill.ts";
import { Reservation } from "./reservation.ts";

/** A group this small is kept even when memory is refused, as that may only mean that other tasks are busy. */
const ALWAYS_FITS_BYTES = 8 << 20;

/** With one input, gives `[key, values]`. With more, `[key, [values, values…]]`. */
export function group({ task, inputs, partition }: Operation): Cursor {
  const cursors = inputs.map((input) => input.read(partition, { pairs: true }));
  return groupSides(task, cursors, 0);
}

function* groupSides(task: Task, cursors: readonly Cursor[], depth: number): Cursor {
  const memory = new Reservation(task);
  const groups = new Groups(cursors.length);
  let spills: HashSpill[] | undefined;
  const add = (side: number, batch: Batch): void => {
    groups.add(side, batch);
    if (memory.allows(groups.bytes)) return;
    const dominant = depth > 0 ? groups.dominantKey(depth === MAX_SPLITS ? 0 : undefined) : undefined;
    if (dominant && groups.bytes <= ALWAYS_FITS_BYTES) return;
    if (dominant) throw groupTooLarge(dominant.key, groups.bytes);
    spills = cursors.map(() => new HashSpill(task, depth));
    for (const [index, spill] of spills.entries()) spill.addAll(groups.pairsOf(index));
    groups.clear();
    memory.release();
  };
  try {
    for (const [side, cursor] of cursors.entries()) {
      yield* consume(cursor, (batch) => (spills ? spills[side].add(batch) : add(side, batch)));
    }
    memory.settle(groups.bytes);
    yield* groupBatches(groups);
  } finally {
    groups.clear();
    memory.release();
  }
  const files = spills?.map((spill) => spill.finish()) ?? [[]];
  for (const index of files[0].keys()) {
    const parts = files.map((side) => side[index].drain());
    yield* groupSides(task, parts, depth + 1);
  }
}

function* groupBatches(groups: Groups): Cursor {
  groups.seal();
  const { sides, table } = groups;
  const maxValues = 16 * batchRows((16 * groups.bytes) / groups.rowCount);
  const maxKeys = batchRows(table.keys.bytes / table.size);
  const valuesBefore = (id: number): number => sides.reduce((sum, side) => sum + side.order.starts[id], 0);
  for (let from = 0, to = 0; from < table.size; from = to) {
    to = Math.min(table.size, from + maxKeys);
    while (to > from + 1 && valuesBefore(to) - valuesBefore(from) > maxValues) to = (from + to) >> 1;
    const lists = sides.map((side) => side.lists(from, to));
    yield pairs(table.keys.take(sequence(from, to)), lists.length === 1 ? lists[0] : tupleColumn(to - from, lists));
  }
}

function groupTooLarge(key: unknown, bytes: number): PermanentError {
  return new PermanentError(
    `The group for key ${preview(key)} does not fit in memory (it passed ${Math.round(bytes / 2 ** 20)} MiB). ` +
      "Use reduceByKey or aggregateByKey, which never hold a whole group, or raise executor.memory.",
  );
}
