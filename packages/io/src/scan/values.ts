import { isAscii } from "node:buffer";
import { Column, Kind } from "@hibana/records";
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

/** Gives nothing unless all are short decimals with no exponent. The scanner has checked that they are values. */
export function plainNumbers({ bytes, view, starts, ends, count }: Spans): Column | undefined {
  const numbers = new Float64Array(count);
  let areSmallIntegers = true;
  for (let row = 0; row < count; row++) {
    const end = ends[row];
    const isNegative = bytes[starts[row]] === 45;
    let at = isNegative ? starts[row] + 1 : starts[row];
    if (end - at > EXACT_DIGITS) return undefined;
    let value = 0;
    let point = 0;
    // Four digits at once. No other byte of a number has 3 for its high half.
    for (; at + 4 <= end; at += 4) {
      const word = view.getInt32(at, true) ^ 0x30303030;
      if ((word & ~0x0f0f0f0f) !== 0) break;
      const pairs = (Math.imul(word, 10) + (word >> 8)) & 0x00ff00ff;
      value = value * 10_000 + ((pairs & 0xff) * 100 + (pairs >> 16));
    }
    for (; at < end; at++) {
      const digit = bytes[at] - 48;
      if (digit >= 0 && digit <= 9) value = value * 10 + digit;
      else if (digit === -2) point = end - at - 1;
      else return undefined;
    }
    if (point > 0) value /= POWERS[point];
    if (point > 0 || value > 0x7fffffff || (isNegative && value === 0)) areSmallIntegers = false;
    numbers[row] = isNegative ? -value : value;
  }
  return new Column(Kind.number, count, areSmallIntegers ? new Int32Array(numbers) : numbers);
}

/** Gives nothing unless all are ASCII text with nothing to unescape. */
export function plainStrings(spans: Spans, { quote, isTyped, marks }: Spelling): Column | undefined {
  const { bytes, view, starts, ends, count } = spans;
  const room = Buffer.allocUnsafeSlow(totalBytes(spans) + SLACK_BYTES);
  const target = new DataView(room.buffer, room.byteOffset, room.length);
  const offsets = new Int32Array(count + 1);
  let filled = 0;
  for (let row = 0; row < count; row++) {
    const quotes = bytes[starts[row]] === quote ? 1 : 0;
    if (isTyped && quotes === 0) return undefined;
    const start = starts[row] + quotes;
    const length = ends[row] - quotes - start;
    for (let i = 0; i < length; i += 4) target.setInt32(filled + i, view.getInt32(start + i, true), true);
    filled += length;
    offsets[row + 1] = filled;
  }
  const text = room.subarray(0, filled);
  if (!isAscii(text) || marks.some((mark) => text.includes(mark))) return undefined;
  const units = new Uint8Array(room.buffer, room.byteOffset, filled);
  return new Column(Kind.string, count, offsets, [new Column(Kind.units, filled, units)]);
}
