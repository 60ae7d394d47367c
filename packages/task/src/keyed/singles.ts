import {
  type Column,
  ColumnStore,
  columnBytes,
  fromValues,
  type Lane,
  sequence,
  take,
  toValues,
  withRoom,
} from "@hibana/records";
import { orElse } from "@hibana/runtime";
import { type Callback, synchronousResult } from "../callbacks.ts";

/** Past one merge for this many keys, plain values are cheaper. */
const KEYS_PER_MERGE = 8;
/** A merged result may keep both its arguments, and they take more room on the heap than in columns. */
const HEAP_FACTOR = 8;
const UNMERGED = -1;

/** The running results of keys that nearly all come once. A result stays in columns until another is merged with it. */
export class Singles {
  /** Each key's first result, by id. */
  private readonly firsts = new ColumnStore();
  /** Each key's place in `merged`. */
  private places: Int32Array = new Int32Array(0);
  private merged: unknown[] = [];
  private merges = 0;
  private mergedBytes = 0;

  get bytes(): number {
    return this.firsts.bytes + this.places.byteLength + this.mergedBytes;
  }

  /** Takes in results by their keys' ids. Once keys prove to repeat, it gives up, and gives all the results. */
  add(ids: Int32Array, given: Lane, merge: Callback): unknown[] | undefined {
    const values = given as Column;
    const [fresh, repeated] = [new Int32Array(ids.length), new Int32Array(ids.length)];
    const known = this.firsts.length;
    let [size, repeats] = [known, 0];
    for (let row = 0; row < ids.length; row++) {
      if (ids[row] < size) repeated[repeats++] = row;
      else fresh[size++ - known] = row;
    }
    this.places = withRoom(this.places, known, size).fill(UNMERGED, known, size);
    if (size > known) this.firsts.append(repeats === 0 ? values : take(values, fresh.subarray(0, size - known)));
    if (repeats > 0) this.mergeRows(ids, values, repeated.subarray(0, repeats), merge);
    if (this.merges * KEYS_PER_MERGE <= size) return undefined;
    const results = this.valuesOf(sequence(0, size));
    this.clear();
    return results;
  }

  /** Nothing may be added afterwards. */
  take(from: number, to: number): Lane {
    const { places, firsts } = this;
    const rows = sequence(from, to);
    const changed: number[] = [];
    for (let id = from; id < to; id++) if (places[id] !== UNMERGED) changed.push(id);
    if (changed.length === 0) return firsts.take(rows);
    const column = orElse(() => fromValues(changed.map((id) => this.merged[places[id]])));
    if (!column) return this.valuesOf(rows);
    for (const [index, id] of changed.entries()) rows[id - from] = firsts.length + index;
    firsts.append(column);
    return firsts.take(rows);
  }

  clear(): void {
    this.firsts.clear();
    this.merged = [];
  }

  private mergeRows(ids: Int32Array, values: Column, rows: Int32Array, merge: Callback): void {
    const { merged, places } = this;
    const own = rows.map((row) => ids[row]);
    const added = take(values, rows);
    const firsts = toValues(this.firsts.take(own));
    for (const [index, value] of toValues(added).entries()) {
      const id = own[index];
      if (places[id] === UNMERGED) places[id] = merged.push(firsts[index]) - 1;
      merged[places[id]] = synchronousResult("combining by key", merge(merged[places[id]], value));
    }
    this.merges += rows.length;
    this.mergedBytes += HEAP_FACTOR * columnBytes(added);
  }

  private valuesOf(ids: Int32Array): unknown[] {
    const results = toValues(this.firsts.take(ids));
    for (const [row, id] of ids.entries())
      if (this.places[id] !== UNMERGED) results[row] = this.merged[this.places[id]];
    return results;
  }
}
