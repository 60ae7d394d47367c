import { viewOf } from "../buffers.ts";
import { type Column, Kind } from "../column/column.ts";

/**
 * Spells keys as 32-bit digits whose unsigned order is the keys' order. Fills `digits[from..to)` with digit number
 * `depth` of `rows[from..to)`, or with a later one if they share those between. Gives the next depth, or 0 at the end.
 */
export type DigitWriter = (rows: Int32Array, digits: Int32Array, from: number, to: number, depth: number) => number;

const SIGN = 1 << 31;
const float = new Float64Array(1);
const floatWords = new Int32Array(float.buffer);

function integers(data: ArrayLike<number>): DigitWriter {
  return (rows, digits, from, to) => {
    for (let i = from; i < to; i++) digits[i] = data[rows[i]] ^ SIGN;
    return 0;
  };
}

function floats(data: Float64Array): DigitWriter {
  return (rows, digits, from, to, depth) => {
    for (let i = from; i < to; i++) {
      const value = data[rows[i]];
      // Adding zero turns -0 into 0.
      float[0] = value + 0;
      const negative = floatWords[1] >> 31;
      if (Number.isNaN(value)) digits[i] = -1;
      else digits[i] = depth === 0 ? floatWords[1] ^ (negative | SIGN) : floatWords[0] ^ negative;
    }
    return 1 - depth;
  };
}

function bigints(data: BigInt64Array): DigitWriter {
  const words = new Int32Array(data.buffer, data.byteOffset, data.length * 2);
  return (rows, digits, from, to, depth) => {
    for (let i = from; i < to; i++) digits[i] = depth === 0 ? words[rows[i] * 2 + 1] ^ SIGN : words[rows[i] * 2];
    return 1 - depth;
  };
}

/** Strings are padded with zeros. Once all have ended, a last digit, the length, tells "a" from "a\0". */
function strings({ indexes, children }: Column): DigitWriter {
  const units = children[0].data as Uint8Array | Uint16Array;
  const view = viewOf(units);
  const perDigit = 4 / units.BYTES_PER_ELEMENT;
  const unitBits = 32 / perDigit;
  /** The first depth at which the rows differ, or at which one has less than a whole digit left. */
  const afterShared = (rows: Int32Array, from: number, to: number, depth: number): number => {
    const first = indexes[rows[from]] * units.BYTES_PER_ELEMENT;
    let end = 2 ** 30;
    for (let i = from; i < to && end > depth; i++) {
      const start = indexes[rows[i]] * units.BYTES_PER_ELEMENT;
      end = Math.min(end, (indexes[rows[i] + 1] * units.BYTES_PER_ELEMENT - start) >> 2);
      let at = i === from ? end : depth;
      while (at < end && view.getInt32(start + at * 4, true) === view.getInt32(first + at * 4, true)) at++;
      end = at;
    }
    return Math.max(end, depth);
  };
  return (rows, digits, from, to, leastDepth) => {
    const depth = afterShared(rows, from, to, leastDepth);
    let unfinished = false;
    for (let i = from; i < to; i++) {
      const start = indexes[rows[i]] + depth * perDigit;
      const left = indexes[rows[i] + 1] - start;
      let digit = 0;
      if (left >= 4 && perDigit === 4) digit = view.getInt32(start);
      else
        for (let unit = 0; unit < perDigit; unit++)
          digit = (digit << unitBits) | (unit < left ? units[start + unit] : 0);
      digits[i] = digit;
      if (left > 0) unfinished = true;
    }
    if (!unfinished) for (let i = from; i < to; i++) digits[i] = indexes[rows[i] + 1] - indexes[rows[i]];
    return unfinished ? depth + 1 : 0;
  };
}

/** The column's parts from most to least significant. A part that has no digits is left as its column. */
export function digitWriters(column: Column): Array<DigitWriter | Column> {
  const { data } = column;
  switch (column.kind) {
    case Kind.number:
    case Kind.date:
    case Kind.boolean:
      return [data instanceof Float64Array ? floats(data) : integers(data as Int32Array)];
    case Kind.bigint:
      return [bigints(data as BigInt64Array)];
    case Kind.string:
      return [strings(column)];
    case Kind.tuple:
    case Kind.preciseDate:
      return column.children.flatMap(digitWriters);
    default:
      return [column];
  }
}
