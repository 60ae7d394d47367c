import { HEAP, type Memory } from "../arena.ts";
import { copyBytes, type NumericArray, typeOf, viewOf } from "../buffers.ts";
import { CodedColumn, NULL_CODE } from "./coded.ts";
import { Column, Kind, Layout, layoutOf, NO_DATA } from "./column.ts";

/** A new column of the given rows, which may repeat. Each loop does one thing, so that its cache misses overlap. */
export function take(column: Column, rows: Int32Array, memory: Memory = HEAP): Column {
  if (column instanceof CodedColumn) return takeCoded(column, rows, memory);
  switch (layoutOf(column)) {
    case Layout.fixed:
      return column.withRows(rows.length, takeFixed(column.data, rows, memory), []);
    case Layout.struct:
      return column.withRows(
        rows.length,
        NO_DATA,
        column.children.map((child) => take(child, rows, memory)),
      );
    case Layout.ragged:
      return takeRagged(column, rows, memory);
    case Layout.union:
      return takeUnion(column, rows, memory);
  }
}

function takeCoded({ dictionary, codes, isNullable, isShared }: CodedColumn, rows: Int32Array, memory: Memory): Column {
  const taken = takeFixed(codes, rows, memory) as Int32Array;
  if (isShared) return new CodedColumn(dictionary, taken, isNullable);
  const used = memory.array(Int32Array, taken.length);
  let count = 0;
  for (let i = 0; i < taken.length; i++) {
    if (taken[i] === NULL_CODE) continue;
    used[count] = taken[i];
    taken[i] = count++;
  }
  return new CodedColumn(take(dictionary, used.subarray(0, count), memory), taken, isNullable, false);
}

function takeFixed(data: NumericArray, rows: Int32Array, memory: Memory): NumericArray {
  const count = rows.length;
  // The common types get loops of their own, which keeps each access monomorphic.
  if (data instanceof Int32Array) {
    const taken = memory.array(Int32Array, count);
    for (let i = 0; i < count; i++) taken[i] = data[rows[i]];
    return taken;
  }
  if (data instanceof Float64Array) {
    const taken = memory.array(Float64Array, count);
    for (let i = 0; i < count; i++) taken[i] = data[rows[i]];
    return taken;
  }
  if (data instanceof BigInt64Array) {
    // As two words each, since reading a bigint allocates it.
    const words = new Int32Array(data.buffer, data.byteOffset, 2 * data.length);
    const taken = memory.array(Int32Array, 2 * count);
    for (let i = 0; i < count; i++) {
      taken[2 * i] = words[2 * rows[i]];
      taken[2 * i + 1] = words[2 * rows[i] + 1];
    }
    return new BigInt64Array(taken.buffer, taken.byteOffset, count);
  }
  const taken = memory.array<NumericArray>(typeOf(data), count);
  for (let i = 0; i < count; i++) taken[i] = data[rows[i]];
  return taken;
}

function takeRagged(column: Column, rows: Int32Array, memory: Memory): Column {
  const count = rows.length;
  const source = column.indexes;
  const starts = new Int32Array(count);
  const offsets = new Int32Array(count + 1);
  let total = 0;
  for (let i = 0; i < count; i++) {
    const start = source[rows[i]];
    starts[i] = start;
    total += source[rows[i] + 1] - start;
    offsets[i + 1] = total;
  }
  const child = column.children[0];
  if (layoutOf(child) === Layout.fixed) {
    const { data } = child;
    const taken = memory.array<NumericArray>(typeOf(data), total);
    const [from, to] = [viewOf(data), viewOf(taken)];
    if (data.byteLength > CACHED_BYTES) touchRanges(from, data.BYTES_PER_ELEMENT, starts, offsets);
    if (column.kind === Kind.string && data instanceof Uint8Array) copyAscii(from, child.length, to, starts, offsets);
    else copyRanges(from, data.BYTES_PER_ELEMENT, to, starts, offsets);
    return column.withRows(count, offsets, [child.withRows(total, taken, [])]);
  }
  const childRows = new Int32Array(total);
  for (let i = 0; i < count; i++) {
    for (let at = offsets[i], row = starts[i]; at < offsets[i + 1]; at++) childRows[at] = row++;
  }
  return column.withRows(count, offsets, [take(child, childRows, memory)]);
}

/** Written so that the loads which only warm the cache are not optimised away. */
const touched = new Int32Array(1);

/** Data of this size is in the processor's cache already. */
const CACHED_BYTES = 1 << 20;

function touchRanges(source: DataView, width: number, starts: Int32Array, offsets: Int32Array): void {
  let sum = 0;
  for (let i = 0; i < starts.length; i++) {
    const from = starts[i] * width;
    const last = (offsets[i + 1] - offsets[i]) * width - 1;
    if (last >= 0) sum ^= source.getUint8(from) ^ source.getUint8(from + (last >> 1)) ^ source.getUint8(from + last);
  }
  touched[0] = sum;
}

function copyRanges(source: DataView, width: number, target: DataView, starts: Int32Array, offsets: Int32Array): void {
  for (let i = 0; i < starts.length; i++) {
    copyBytes(source, starts[i] * width, target, offsets[i] * width, (offsets[i + 1] - offsets[i]) * width);
  }
}

/**
 * Copies 16 bytes at a time, and lets the next string overwrite the excess. They pass through floats, which keep their
 * bits because no ASCII spells a NaN. So nothing beyond `sourceEnd` may be read.
 */
function copyAscii(
  source: DataView,
  sourceEnd: number,
  target: DataView,
  starts: Int32Array,
  offsets: Int32Array,
): void {
  const targetEnd = offsets[starts.length];
  for (let i = 0; i < starts.length; i++) {
    let from = starts[i];
    let to = offsets[i];
    const end = offsets[i + 1];
    if (end - to > 256 || end + 16 > targetEnd || from + end - to + 16 > sourceEnd) {
      copyBytes(source, from, target, to, end - to);
      continue;
    }
    do {
      target.setFloat64(to, source.getFloat64(from, true), true);
      target.setFloat64(to + 8, source.getFloat64(from + 8, true), true);
      from += 16;
      to += 16;
    } while (to < end);
  }
}

function takeUnion(column: Column, rows: Int32Array, memory: Memory): Column {
  const source = column.indexes;
  const counts = new Int32Array(column.children.length);
  const indexes = memory.array(Int32Array, rows.length * 2);
  // Variants are numbered as they first appear, and those that do not are left out.
  const newTags = new Int32Array(column.children.length).fill(-1);
  const oldTags: number[] = [];
  for (let i = 0; i < rows.length; i++) {
    const tag = source[rows[i] * 2];
    if (newTags[tag] < 0) newTags[tag] = oldTags.push(tag) - 1;
    indexes[i * 2] = newTags[tag];
    indexes[i * 2 + 1] = counts[newTags[tag]]++;
  }
  const starts = new Int32Array(oldTags.length + 1);
  for (let tag = 0; tag < oldTags.length; tag++) starts[tag + 1] = starts[tag] + counts[tag];
  const childRows = memory.array(Int32Array, rows.length);
  for (let i = 0; i < rows.length; i++)
    childRows[starts[indexes[i * 2]] + indexes[i * 2 + 1]] = source[rows[i] * 2 + 1];
  const children = oldTags.map((old, tag) =>
    take(column.children[old], childRows.subarray(starts[tag], starts[tag + 1]), memory),
  );
  return children.length === 1 ? children[0] : new Column(Kind.union, rows.length, indexes, children);
}
