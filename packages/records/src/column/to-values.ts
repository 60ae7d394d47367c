import { Buffer } from "node:buffer";
import { defineField, prototypeFor } from "../classes.ts";
import { type Column, Kind } from "./column.ts";
import { fitsLiteral, objectBuilder, tupleBuilder, vectorBuilder } from "./shapes.ts";
import { typedArrayWrappers } from "./typed-arrays.ts";

/** Fresh JavaScript values, which share nothing with the column or with one another. */
export function toValues(column: Column): unknown[] {
  const { length, children } = column;
  switch (column.kind) {
    case Kind.units:
    case Kind.number:
      return toNumbers(column.data as Float64Array, length);
    case Kind.bigint:
      return Array.from(column.data.subarray(0, length) as BigInt64Array);
    case Kind.boolean:
      return toNumbers(column.data as Uint8Array, length).map((flag) => flag === 1);
    case Kind.date:
      return toNumbers(column.data as Float64Array, length).map((time) => new Date(time));
    case Kind.undefined:
      return new Array(length).fill(undefined);
    case Kind.null:
      return new Array(length).fill(null);
    case Kind.tuple:
      return tupleBuilder(children.length)(children.map(toValues), length);
    case Kind.object:
      return objectBuilder(column.label, column.fields)(children.map(toValues), length);
    case Kind.hugeBigint:
      return toStrings(children[0]).map(BigInt);
    case Kind.string:
      return toStrings(column);
    case Kind.list:
      return toLists(column);
    case Kind.typedArray:
      return toTypedArrays(column);
    case Kind.set:
      return toLists(column).map((items) => new Set(items));
    case Kind.map:
      return toLists(column).map((entries) => new Map(entries as [unknown, unknown][]));
    case Kind.dictionary:
      return toDictionaries(column);
    case Kind.union:
      return toMixed(column);
  }
}

function toNumbers(data: ArrayLike<number>, length: number): number[] {
  const values = new Array<number>(length);
  for (let row = 0; row < length; row++) values[row] = data[row];
  return values;
}

const asciiDecoder = new TextDecoder();

function toStrings(column: Column): string[] {
  const { length, indexes } = column;
  const units = column.children[0].data;
  const total = indexes[length];
  const text =
    units instanceof Uint8Array
      ? asciiDecoder.decode(units.subarray(0, total))
      : Buffer.from(units.buffer, units.byteOffset, total * 2).toString("utf16le");
  const values = new Array<string>(length);
  for (let row = 0; row < length; row++) values[row] = text.slice(indexes[row], indexes[row + 1]);
  return values;
}

function toLists(column: Column): unknown[][] {
  const { length, indexes } = column;
  const child = column.children[0];
  const arity = indexes[1];
  let isVector = child.kind === Kind.number && length >= 16 && fitsLiteral(arity);
  for (let row = 1; isVector && row < length; row++) isVector = indexes[row + 1] - indexes[row] === arity;
  if (isVector) return vectorBuilder(arity)(child.data, length) as unknown[][];

  const items = toValues(child);
  if (length === 1) return [items];
  const lists = new Array<unknown[]>(length);
  for (let row = 0; row < length; row++) lists[row] = items.slice(indexes[row], indexes[row + 1]);
  return lists;
}

function toTypedArrays(column: Column): unknown[] {
  const wrap = typedArrayWrappers.get(column.label);
  if (!wrap) throw new TypeError(`Unknown typed array ${column.label}`);
  const { indexes } = column;
  const bytes = column.children[0].data as Uint8Array;
  return Array.from({ length: column.length }, (_, row) => wrap(bytes.slice(indexes[row], indexes[row + 1]).buffer));
}

function toDictionaries(column: Column): object[] {
  const prototype = prototypeFor(column.label);
  return toLists(column).map((entries) => {
    const value = prototype === Object.prototype ? {} : Object.create(prototype);
    for (const [name, field] of entries as [string, unknown][]) defineField(value, name, field);
    return value;
  });
}

function toMixed(column: Column): unknown[] {
  const { length, indexes } = column;
  const groups = column.children.map(toValues);
  const values = new Array<unknown>(length);
  for (let row = 0; row < length; row++) values[row] = groups[indexes[row * 2]][indexes[row * 2 + 1]];
  return values;
}
