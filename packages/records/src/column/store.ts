import type { Memory } from "../arena.ts";
import { recycle, typeOf, withRoom } from "../buffers.ts";
import { Column, columnBytes, dataLength, Kind, Layout, layoutOf, undefinedColumn } from "./column.ts";
import { take } from "./take.ts";

/** A column that grows, and keeps its rows off the JavaScript heap. */
export class ColumnStore {
  column: Column = nothing();

  get length(): number {
    return this.column.length;
  }

  get bytes(): number {
    return columnBytes(this.column);
  }

  append(source: Column): void {
    this.column = append(this.column, source);
  }

  take(rows: Int32Array, memory?: Memory): Column {
    return take(this.column, rows, memory);
  }

  /** Empties the store, keeping its memory for more rows of the same shape. */
  rewind(): void {
    rewind(this.column);
  }

  /** Empties the store and gives up its memory. Columns taken from it stay valid. */
  clear(): void {
    release(this.column);
    this.column = nothing();
  }
}

function nothing(): Column {
  return undefinedColumn(0);
}

function release(column: Column): void {
  recycle(column.data);
  column.children.forEach(release);
}

function rewind(column: Column): void {
  column.length = 0;
  column.children.forEach(rewind);
}

/** An empty column that suits the source: the given one if it does. */
function emptyLike(source: Column, empty: Column): Column {
  if (source.kind !== Kind.union && sameShape(empty, source) && typeOf(empty.data) === typeOf(source.data))
    return empty;
  release(empty);
  const data = new (typeOf(source.data))(layoutOf(source) === Layout.ragged ? 1 : 0);
  return source.withRows(0, data, source.kind === Kind.union ? [] : source.children.map(nothing));
}

function sameShape(a: Column, b: Column): boolean {
  return a.kind === b.kind && a.label === b.label && a.fields === b.fields && a.children.length === b.children.length;
}

/** Gives the target, or its replacement when the shapes differ. */
function append(existing: Column, source: Column): Column {
  if (source.length === 0) return existing;
  const target = existing.length === 0 ? emptyLike(source, existing) : existing;
  if (target.kind === Kind.union) return appendToUnion(target, source);
  if (!sameShape(target, source)) return appendToUnion(unionOf(target), source);

  const used = dataLength(target);
  if (layoutOf(target) === Layout.fixed) {
    // Integers widen to floats, and bytes to UTF-16 units.
    const wider = source.data.BYTES_PER_ELEMENT > target.data.BYTES_PER_ELEMENT ? source.data : target.data;
    target.data = withRoom(target.data, used, used + source.length, typeOf(wider));
    target.data.set(source.data.subarray(0, source.length) as never, used);
  } else if (layoutOf(target) === Layout.ragged) {
    const offsets = withRoom(target.indexes, used, used + source.length);
    const base = offsets[used - 1];
    const added = source.indexes;
    for (let row = 0; row < source.length; row++) offsets[used + row] = base + added[row + 1];
    target.data = offsets;
  }
  for (let i = 0; i < source.children.length; i++) target.children[i] = append(target.children[i], source.children[i]);
  target.length += source.length;
  return target;
}

function unionOf(column: Column): Column {
  const indexes = withRoom(new Int32Array(0), 0, column.length * 2);
  for (let row = 0; row < column.length; row++) {
    indexes[row * 2] = 0;
    indexes[row * 2 + 1] = row;
  }
  return new Column(Kind.union, column.length, indexes, [column]);
}

function appendToUnion(target: Column, source: Column): Column {
  const used = target.length * 2;
  const indexes = withRoom(target.indexes, used, used + source.length * 2);
  target.data = indexes;
  target.length += source.length;
  const variants = source.kind === Kind.union ? source.children : [source];
  const places = variants.map((variant) => {
    let tag = target.children.findIndex((child) =>
      variant.kind === Kind.union ? child.kind === Kind.union : sameShape(child, variant),
    );
    if (tag < 0) tag = target.children.push(nothing()) - 1;
    const base = target.children[tag].length;
    target.children[tag] = append(target.children[tag], variant);
    return { tag, base };
  });
  const added = source.kind === Kind.union ? source.indexes : undefined;
  for (let row = 0; row < source.length; row++) {
    const { tag, base } = places[added ? added[row * 2] : 0];
    indexes[used + row * 2] = tag;
    indexes[used + row * 2 + 1] = base + (added ? added[row * 2 + 1] : row);
  }
  return target;
}
