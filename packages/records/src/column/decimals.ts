import type { Memory } from "../arena.ts";
import { viewOf } from "../buffers.ts";
import type { Column } from "./column.ts";

/** Where some texts start and end. */
export interface ByteSpans {
  readonly view: DataView;
  readonly starts: Int32Array;
  readonly ends: Int32Array;
}

interface Found {
  readonly numbers: Float64Array;
  readonly odd: Int32Array;
  oddCount: number;
  readonly takesPoints: boolean;
}

/**
 * Optimised code that meets a new kind of input finishes that call unoptimised, and is replaced only after hundreds of
 * such calls. So loops that all jobs share take only this many rows in one.
 */
export const ROWS_PER_CALL = 128;

/** A decimal of this many digits is exact as an integer, and so is rounded only once, by the division. */
const EXACT_DIGITS = 15;
const POWERS = Float64Array.from({ length: EXACT_DIGITS + 1 }, (_, power) => Number(`1e${power}`));
const [MINUS, POINT] = [45, 46];

/** At `length`, which bytes of a span's last word but one belong to it, and at `length + 4` of its last. */
const TAIL_MASKS = Int32Array.of(0, 0, 0, 0, 0, 0xff << 24, 0xffff << 16, 0xffffff << 8, -1, -1, -1, -1, -1);

/** Digits become their values. */
const wordBefore = (view: DataView, end: number): number => view.getInt32((end - 4) | 0, true) ^ 0x30303030;
const nonDigits = (word: number): number => ((word + 0x76767676) | word) & 0x80808080;

function fourDigits(word: number): number {
  const pairs = (Math.imul(word, 2561) >> 8) & 0x00ff00ff;
  return Math.imul(pairs, 6553601) >> 16;
}

const eightDigits = (high: number, low: number): number => (Math.imul(fourDigits(high), 10_000) + fourDigits(low)) | 0;

/** Digits with at most one point among them, or -1. */
function byEachByte(view: DataView, start: number, end: number, takesPoints: boolean): number {
  if (end === start || end - start > EXACT_DIGITS) return -1;
  let value = 0;
  let point = -1;
  for (let at = start; at < end; at++) {
    const byte = view.getUint8(at);
    if (byte >= 48 && byte <= 57) value = value * 10 + byte - 48;
    else if (byte === POINT && takesPoints && point < 0 && end - start > 1) point = end - at - 1;
    else return -1;
  }
  return point > 0 ? value / POWERS[point] : value;
}

/**
 * Reads the spans that are short decimals with no exponent, as `Number` would. It puts the other rows in `odd`, and
 * gives their number.
 */
export function readDecimals(spans: ByteSpans, numbers: Float64Array, odd: Int32Array, takesPoints = true): number {
  const found = { numbers, odd, oddCount: 0, takesPoints };
  for (let from = 0; from < numbers.length; from += ROWS_PER_CALL)
    readSome(spans.view, spans.starts, spans.ends, from, Math.min(numbers.length, from + ROWS_PER_CALL), found);
  return found.oddCount;
}

/** The usual forms take no branch on their length, which would be mispredicted. */
function readSome(view: DataView, starts: Int32Array, ends: Int32Array, from: number, to: number, found: Found): void {
  const { numbers, odd, takesPoints } = found;
  for (let row = from; row < to; row++) {
    const end = ends[row];
    const minus = starts[row] < end ? +(view.getUint8(starts[row]) === MINUS) : 0;
    const length = (end - starts[row] - minus) | 0;
    let value = -1;
    if (length > 0 && length <= EXACT_DIGITS && end >= 16) {
      const last = Math.min(length, 8);
      let high = wordBefore(view, end - 4) & TAIL_MASKS[last];
      let low = wordBefore(view, end) & TAIL_MASKS[last + 4];
      if (nonDigits(high) === 0 && nonDigits(low) === 0) {
        value = eightDigits(high, low);
        if (length > 8) {
          high = wordBefore(view, end - 12) & TAIL_MASKS[length - 8];
          low = wordBefore(view, end - 8) & TAIL_MASKS[length - 4];
          value = (nonDigits(high) | nonDigits(low)) === 0 ? eightDigits(high, low) * 1e8 + value : -1;
        }
      } else if (takesPoints && length > 1 && length <= 9) {
        const inLow = Math.clz32(nonDigits(low)) >> 3;
        const places = (inLow + ((Math.clz32(nonDigits(high)) >> 3) & -(inLow >> 2))) | 0;
        // The digits before the point move up by one byte, into its place.
        high ^= (high ^ wordBefore(view, end - 5)) & ~TAIL_MASKS[places];
        low ^= (low ^ wordBefore(view, end - 1)) & ~TAIL_MASKS[places + 4];
        high &= TAIL_MASKS[length - 1];
        low &= TAIL_MASKS[length + 3];
        if (view.getUint8(end - 1 - places) === POINT && (nonDigits(high) | nonDigits(low)) === 0)
          value = eightDigits(high, low) / POWERS[places];
      }
    }
    if (value < 0) value = byEachByte(view, end - length, end, takesPoints);
    if (value < 0) odd[found.oddCount++] = row;
    numbers[row] = value * (1 - 2 * minus);
  }
}

/** `Number` of each string of a column of ASCII, few of which need be made. */
export function numbersOfAscii({ length, indexes, children: [{ data }] }: Column, memory: Memory): Float64Array {
  const [numbers, odd] = [memory.array(Float64Array, length), memory.array(Int32Array, length)];
  const oddCount = readDecimals({ view: viewOf(data), starts: indexes, ends: indexes.subarray(1) }, numbers, odd);
  const text = oddCount > 0 ? Buffer.from(data.buffer, data.byteOffset, indexes[length]).toString("latin1") : "";
  for (let i = 0; i < oddCount; i++) numbers[odd[i]] = Number(text.slice(indexes[odd[i]], indexes[odd[i] + 1]));
  return numbers;
}
