import { allocate, recycle, sequence } from "../buffers.ts";
import { Column, Kind } from "../column/column.ts";
import { take } from "../column/take.ts";
import { toValues } from "../column/to-values.ts";
import { compareValues, sortKeyOf } from "./compare.ts";
import { type DigitWriter, digitWriters } from "./digits.ts";

const INSERTION_LIMIT = 48;
const counts = new Int32Array(1 << 11);

/** Memory that sorting needs for each row. */
export const SORT_BYTES_PER_ROW = 16;

/** The column's row numbers in the default order of its values. It is stable. Hand the result to `recycle`. */
export function sortRows(column: Column, ascending: boolean): Int32Array {
  return new RowSorter(column, ascending).sort();
}

/** Tries one value of each shape. */
function assertOrdered(column: Column): void {
  if (column.length === 0) return;
  if (column.kind === Kind.union || column.kind === Kind.list || column.kind === Kind.tuple) {
    column.children.forEach(assertOrdered);
  } else sortKeyOf(toValues(take(column, Int32Array.of(0)))[0]);
}

/** Sorts by the first digit, then each run of ties by the next, and so on. */
class RowSorter {
  private readonly parts: ReadonlyArray<DigitWriter | Column>;
  private readonly ascending: boolean;
  private readonly rows: Int32Array;
  private readonly digits: Int32Array;
  private readonly spareRows: Int32Array;
  private readonly spareDigits: Int32Array;
  /** Runs still to sort, four numbers each: from, to, part and depth. */
  private readonly pending: number[] = [];

  constructor(column: Column, ascending: boolean) {
    const { length } = column;
    this.parts = digitWriters(column);
    // A key with no order is refused even if no tie would lead to it.
    for (const part of this.parts) if (part instanceof Column) assertOrdered(part);
    this.ascending = ascending;
    this.rows = sequence(0, length, allocate(Int32Array, length));
    this.digits = allocate(Int32Array, length);
    this.spareRows = allocate(Int32Array, length);
    this.spareDigits = allocate(Int32Array, length);
  }

  sort(): Int32Array {
    const { pending } = this;
    this.schedule(0, this.rows.length, 0, 0);
    while (pending.length > 0) {
      const depth = pending.pop() as number;
      const part = pending.pop() as number;
      const to = pending.pop() as number;
      this.sortRun(pending.pop() as number, to, part, depth);
    }
    [this.digits, this.spareRows, this.spareDigits].forEach(recycle);
    return this.rows;
  }

  private schedule(from: number, to: number, part: number, depth: number): void {
    if (to - from > 1 && part < this.parts.length) this.pending.push(from, to, part, depth);
  }

  private sortRun(from: number, to: number, part: number, depth: number): void {
    const { rows, digits } = this;
    const speller = this.parts[part];
    const next = speller instanceof Column ? this.rank(speller, from, to) : speller(rows, digits, from, to, depth);
    if (!this.ascending) for (let i = from; i < to; i++) digits[i] = ~digits[i];
    if (to - from <= INSERTION_LIMIT) this.insertionSort(from, to);
    else this.radixSort(from, to);
    for (let start = from, end = from + 1; start < to; start = end++) {
      while (end < to && digits[end] === digits[start]) end++;
      this.schedule(start, end, next > 0 ? part : part + 1, next);
    }
  }

  /** Values that cannot be spelt get one digit: their rank within the run. */
  private rank(column: Column, from: number, to: number): 0 {
    const values = toValues(take(column, this.rows.subarray(from, to))).map((value) => sortKeyOf(value));
    const order = Array.from(values.keys()).sort((a, b) => compareValues(values[a], values[b]));
    for (let i = 0, rank = 0; i < order.length; i++) {
      if (i > 0 && compareValues(values[order[i - 1]], values[order[i]]) !== 0) rank++;
      this.digits[from + order[i]] = rank;
    }
    return 0;
  }

  private insertionSort(from: number, to: number): void {
    const { rows, digits } = this;
    for (let i = from + 1; i < to; i++) {
      const digit = digits[i];
      const row = rows[i];
      let at = i;
      for (; at > from && (digits[at - 1] ^ (1 << 31)) > (digit ^ (1 << 31)); at--) {
        digits[at] = digits[at - 1];
        rows[at] = rows[at - 1];
      }
      digits[at] = digit;
      rows[at] = row;
    }
  }

  private radixSort(from: number, to: number): void {
    let { rows, digits, spareRows, spareDigits } = this;
    let varying = 0;
    for (let i = from + 1; i < to; i++) varying |= digits[i] ^ digits[from];
    const bits = to - from > 2048 ? 11 : 8;
    const mask = (1 << bits) - 1;
    for (let shift = 0; shift < 32; shift += bits) {
      if (((varying >>> shift) & mask) === 0) continue;
      counts.fill(0, 0, mask + 1);
      for (let i = from; i < to; i++) counts[(digits[i] >>> shift) & mask]++;
      for (let bucket = 0, start = from; bucket <= mask; bucket++) {
        const count = counts[bucket];
        counts[bucket] = start;
        start += count;
      }
      for (let i = from; i < to; i++) {
        const at = counts[(digits[i] >>> shift) & mask]++;
        spareDigits[at] = digits[i];
        spareRows[at] = rows[i];
      }
      [rows, spareRows, digits, spareDigits] = [spareRows, rows, spareDigits, digits];
    }
    if (rows === this.rows) return;
    this.rows.set(rows.subarray(from, to), from);
    this.digits.set(digits.subarray(from, to), from);
  }
}
