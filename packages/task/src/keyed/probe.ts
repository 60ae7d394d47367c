import {
  type Batch,
  batchRows,
  Column,
  columnBytes,
  Kind,
  keyColumn,
  pairs,
  pairsOf,
  take,
  tupleColumn,
  undefinedColumn,
  valueColumn,
} from "@hibana/records";
import type { Groups } from "./groups.ts";

/** What a join emits, in terms of the side that is held in memory and the side that streams past it. */
export interface JoinShape {
  readonly matches: boolean;
  readonly unmatchedHeld: boolean;
  readonly unmatchedStreamed: boolean;
  readonly heldIsLeft: boolean;
}

const NO_MATCH = -1;

/** Joins batches against sealed groups. Every output row is gathered afresh, so rows share nothing. */
export class Probe {
  private readonly held: Groups;
  private readonly shape: JoinShape;
  private readonly keyWasSeen: Uint8Array;
  private readonly heldRowBytes: number;

  constructor(held: Groups, shape: JoinShape) {
    this.held = held;
    this.shape = shape;
    this.keyWasSeen = new Uint8Array(shape.unmatchedHeld ? held.table.size : 0);
    this.heldRowBytes = held.sides[0].values.bytes / (held.rowCount || 1);
  }

  /** `isUnmatched` decides for each streamed row, given whether it matched here. */
  *join(input: Batch, isUnmatched?: (matched: boolean) => boolean): Generator<Batch> {
    const batch = pairsOf(input);
    const keys = keyColumn(batch);
    const values = valueColumn(batch);
    const ids = this.held.table.find(keys);
    if (this.shape.unmatchedHeld) for (const id of ids) if (id >= 0) this.keyWasSeen[id] = 1;
    // Unmatched rows keep their place among the others, so that the order does not depend on where batches end.
    const keepsUnmatched = this.shape.matches && this.shape.unmatchedStreamed && !isUnmatched;
    if (this.shape.matches) yield* this.matches(keys, values, ids, keepsUnmatched);
    if (!this.shape.unmatchedStreamed || keepsUnmatched) return;
    let count = 0;
    for (let row = 0; row < batch.length; row++) if (isUnmatched?.(ids[row] >= 0) ?? ids[row] < 0) ids[count++] = row;
    const rows = ids.subarray(0, count);
    if (count > 0) yield this.output(take(keys, rows), undefinedColumn(count), take(values, rows));
  }

  *unmatchedHeld(): Generator<Batch> {
    if (!this.shape.unmatchedHeld) return;
    const { ids, values } = this.held.sides[0];
    const { keys, size } = this.held.table;
    const capacity = batchRows(this.heldRowBytes + keys.bytes / size);
    for (let row = 0; row < values.length; ) {
      const found: number[] = [];
      for (; row < values.length && found.length < capacity; row++) if (!this.keyWasSeen[ids[row]]) found.push(row);
      const rows = Int32Array.from(found);
      const rowKeys = keys.take(rows.map((each) => ids[each]));
      if (rows.length > 0) yield this.output(rowKeys, values.take(rows), undefinedColumn(rows.length));
    }
  }

  private *matches(keys: Column, values: Column, ids: Int32Array, keepsUnmatched: boolean): Generator<Batch> {
    const side = this.held.sides[0];
    const matcher = new Matcher(ids, side.order.starts, keepsUnmatched);
    const capacity = batchRows(this.heldRowBytes + (columnBytes(keys) + columnBytes(values)) / ids.length);
    const heldRows = new Int32Array(capacity);
    const streamedRows = new Int32Array(capacity);
    for (let count = capacity; count === capacity; ) {
      count = matcher.next(side.order.rows, heldRows, streamedRows);
      if (count === 0) return;
      const streamed = streamedRows.subarray(0, count);
      const isWholeBatch = count === ids.length && isSequence(streamed);
      const gather = (column: Column): Column => (isWholeBatch ? column : take(column, streamed));
      const held = heldRows.subarray(0, count);
      yield this.output(
        gather(keys),
        keepsUnmatched ? this.heldOrAbsent(held) : side.values.take(held),
        gather(values),
      );
    }
  }

  private heldOrAbsent(rows: Int32Array): Column {
    const indexes = new Int32Array(2 * rows.length);
    let present = 0;
    for (let i = 0; i < rows.length; i++) {
      indexes[2 * i] = rows[i] === NO_MATCH ? 1 : 0;
      indexes[2 * i + 1] = rows[i] === NO_MATCH ? i - present : present;
      if (rows[i] !== NO_MATCH) rows[present++] = rows[i];
    }
    const absent = undefinedColumn(rows.length - present);
    if (present === 0) return absent;
    const values = this.held.sides[0].values.take(rows.subarray(0, present));
    return absent.length === 0 ? values : new Column(Kind.union, rows.length, indexes, [values, absent]);
  }

  private output(keys: Column, held: Column, streamed: Column): Batch {
    const sides = this.shape.heldIsLeft ? [held, streamed] : [streamed, held];
    return pairs(keys, this.shape.matches ? tupleColumn(keys.length, sides) : sides[0]);
  }
}

function isSequence(rows: Int32Array): boolean {
  for (let i = 0; i < rows.length; i++) if (rows[i] !== i) return false;
  return true;
}

/** Walks every pairing of a streamed row with a held row, a bounded number at a time. */
class Matcher {
  private readonly from: Int32Array;
  private readonly to: Int32Array;
  private row = 0;

  constructor(ids: Int32Array, starts: Int32Array, keepsUnmatched: boolean) {
    this.from = new Int32Array(ids.length);
    this.to = new Int32Array(ids.length);
    for (let row = 0; row < ids.length; row++) {
      if (ids[row] < 0 && keepsUnmatched) this.from[row] = NO_MATCH;
      if (ids[row] < 0) continue;
      this.from[row] = starts[ids[row]];
      this.to[row] = starts[ids[row] + 1];
    }
  }

  next(order: Int32Array, heldRows: Int32Array, streamedRows: Int32Array): number {
    const { from, to } = this;
    let { row } = this;
    let count = 0;
    while (row < from.length && count < heldRows.length) {
      if (from[row] === to[row]) {
        row++;
      } else {
        heldRows[count] = from[row]++;
        streamedRows[count++] = row;
      }
    }
    this.row = row;
    for (let i = 0; i < count; i++) if (heldRows[i] !== NO_MATCH) heldRows[i] = order[heldRows[i]];
    return count;
  }
}
