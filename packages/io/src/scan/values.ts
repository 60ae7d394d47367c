import { isAscii } from "node:buffer";
import { Column, Kind, type Memory, readDecimals } from "@hibana/records";
import type { PaddedText, Spelling } from "./grammar.ts";

/** Where some values of one field start and end. */
export interface Spans extends PaddedText {
  readonly starts: Int32Array;
  readonly ends: Int32Array;
  readonly count: number;
}

/** Makes values of spans, by the format's library. */
export type ParseSpans = (spans: Spans) => unknown[];

/** Copying goes by words, and may overrun. */
const SLACK_BYTES = 4;
/** So many bytes of a string are copied whatever its length, since a loop over them would be mispredicted. */
const HEAD_BYTES = 12;

export function totalBytes({ starts, ends, count }: Spans): number {
  let total = 0;
  for (let row = 0; row < count; row++) total += ends[row] - starts[row];
  return total;
}

/** The spans' bytes, each followed by the separator. */
export function joinedBytes(spans: Spans, separator: number): Buffer {
  const { view, starts, ends, count } = spans;
  const joined = Buffer.allocUnsafe(totalBytes(spans) + count + SLACK_BYTES);
  const target = new DataView(joined.buffer, joined.byteOffset, joined.length);
  let filled = 0;
  for (let row = 0; row < count; row++) {
    const start = starts[row];
    const length = ends[row] - start;
    for (let i = 0; i < length; i += 4) target.setInt32(filled + i, view.getInt32(start + i, true), true);
    filled += length;
    joined[filled++] = separator;
  }
  return joined.subarray(0, filled);
}

/** Of four bytes each, if all are small integers. */
export function numberColumn(numbers: Float64Array, memory: Memory): Column {
  const { length } = numbers;
  const integers = memory.array(Int32Array, length);
  for (let row = 0; row < length; row++) {
    const value = numbers[row];
    integers[row] = value;
    if (integers[row] !== value || (value === 0 && 1 / value < 0)) return new Column(Kind.number, length, numbers);
  }
  return new Column(Kind.number, length, integers);
}

/** Gives nothing unless all are short decimals with no exponent. */
export function plainNumbers(spans: Spans, memory: Memory): Column | undefined {
  const numbers = memory.array(Float64Array, spans.count);
  const oddCount = readDecimals(spans, numbers, memory.array(Int32Array, spans.count));
  return oddCount === 0 ? numberColumn(numbers, memory) : undefined;
}

/** Gives nothing unless all are ASCII. With `quote`, a span that starts with it loses its first and last bytes. */
export function packedStrings(spans: Spans, memory: Memory, areAscii: boolean, quote = -1): Column | undefined {
  const { bytes, view, starts, ends, count } = spans;
  const room = memory.array(Uint8Array, totalBytes(spans) + HEAD_BYTES);
  const target = new DataView(room.buffer, room.byteOffset, room.length);
  const offsets = memory.array(Int32Array, count + 1);
  let filled = 0;
  offsets[0] = 0;
  for (let row = 0; row < count; row++) {
    const quotes = bytes[starts[row]] === quote ? 1 : 0;
    const start = starts[row] + quotes;
    const length = ends[row] - quotes - start;
    target.setInt32(filled, view.getInt32(start, true), true);
    target.setInt32(filled + 4, view.getInt32(start + 4, true), true);
    target.setInt32(filled + 8, view.getInt32(start + 8, true), true);
    for (let i = HEAD_BYTES; i < length; i += 4) target.setInt32(filled + i, view.getInt32(start + i, true), true);
    filled += length;
    offsets[row + 1] = filled;
  }
  const units = room.subarray(0, filled);
  if (!areAscii && !isAscii(units)) return undefined;
  return new Column(Kind.string, count, offsets, [new Column(Kind.units, filled, units)]);
}

/** Gives nothing unless all are ASCII text with nothing to unescape. */
export function plainStrings(spans: Spans, { quote, isTyped, marks }: Spelling, memory: Memory): Column | undefined {
  const { bytes, starts, count } = spans;
  for (let row = 0; isTyped && row < count; row++) if (bytes[starts[row]] !== quote) return undefined;
  const column = packedStrings(spans, memory, false, quote);
  const units = column?.children[0].data;
  const text = units && Buffer.from(units.buffer, units.byteOffset, units.length);
  return marks.some((mark) => text?.includes(mark)) ? undefined : column;
}
