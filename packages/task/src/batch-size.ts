import { batchRows, estimateBytes } from "@hibana/records";

/** A size for the first batch, small because nothing is known yet about the size of a record. */
export const FIRST_BATCH_ROWS = 8;

/** Batches grow step by step, and stay small when their records are large. */
export function nextBatchRows(current: number, bytesPerRow: number): number {
  return Math.min(current * 4, batchRows(bytesPerRow));
}

/** A batch that was sized for small records ends early at about this size, when large ones follow. */
export const MAX_BATCH_BYTES: number = 4 << 20;

/** Estimating an object is slow, so one stands for this many. A prime, so that no common pattern of rows escapes. */
const SAMPLING_STRIDE = 13;

/** What the value at this row adds to its batch's size. */
export function addedBytes(value: unknown, row: number): number {
  if (typeof value === "string") return value.length;
  if (typeof value !== "object") return 0;
  if (ArrayBuffer.isView(value)) return value.byteLength;
  return row % SAMPLING_STRIDE === 0 ? estimateBytes(value) * SAMPLING_STRIDE : 0;
}

/** Records on their way into a batch. */
export class PendingRecords {
  readonly records: unknown[] = [];
  private readonly capacity: number;
  private bytes = 0;

  constructor(capacity: number) {
    this.capacity = capacity;
  }

  /** Says whether there is room for more. */
  add(record: unknown): boolean {
    this.bytes += addedBytes(record, this.records.length);
    return this.records.push(record) < this.capacity && this.bytes < MAX_BATCH_BYTES;
  }
}
