import { Buffer } from "node:buffer";
import { orElse } from "@hibana/runtime";
import { Arena, HEAP, type Memory } from "./arena.ts";
import { type Batch, recordColumn, recordsOf, rows } from "./batch.ts";
import { type ArrayType, aligned, type NumericArray, typeOf } from "./buffers.ts";
import { isUserClass } from "./classes.ts";
import { Column, dataLength, Kind, NO_DATA } from "./column/column.ts";
import { fromValues } from "./column/from-values.ts";

// A frame is a batch's column tree, parents first. Each column has six 32-bit words (kind, rows, element type, child
// count, label bytes, field-name bytes), then that text in UTF-8, then its data. Both are padded to 8 bytes.

const HEADER_BYTES = 24;
const ELEMENT_TYPES: readonly ArrayType<NumericArray>[] = [
  Uint8Array,
  Uint16Array,
  Int32Array,
  Float64Array,
  BigInt64Array,
];

/** `library` names the type of a library's values, whose class is one of its exports. */
type Rename = (name: string, library: string) => string;

function renamed(kind: Kind, label: string, fields: string, rename: Rename | undefined): string {
  if (!rename || kind === Kind.typedArray || !isUserClass(label)) return label;
  // Without the class that held it, a constant is an ordinary value.
  return kind === Kind.constant
    ? (orElse(() => rename(label, "")) ?? "")
    : rename(label, kind === Kind.typed ? fields : "");
}

function flatten(column: Column, into: Column[]): Column[] {
  into.push(column);
  for (const child of column.children) flatten(child, into);
  return into;
}

/** `nameClass` replaces class ids, for frames that outlive the application. */
export function encodeBatch(batch: Batch, nameClass?: Rename, memory: Memory = HEAP): Uint8Array {
  const columns = flatten(recordColumn(batch), []);
  const labels = columns.map((column) => renamed(column.kind, column.label, column.fields, nameClass));
  const dataBytes = (column: Column): number => dataLength(column) * column.data.BYTES_PER_ELEMENT;
  const textBytes = (text: string): number => (text ? Buffer.byteLength(text) : 0);
  let size = 0;
  columns.forEach((column, i) => {
    size += HEADER_BYTES + aligned(textBytes(labels[i]) + textBytes(column.fields)) + aligned(dataBytes(column));
  });
  const frame = memory.array(Uint8Array, size);
  const { buffer, byteOffset } = frame;
  const words = new Int32Array(buffer, byteOffset, size / 4);
  let at = 0;
  /** Moves past so many bytes, which are yet to be written, and clears their padding. Gives their place in the buffer. */
  const pass = (bytes: number): number => {
    const start = byteOffset + at;
    at += aligned(bytes);
    if (bytes % 8 > 0) words[at / 4 - 2] = words[at / 4 - 1] = 0;
    return start;
  };
  columns.forEach((column, i) => {
    const { kind, length, data, children, fields } = column;
    const [labelBytes, fieldBytes] = [textBytes(labels[i]), textBytes(fields)];
    words.set([kind, length, ELEMENT_TYPES.indexOf(typeOf(data)), children.length, labelBytes, fieldBytes], at / 4);
    pass(HEADER_BYTES);
    if (labelBytes + fieldBytes > 0) Buffer.from(buffer).write(labels[i] + fields, pass(labelBytes + fieldBytes));
    const count = dataLength(column);
    // To ask a small array for a view would make the engine allocate a buffer for it.
    const used = count === data.length ? data : data.subarray(0, count);
    if (count > 0) new (typeOf(data))(buffer, pass(dataBytes(column)), count).set(used as never);
  });
  return frame;
}

/** Up to this size, frames are made in the same memory again and again. */
const MAX_REUSED_BYTES = 1 << 20;
const arena = new Arena();
const reused: Memory = { array: (type, length) => (length > MAX_REUSED_BYTES ? HEAP : arena).array(type, length) };

/** Encodes a batch for a writer that copies it at once. */
export function lendFrame(batch: Batch, write: (frame: Uint8Array) => void): void {
  arena.reset();
  const frame = encodeBatch(batch, undefined, reused);
  write(frame);
  // Detaching frees it now; the collector might let many pile up.
  if (frame.length > MAX_REUSED_BYTES) (frame.buffer as ArrayBuffer).transfer(0);
}

/** The batch's columns are views of the frame, unless it is not aligned to 8 bytes. */
export function decodeBatch(bytes: Uint8Array, resolveClass?: Rename): Batch {
  const { buffer, byteOffset, length } = bytes.byteOffset % 8 === 0 ? bytes : new Uint8Array(bytes);
  const words = new Int32Array(buffer, byteOffset, length >> 2);
  const text = (from: number, count: number): string =>
    count === 0 ? "" : Buffer.from(buffer, byteOffset + from, count).toString();
  let at = 0;
  const readColumn = (): Column => {
    const word = at >> 2;
    const kind = words[word] as Kind;
    const labelBytes = words[word + 4];
    const fieldBytes = words[word + 5];
    const fields = text(at + HEADER_BYTES + labelBytes, fieldBytes);
    const label = renamed(kind, text(at + HEADER_BYTES, labelBytes), fields, resolveClass);
    const column = new Column(kind, words[word + 1], NO_DATA, [], label, fields);
    at += HEADER_BYTES + aligned(labelBytes + fieldBytes);
    column.data = new ELEMENT_TYPES[words[word + 2]](buffer, byteOffset + at, dataLength(column));
    at += aligned(column.data.byteLength);
    for (let count = words[word + 3]; count > 0; count--) column.children.push(readColumn());
    return column;
  };
  return rows(readColumn());
}

/** Encodes one value as a record. `root` is what errors call it. */
export function encodeValue(value: unknown, root = "result"): Uint8Array {
  return encodeBatch(rows(fromValues([value], root)));
}

export function decodeValue(frame: Uint8Array): unknown {
  return recordsOf(decodeBatch(frame))[0];
}
