import {
  allocate,
  type Batch,
  batchRows,
  Column,
  ColumnStore,
  KeyTable,
  Kind,
  keyColumn,
  pairs,
  pairsOf,
  recycle,
  sequence,
  toValues,
  valueColumn,
  withRoom,
} from "@hibana/records";
import { type Buckets, sortIntoBuckets } from "./scatter.ts";

/** One input's values in order of arrival, with the id of each one's key. */
export class Side {
  readonly values: ColumnStore = new ColumnStore();
  ids: Int32Array = new Int32Array(0);
  /** Set by `Groups.seal`. */
  order: Buckets = { starts: new Int32Array(0), rows: new Int32Array(0) };

  /** The groups of keys `from` to `to`, as a column of arrays. */
  lists(from: number, to: number): Column {
    const { starts, rows } = this.order;
    const offsets = starts.slice(from, to + 1);
    for (let i = 0; i < offsets.length; i++) offsets[i] -= starts[from];
    return new Column(Kind.list, to - from, offsets, [this.values.take(rows.subarray(starts[from], starts[to]))]);
  }
}

/** Groups the values of one or more inputs by counting: no array is made for a group until it is handed out. */
export class Groups {
  readonly table: KeyTable = new KeyTable();
  sides: readonly Side[];

  constructor(sideCount: number) {
    this.sides = Array.from({ length: sideCount }, () => new Side());
  }

  get rowCount(): number {
    return this.sides.reduce((sum, side) => sum + side.values.length, 0);
  }

  get bytes(): number {
    const valueBytes = this.sides.reduce((sum, side) => sum + side.values.bytes, 0);
    return this.table.bytes + valueBytes + this.rowCount * 8 + this.table.size * 4 * this.sides.length;
  }

  add(sideIndex: number, input: Batch): void {
    const batch = pairsOf(input);
    const side = this.sides[sideIndex];
    const used = side.values.length;
    side.ids = withRoom(side.ids, used, used + batch.length);
    this.table.intern(keyColumn(batch), side.ids.subarray(used, used + batch.length));
    side.values.append(valueColumn(batch));
  }

  /** Orders each side's rows by key. Nothing may be added afterwards. */
  seal(): void {
    for (const side of this.sides) {
      const { length } = side.values;
      side.order = { starts: allocate(Int32Array, this.table.size + 2), rows: allocate(Int32Array, length) };
      sortIntoBuckets(side.ids, length, this.table.size, side.order);
    }
  }

  /** A side's pairs as they were added. */
  *pairsOf(sideIndex: number): Generator<Batch> {
    const { values, ids } = this.sides[sideIndex];
    const step = batchRows(values.bytes / values.length + this.table.keys.bytes / this.table.size);
    for (let from = 0; from < values.length; from += step) {
      const to = Math.min(values.length, from + step);
      yield pairs(this.table.keys.take(ids.subarray(from, to)), values.take(sequence(from, to)));
    }
  }

  /** The key that has nearly all of the rows, if one does: splitting by key would then gain nothing. */
  dominantKey(share = 0.9): { readonly key: unknown } | undefined {
    const counts = new Int32Array(this.table.size);
    for (const { ids, values } of this.sides) for (let row = 0; row < values.length; row++) counts[ids[row]]++;
    const largest = counts.reduce((best, count, id) => (count > counts[best] ? id : best), 0);
    if (counts[largest] < share * this.rowCount) return undefined;
    return { key: toValues(this.table.keys.take(Int32Array.of(largest)))[0] };
  }

  /** Empties it and gives up its memory. */
  clear(): void {
    this.table.clear();
    for (const { values, ids, order } of this.sides) {
      values.clear();
      [ids, order.starts, order.rows].forEach(recycle);
    }
    this.sides = this.sides.map(() => new Side());
  }
}
