import { inspect } from "node:util";
import { Column, Kind, tupleColumn } from "./column/column.ts";
import { fromValues } from "./column/from-values.ts";
import { RowCode } from "./column/row-code.ts";
import { toValues } from "./column/to-values.ts";

/** Values in whichever form they already have. Each consumer converts only if it needs the other. */
export type Lane = readonly unknown[] | Column;

/** Some records. With `keys`, record `i` is the pair `[keys[i], values[i]]`, which is only made if someone asks. */
export interface Batch {
  readonly length: number;
  readonly keys: Lane | undefined;
  readonly values: Lane;
}

export interface PairBatch extends Batch {
  readonly keys: Lane;
}

/** An array of more than about 1,000 elements is too large for the allocator's fast path. */
const MAX_BATCH_ROWS = 960;
const TARGET_BATCH_BYTES = 256 * 1024;

/** How many records of this size belong in a batch. */
export function batchRows(bytesPerRow: number): number {
  return Math.max(1, Math.min(MAX_BATCH_ROWS, Math.floor(TARGET_BATCH_BYTES / (bytesPerRow || 1))));
}

export function rows(values: Lane): Batch {
  const isPairs = values instanceof Column && values.kind === Kind.tuple && values.children.length === 2;
  return isPairs ? pairs(values.children[0], values.children[1]) : { length: values.length, keys: undefined, values };
}

export function pairs(keys: Lane, values: Lane): PairBatch {
  return { length: values.length, keys, values };
}

export function valuesOf(lane: Lane): readonly unknown[] {
  return lane instanceof Column ? toValues(lane) : lane;
}

export function columnOf(lane: Lane, root = "record"): Column {
  return lane instanceof Column ? lane : fromValues(lane, root);
}

export function keyColumn(batch: PairBatch): Column {
  return columnOf(batch.keys, "record[0]");
}

export function valueColumn(batch: PairBatch): Column {
  return columnOf(batch.values, "record[1]");
}

export function recordsOf(batch: Batch): readonly unknown[] {
  if (batch.keys === undefined) return valuesOf(batch.values);
  const code = new RowCode();
  return code.build(recordCode(code, batch), batch.length);
}

export function recordCode(code: RowCode, { keys, values }: Batch): string {
  return keys === undefined ? code.of(values) : `[${code.of(keys, ["0"])}, ${code.of(values, ["1"])}]`;
}

export function recordColumn(batch: Batch): Column {
  if (batch.keys === undefined) return columnOf(batch.values);
  return tupleColumn(batch.length, [keyColumn(batch as PairBatch), valueColumn(batch as PairBatch)]);
}

/** A value in a few words, for an error message. */
export function preview(value: unknown): string {
  const text = inspect(value, { depth: 2, maxArrayLength: 5, maxStringLength: 60, breakLength: Infinity });
  return text.length > 200 ? `${text.slice(0, 200)}…` : text;
}

export function notAPair(record: unknown): never {
  throw new TypeError(`This operator needs [key, value] pairs, but one record is ${preview(record)}`);
}

export function pairsOf(batch: Batch): PairBatch {
  if (batch.keys !== undefined) return batch as PairBatch;
  const records = valuesOf(batch.values);
  const keys = new Array<unknown>(batch.length);
  const values = new Array<unknown>(batch.length);
  for (let row = 0; row < batch.length; row++) {
    const record = records[row];
    if (!Array.isArray(record) || record.length !== 2) notAPair(record);
    keys[row] = record[0];
    values[row] = record[1];
  }
  return pairs(keys, values);
}
