import { generate, joined } from "@hibana/records";
import { viewOf } from "./thrift.ts";

// Parquet's mix of runs and bit-packed groups, which holds levels, dictionary codes and booleans.

/** Unpacks groups of 8 values, and reads up to 4 bytes past them. It gives a negative number if one is above `highest`. */
type Unpack = (view: DataView, at: number, highest: number, out: Int32Array, from: number, to: number) => number;

/** Each width has its own code, in which every shift is a constant and a load serves as many values as it holds. */
function unpackerOf(width: number): Unpack {
  let loaded = -Infinity;
  const value = (index: number): string => {
    const bit = index * width;
    const isLoaded = bit + width <= loaded + 32;
    if (!isLoaded) loaded = bit & ~7;
    const load = isLoaded ? "" : `word = view.getInt32(at + ${loaded >> 3}, true);`;
    const rest =
      bit + width > loaded + 32 ? ` | (view.getUint8(at + ${(loaded >> 3) + 4}) << ${32 - bit + loaded})` : "";
    return `${load} value = ((word >>> ${bit - loaded})${rest}) & ${(2 ** width - 1) | 0};
      out[n + ${index}] = value; room |= ${width === 32 ? "value | " : ""}((highest - value) | 0);`;
  };
  const source = `(view, at, highest, out, from, to) => {
    let room = 0, word = 0, value = 0;
    for (let n = from; n < to; n += 8, at += ${width}) {
      ${joined(8, value, "\n")}
    }
    return room;
  }`;
  return generate(`unpack-${width}`, source);
}

const unpackers: Unpack[] = [];

/** As `Unpack`, for any number of values, and with no read past them. */
function unpackRun(
  bytes: Uint8Array,
  view: DataView,
  at: number,
  width: number,
  highest: number,
  out: Int32Array,
  from: number,
  to: number,
): number {
  if (at + Math.ceil(((to - from) * width) / 8) > bytes.length) throw new Error("a page ends too soon");
  unpackers[width] ??= unpackerOf(width);
  const unpack = unpackers[width];
  // The last groups are copied, to make room for the loads. What pads them may be anything.
  const groups = Math.min((to - from) >> 3, Math.max(0, Math.floor((bytes.length - at - 4) / (width || Infinity))));
  const middle = from + groups * 8;
  const room = unpack(view, at, highest, out, from, middle);
  if (width === 0) out.fill(0, middle, to);
  if (width === 0 || middle === to) return room;
  return room | unpackLast(unpack, bytes.subarray(at + groups * width), highest, out.subarray(middle, to));
}

export function unpackBits(bytes: Uint8Array, out: Int32Array, count: number): void {
  unpackRun(bytes, viewOf(bytes), 0, 1, 1, out, 0, count);
}

/** Decodes `count` values of `width` bits, none of which may be above `highest`, and says whether all equal that. */
export function decodeHybrid(
  bytes: Uint8Array,
  width: number,
  highest: number,
  out: Int32Array,
  count: number,
): boolean {
  if (width > 32) throw new Error(`a page has values of ${width} bits`);
  const view = viewOf(bytes);
  let isAllHighest = true;
  let room = 0;
  for (let n = 0, at = 0; n < count; ) {
    let header = 0;
    for (let shift = 0, byte = 128; byte > 127; shift += 7) {
      byte = view.getUint8(at++);
      header |= (byte & 127) << shift;
    }
    const end = Math.min(count, n + (header >>> 1) * (header & 1 ? 8 : 1));
    if (header & 1) {
      room |= unpackRun(bytes, view, at, width, highest, out, n, end);
      at += (header >>> 1) * width;
      isAllHighest = false;
    } else {
      let value = 0;
      for (let shift = 0; shift < width; shift += 8) value |= view.getUint8(at++) << shift;
      if (end - n > 32) out.fill(value, n, end);
      else for (let i = n; i < end; i++) out[i] = value;
      if (end > n) room |= value | (highest - value);
      isAllHighest &&= value === highest;
    }
    n = end;
  }
  if (room < 0 || (highest < 0 && count > 0)) throw new Error("a level or a dictionary code is out of range");
  return isAllHighest;
}

/** At most one group and 4 bytes are ever left, which is under 48 values. */
const lastBytes = new Uint8Array(80);
const lastValues = new Int32Array(48);

function unpackLast(unpack: Unpack, bytes: Uint8Array, highest: number, out: Int32Array): number {
  lastBytes.set(bytes.subarray(0, 72));
  unpack(viewOf(lastBytes), 0, highest, lastValues, 0, out.length);
  out.set(lastValues.subarray(0, out.length));
  return out.reduce((room, value) => room | value | (highest - value), 0);
}
