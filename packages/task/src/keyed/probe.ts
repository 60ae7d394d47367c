import {
  Arena,
  type Batch,
  batchRows,
  Column,
  columnBytes,
  Kind,
  keyColumn,
  type Memory,
  type PairBatch,
  pairs,
  pairsOf,
  take,
  tupleColumn,
  undefinedColumn,
  valueColumn,
} from "@hibana/records";
import type { Groups } from "./groups.ts";
import { withDictionaries } from "./held-values.ts";
import { Lookup } from "./lookup.ts";

/** What a join emits, in terms of the side that is held in memory and the side that streams past it. */
export interface JoinShape {
  readonly matches: boolean;
  readonly unmatchedHeld: boolean;
  readonly unmatchedStreamed: boolean;
  readonly heldIsLeft: boolean;
}

const NO_MATCH = -1;
/** A batch in which each streamed row has at most one match stays whole, unless the matches take more than this. */
const MAX_MATCHED_BYTES = 1 << 20;

/** Joins batches against sealed groups. Every output row is gathered afresh, so rows share nothing. */
export class Probe {
  private readonly held: Groups;
  private readonly shape: JoinShape;
  private readonly keyWasSeen: Uint8Array;
  private readonly heldRowBytes: number;
  private readonly lookup: Lookup;
  /** The held values, which get dictionaries once enough have been given out for that to pay. */
  private values: Column;
  private rowsUntilCoded: number;
  /** Absent while a batch is using it. */
  private memory: Arena | undefined;

  constructor(held: Groups, shape: JoinShape) {
    this.held = held;
    this.shape = shape;
    this.keyWasSeen = new Uint8Array(shape.unmatchedHeld ? held.table.size : 0);
    this.heldRowBytes = held.sides[0].values.bytes / (held.rowCount || 1);
    this.lookup = new Lookup(held.table);
    this.values = held.sides[0].values.column;
    this.rowsUntilCoded = Math.max(1000, held.rowCount / 8);
  }

  /** `isUnmatched` decides for each streamed row, given whether it matched here. */
  *join(input: Batch, isUnmatched?: (matched: boolean) => boolean): Generator<Batch> {
    const memory = this.memory ?? new Arena();
    this.memory = undefined;
    memory.reset();
    yield* this.joinIn(memory, pairsOf(input), isUnmatched);
    this.memory = memory;
  }

  private *joinIn(memory: Memory, batch: PairBatch, isUnmatched?: (matched: boolean) => boolean): Generator<Batch> {
    const keys = keyColumn(batch);
    const values = valueColumn(batch);
    const ids = this.lookup.find(keys, memory);
    if (this.shape.unmatchedHeld) for (const id of ids) if (id >= 0) this.keyWasSeen[id] = 1;
    // Unmatched rows keep their place among the others, so that the order does not depend on where batches end.
    const keepsUnmatched = this.shape.matches && this.shape.unmatchedStreamed && !isUnmatched;
    if (this.shape.matches) yield* this.matches(keys, values, ids, keepsUnmatched, memory);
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

  private *matches(
    keys: Column,
    values: Column,
    ids: Int32Array,
    keepsUnmatched: boolean,
    memory: Memory,
  ): Generator<Batch> {
    const { order } = this.held.sides[0];
    const gather = (streamed: Int32Array | undefined, held: Int32Array, into?: Memory): Batch => {
      const [key, value] = [keys, values].map((column) => (streamed ? take(column, streamed, into) : column));
      return this.output(key, keepsUnmatched ? this.heldOrAbsent(held) : this.heldAt(held, into), value);
    };
    // With no key twice, a key's id is its row.
    if (this.held.rowCount === this.held.table.size && this.heldRowBytes * ids.length <= MAX_MATCHED_BYTES) {
      const [streamed, held] = [memory.array(Int32Array, ids.length), memory.array(Int32Array, ids.length)];
      if (keepsUnmatched) held.set(ids);
      const count = keepsUnmatched ? ids.length : listMatches(ids, streamed, held);
      if (count > 0)
        yield gather(count < ids.length ? streamed.subarray(0, count) : undefined, held.subarray(0, count), memory);
      return;
    }
    const matcher = new Matcher(ids, order.starts, keepsUnmatched, memory);
    const capacity = batchRows(this.heldRowBytes + (columnBytes(keys) + columnBytes(values)) / ids.length);
    const heldRows = new Int32Array(capacity);
    const streamedRows = new Int32Array(capacity);
    for (let count = capacity; count === capacity; ) {
      count = matcher.next(order.rows, heldRows, streamedRows);
      if (count === 0) return;
      const streamed = streamedRows.subarray(0, count);
      yield gather(count === ids.length && isSequence(streamed) ? undefined : streamed, heldRows.subarray(0, count));
    }
  }

  private heldAt(rows: Int32Array, memory?: Memory): Column {
    if (this.rowsUntilCoded > 0 && this.rowsUntilCoded <= rows.length) this.values = withDictionaries(this.values);
    this.rowsUntilCoded -= rows.length;
    return take(this.values, rows, memory);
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
    const values = this.heldAt(rows.subarray(0, present));
    return absent.length === 0 ? values : new Column(Kind.union, rows.length, indexes, [values, absent]);
  }

  private output(keys: Column, held: Column, streamed: Column): Batch {
    const sides = this.shape.heldIsLeft ? [held, streamed] : [streamed, held];
    return pairs(keys, this.shape.matches ? tupleColumn(keys.length, sides) : sides[0]);
  }
}

/** Rows match at random, so there is no branch on them. */
function listMatches(ids: Int32Array, rows: Int32Array, matches: Int32Array): number {
  let count = 0;
  for (let row = 0; row < ids.length; row++) {
    rows[count] = row;
    matches[count] = ids[row];
    count = (count + 1 + (ids[row] >> 31)) | 0;
  }
  return count;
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

  constructor(ids: Int32Array, starts: Int32Array, keepsUnmatched: boolean, memory: Memory) {
    this.from = memory.array(Int32Array, ids.length).fill(0);
    this.to = memory.array(Int32Array, ids.length).fill(0);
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
