import { type Batch, batchBytes, batchRows, compareValues, pairs, pairsOf, valuesOf } from "@hibana/records";

/** A position in one sorted run. */
class RunReader {
  readonly index: number;
  keys: readonly unknown[] = [];
  values: readonly unknown[] = [];
  row = 0;
  rowBytes = 0;
  private readonly batches: Iterator<Batch>;

  constructor(run: Iterable<Batch>, index: number) {
    this.batches = run[Symbol.iterator]();
    this.index = index;
  }

  /** Says whether there was another batch. */
  load(): boolean {
    const next = this.batches.next();
    if (next.done) return false;
    const batch = pairsOf(next.value);
    this.keys = valuesOf(batch.keys);
    this.values = valuesOf(batch.values);
    this.row = 0;
    this.rowBytes = batchBytes(batch) / batch.length;
    return true;
  }
}

/** Merges sorted runs of pairs through a heap. Ties go to the earlier run, which keeps the sort stable. */
export function* mergeRuns(runs: ReadonlyArray<Iterable<Batch>>, ascending: boolean): Generator<Batch> {
  const direction = ascending ? 1 : -1;
  const compare = (a: RunReader, b: RunReader): number =>
    direction * compareValues(a.keys[a.row], b.keys[b.row]) || a.index - b.index;
  const heap = runs.map((run, index) => new RunReader(run, index)).filter((reader) => reader.load());
  heap.sort(compare);
  while (heap.length > 0) yield mergeBatch(heap, compare);
}

function mergeBatch(heap: RunReader[], compare: (a: RunReader, b: RunReader) => number): Batch {
  const capacity = batchRows(Math.max(...heap.map((reader) => reader.rowBytes)));
  const keys: unknown[] = [];
  const values: unknown[] = [];
  while (keys.length < capacity && heap.length > 0) {
    let reader = heap[0];
    keys.push(reader.keys[reader.row]);
    values.push(reader.values[reader.row]);
    if (++reader.row === reader.keys.length && !reader.load()) {
      reader = heap.pop() as RunReader;
      if (heap.length === 0) break;
    }
    let at = 0;
    for (let child = 1; child < heap.length; child = at * 2 + 1) {
      if (child + 1 < heap.length && compare(heap[child + 1], heap[child]) < 0) child++;
      if (compare(reader, heap[child]) < 0) break;
      heap[at] = heap[child];
      at = child;
    }
    heap[at] = reader;
  }
  return pairs(keys, values);
}
