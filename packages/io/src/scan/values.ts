import { isAscii } from "node:buffer";
import { Column, Kind, type Memory } from "@hibana/records";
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
/** A decimal of this many digits is exact as an integer, and so is rounded only once, by the division. */
const EXACT_DIGITS = 15;
const POWERS = Float64Array.from({ length: EXACT_DIGITS + 1 }, (_, power) => Number(`1e${power}`));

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

/** At `length`, which bytes of a span's last word but one belong to it, and at `length + 4` of its last. */
const TAIL_MASKS = Int32Array.of(0, 0, 0, 0, 0, 0xff << 24, 0xffff << 16, 0xffffff << 8, -1, -1, -1, -1, -1);

const fourDigits = (word: number): number => {
  const pairs = (Math.imul(word, 10) + (word >> 8)) & 0x00ff00ff;
  return (pairs & 0xff) * 100 + (pairs >> 16);
};

/** The value of up to eight digits that end at a position past the eighth, with no branch on their number. Or -1. */
function eightDigits(view: DataView, end: number, length: number): number {
  const high = (view.getInt32(end - 8, true) ^ 0x30303030) & TAIL_MASKS[length];
  const low = (view.getInt32(end - 4, true) ^ 0x30303030) & TAIL_MASKS[length + 4];
  const others = (high + 0x76767676) | high | (low + 0x76767676) | low;
  return (others & 0x80808080) === 0 ? fourDigits(high) * 10_000 + fourDigits(low) : -1;
}

/** Digits with at most one point among them, or -1. */
function decimal(bytes: Uint8Array, start: number, end: number): number {
  let value = 0;
  let point = -1;
  for (let at = start; at < end; at++) {
    const digit = bytes[at] - 48;
    if (digit >= 0 && digit <= 9) value = value * 10 + digit;
    else if (digit === -2 && point < 0 && end - start > 1) point = end - at - 1;
    else return -1;
  }
  return point > 0 ? value / POWERS[point] : value;
}

/** Reads the spans that are short decimals with no exponent. It puts the other rows in `odd`, and gives their number. */
export function readDecimals(spans: Spans, numbers: Float64Array, odd: Int32Array, takesPoints = true): number {
  const { bytes, view, starts, ends, count } = spans;
  let oddCount = 0;
  for (let row = 0; row < count; row++) {
    const end = ends[row];
    const minus = Number(bytes[starts[row]] === 45);
    const start = starts[row] + minus;
    const length = end - start;
    let value = -1;
    if (length > 0 && length <= EXACT_DIGITS) {
      if (end >= 16) value = eightDigits(view, end, Math.min(length, 8));
      if (length > 8 && value >= 0) {
        const high = eightDigits(view, end - 8, length - 8);
        value = high < 0 ? -1 : high * 1e8 + value;
      }
      if (value < 0 && (takesPoints || !bytes.subarray(start, end).includes(46))) value = decimal(bytes, start, end);
    }
    if (value < 0) odd[oddCount++] = row;
    numbers[row] = value * (1 - 2 * minus);
  }
  return oddCount;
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
