import type { SchemaElement } from "hyparquet";
import { ByteWriter } from "hyparquet-writer";
import { writePlain } from "hyparquet-writer/src/plain.js";
import { unconvert } from "hyparquet-writer/src/unconvert.js";

type Ordered = number | bigint;
type Bound = Ordered | Uint8Array | undefined;

/** A column's values, without its nulls. */
export type Values = Float64Array | unknown[];

/** Values in Parquet's PLAIN encoding, with the least and the greatest. */
export interface Plain {
  readonly bytes: Uint8Array;
  readonly min: Bound;
  readonly max: Bound;
}

const LENGTH_BYTES = 4;
const ROOM_FOR_LENGTH = "\0".repeat(LENGTH_BYTES);

const unordered = (bytes: Uint8Array): Plain => ({ bytes, min: undefined, max: undefined });

function ordered(values: ArrayLike<Ordered>, { buffer }: ArrayBufferView): Plain {
  const bytes = new Uint8Array(buffer);
  let min = values[0];
  let max = min;
  for (let index = 0; index < values.length; index++) {
    const value = values[index];
    if (value < min) min = value;
    else if (value > max) max = value;
    // Readers disagree on where NaN sorts, and would skip row groups that hold it.
    else if (Number.isNaN(value)) return unordered(bytes);
  }
  return { bytes, min: min === 0 ? -0 : min, max: max === 0 ? 0 : max };
}

/** Finds the bounds of values that each follow their length. They are in byte order, which JavaScript's `<` is not. */
function byteArrays(bytes: Uint8Array): Plain {
  if (bytes.length === 0) return unordered(bytes);
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const lengthAt = (at: number): number => view.getInt32(at, true);
  function isBefore(a: number, b: number): boolean {
    const end = LENGTH_BYTES + Math.min(lengthAt(a), lengthAt(b));
    for (let index = LENGTH_BYTES; index < end; index++) {
      if (bytes[a + index] !== bytes[b + index]) return bytes[a + index] < bytes[b + index];
    }
    return lengthAt(a) < lengthAt(b);
  }
  let min = 0;
  let max = 0;
  for (let at = 0; at < bytes.length; at += LENGTH_BYTES + lengthAt(at)) {
    if (isBefore(max, at)) max = at;
    else if (isBefore(at, min)) min = at;
  }
  const copyAt = (at: number): Uint8Array =>
    new Uint8Array(bytes.subarray(at + LENGTH_BYTES).subarray(0, lengthAt(at)));
  return { bytes, min: copyAt(min), max: copyAt(max) };
}

/** Encodes all the strings in one call, and then fills in their lengths. */
function textBytes(strings: readonly string[]): Uint8Array {
  const text = ROOM_FOR_LENGTH + strings.join(ROOM_FOR_LENGTH);
  const bytes = Buffer.from(text);
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const isAscii = bytes.length === text.length;
  for (let index = 0, at = 0; index < strings.length; index++) {
    const length = isAscii ? strings[index].length : Buffer.byteLength(strings[index]);
    view.setInt32(at, length, true);
    at += LENGTH_BYTES + length;
  }
  return bytes;
}

export function plainOf(element: SchemaElement, values: Values): Plain {
  const { type = "BYTE_ARRAY", type_length } = element;
  const numbers = values as number[];
  if (type === "DOUBLE") {
    const doubles = values instanceof Float64Array ? values : new Float64Array(numbers);
    return ordered(doubles, doubles);
  }
  if (type === "FLOAT") return ordered(numbers, new Float32Array(numbers));
  if (type === "INT32") return ordered(numbers, new Int32Array(numbers));
  if (type === "INT64") return ordered(numbers, new BigInt64Array(values as bigint[]));
  if (typeof values[0] === "string") return byteArrays(textBytes(values as string[]));
  const isOrdered = type === "BOOLEAN" || element.converted_type === "DECIMAL";
  if (!isOrdered && type !== "BYTE_ARRAY") return unordered(Buffer.concat(values as Uint8Array[]));
  const writer = new ByteWriter();
  writePlain(writer, isOrdered ? unconvert(element as never, values) : values, type, type_length);
  if (isOrdered) return ordered(numbers, writer.getBytes().slice());
  return element.logical_type?.type.startsWith("GEO") ? unordered(writer.getBytes()) : byteArrays(writer.getBytes());
}
