import {
  batchRows,
  type Column,
  ColumnStore,
  fromValues,
  type Lane,
  recycle,
  toValues,
  withRoom,
} from "@hibana/records";
import { orElse } from "@hibana/runtime";
import { type Callback, synchronousResult } from "../callbacks.ts";

/** Past one repeat for this many keys, plain values are cheaper. */
const KEYS_PER_REPEAT = 8;

/** The running results of keys that nearly all come once. They stay in columns, and the few merges are left to the end. */
export class Singles {
  private readonly store = new ColumnStore();
  /** For each key, its row of the store. */
  private rows: Int32Array = new Int32Array(0);
  private size = 0;
  /** The later rows of keys, in order of arrival. */
  private repeats: { readonly id: number; readonly row: number }[] = [];
  /** Merged results, by id, that are not in the store. */
  private readonly merged = new Map<number, unknown>();
  private readonly merge: Callback;

  constructor(merge: Callback) {
    this.merge = merge;
  }

  get bytes(): number {
    return this.store.bytes + this.rows.byteLength + 32 * this.repeats.length;
  }

  /** Takes in results by their keys' ids. Once keys prove to repeat, it gives up, and gives all the results. */
  add(ids: Int32Array, values: Lane): unknown[] | undefined {
    const base = this.store.length;
    const rows = withRoom(this.rows, this.size, this.size + ids.length);
    let { size } = this;
    for (let row = 0; row < ids.length; row++) {
      if (ids[row] === size) rows[size++] = base + row;
      else this.repeats.push({ id: ids[row], row: base + row });
    }
    [this.rows, this.size] = [rows, size];
    this.store.append(values as Column);
    if (this.repeats.length * KEYS_PER_REPEAT <= size) return undefined;
    this.mergeRepeats();
    const results = this.valuesOf(0, size);
    this.clear();
    return results;
  }

  take(from: number, to: number): Lane {
    if (this.repeats.length > 0) {
      this.mergeRepeats();
      this.storeMerged();
    }
    return this.merged.size > 0 ? this.valuesOf(from, to) : this.store.take(this.rows.subarray(from, to));
  }

  clear(): void {
    this.store.clear();
    this.merged.clear();
    recycle(this.rows);
    [this.rows, this.size, this.repeats] = [new Int32Array(0), 0, []];
  }

  private get step(): number {
    return batchRows(this.store.bytes / this.store.length);
  }

  private mergeRepeats(): void {
    const { store, rows, merged, merge, repeats, step } = this;
    for (let from = 0; from < repeats.length; from += step) {
      const some = repeats.slice(from, from + step);
      const firsts = toValues(store.take(Int32Array.from(some, ({ id }) => rows[id])));
      const later = toValues(store.take(Int32Array.from(some, ({ row }) => row)));
      for (const [index, { id }] of some.entries()) {
        const result = merge(merged.has(id) ? merged.get(id) : firsts[index], later[index]);
        merged.set(id, synchronousResult("combining by key", result));
      }
    }
    this.repeats = [];
  }

  /** What fits no column stays where it is. */
  private storeMerged(): void {
    const { store, rows, merged, step } = this;
    const ids = [...merged.keys()];
    for (let from = 0; from < ids.length; from += step) {
      const some = ids.slice(from, from + step);
      const column = orElse(() =>
        fromValues(
          some.map((id) => merged.get(id)),
          "record[1]",
        ),
      );
      if (!column) return;
      for (const [index, id] of some.entries()) {
        rows[id] = store.length + index;
        merged.delete(id);
      }
      store.append(column);
    }
  }

  private valuesOf(from: number, to: number): unknown[] {
    const { merged } = this;
    const firsts = toValues(this.store.take(this.rows.subarray(from, to)));
    return firsts.map((first, row) => (merged.has(from + row) ? merged.get(from + row) : first));
  }
}
