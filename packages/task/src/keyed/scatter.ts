import {
  Arena,
  type Batch,
  batchRows,
  type Column,
  ColumnStore,
  columnBytes,
  recycle,
  rows,
  withRoom,
} from "@hibana/records";

/** Row numbers ordered by bucket: bucket `b` owns `rows[starts[b]]` up to `rows[starts[b + 1]]`. */
export interface Buckets {
  readonly starts: Int32Array;
  readonly rows: Int32Array;
}

/** A stable counting sort. `starts` needs `count + 2` elements, and `rows` one for each id. */
export function sortIntoBuckets(ids: Int32Array, length: number, count: number, { starts, rows }: Buckets): void {
  starts.fill(0, 0, count + 2);
  for (let row = 0; row < length; row++) starts[ids[row] + 2]++;
  for (let bucket = 2; bucket < count + 2; bucket++) starts[bucket] += starts[bucket - 1];
  for (let row = 0; row < length; row++) rows[starts[ids[row] + 1]++] = row;
}

/** Small enough to stay in the processor's cache, unless there are many destinations to fill. */
const MIN_BUFFER_BYTES = 1 << 20;
const MAX_BUFFER_BYTES = 16 << 20;
const BYTES_PER_DESTINATION = 16 << 10;

/** Regroups records by destination, into batches large enough to be worth a frame. Each is valid only during `emit`. */
export class Scatter {
  private readonly count: number;
  private readonly emit: (destination: number, batch: Batch) => void;
  private readonly limitBytes: number;
  private readonly records = new ColumnStore();
  private readonly arena = new Arena();
  private destinations: Int32Array = new Int32Array(0);

  constructor(count: number, emit: (destination: number, batch: Batch) => void) {
    this.count = count;
    this.emit = emit;
    this.limitBytes = Math.min(MAX_BUFFER_BYTES, Math.max(MIN_BUFFER_BYTES, count * BYTES_PER_DESTINATION));
  }

  add(records: Column, destinations: Int32Array): void {
    if (records.length === 1 && columnBytes(records) >= MIN_BUFFER_BYTES) {
      this.flush();
      this.emit(destinations[0], rows(records));
      return;
    }
    const used = this.records.length;
    this.destinations = withRoom(this.destinations, used, used + records.length);
    this.destinations.set(destinations, used);
    this.records.append(records);
    if (this.records.bytes + this.records.length * 8 >= this.limitBytes) this.flush();
  }

  /** Emits what is left, and gives up its memory. */
  finish(): void {
    this.flush();
    this.records.clear();
    this.arena.close();
    recycle(this.destinations);
  }

  private flush(): void {
    const { records, count } = this;
    if (records.length === 0) return;
    const order = { starts: new Int32Array(count + 2), rows: withRoom(new Int32Array(0), 0, records.length) };
    sortIntoBuckets(this.destinations, records.length, count, order);
    const step = batchRows(records.bytes / records.length);
    for (let destination = 0; destination < count; destination++) {
      const end = order.starts[destination + 1];
      for (let from = order.starts[destination]; from < end; from += step) {
        this.emit(destination, rows(records.take(order.rows.subarray(from, Math.min(end, from + step)), this.arena)));
        this.arena.reset();
      }
    }
    records.rewind();
    recycle(order.rows);
  }
}
