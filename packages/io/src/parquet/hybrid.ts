import { viewOf } from "./thrift.ts";

// Parquet's mix of runs and bit-packed groups, which holds levels, dictionary codes and booleans.

/** Each unpacker gives a negative number if a value is above `highest`. It reads up to 4 bytes past its groups. */
type Unpack = (
  view: DataView,
  at: number,
  width: number,
  highest: number,
  out: Int32Array,
  from: number,
  to: number,
) => number;

/** Four values to a load. */
const unpackNarrow: Unpack = (view, at, width, highest, out, from, to) => {
  const mask = (1 << width) - 1;
  const half = width >> 1;
  const shift = (width & 1) << 2;
  let room = 0;
  for (let n = from; n < to; n += 8, at += width) {
    const low = view.getInt32(at, true);
    const high = view.getInt32(at + half, true) >> shift;
    const a = low & mask;
    const b = (low >> width) & mask;
    const c = (low >> (2 * width)) & mask;
    const d = (low >> (3 * width)) & mask;
    const e = high & mask;
    const f = (high >> width) & mask;
    const g = (high >> (2 * width)) & mask;
    const h = (high >> (3 * width)) & mask;
    room |= (highest - a) | (highest - b) | (highest - c) | (highest - d);
    room |= (highest - e) | (highest - f) | (highest - g) | (highest - h);
    out[n] = a;
    out[n + 1] = b;
    out[n + 2] = c;
    out[n + 3] = d;
    out[n + 4] = e;
    out[n + 5] = f;
    out[n + 6] = g;
    out[n + 7] = h;
  }
  return room;
};

const unpackWide: Unpack = (view, at, width, highest, out, from, to) => {
  const mask = -1 >>> (32 - width);
  let room = 0;
  for (let n = from, bit = 0; n < to; n++) {
    let word = view.getInt32(at, true) >>> bit;
    if (bit + width > 32) word |= view.getUint8(at + 4) << (32 - bit);
    const value = word & mask;
    room |= value | (highest - value);
    out[n] = value;
    at += (bit + width) >> 3;
    bit = (bit + width) & 7;
  }
  return room;
};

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
      if (at + Math.ceil(((end - n) * width) / 8) > bytes.length) throw new Error("a page ends too soon");
      // The last groups are copied, to make room for the loads. What pads them may be anything.
      const groups = Math.min((end - n) >> 3, Math.max(0, Math.floor((bytes.length - at - 4) / (width || Infinity))));
      const middle = n + groups * 8;
      room |= (width <= 8 ? unpackNarrow : unpackWide)(view, at, width, highest, out, n, middle);
      if (width === 0) out.fill(0, middle, end);
      else if (middle < end)
        room |= unpackWide(padded(bytes.subarray(at + groups * width)), 0, width, highest, out, middle, end);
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

/** At most one group and 4 bytes are ever left. */
const tail = new Uint8Array(80);
const tailView = viewOf(tail);

function padded(bytes: Uint8Array): DataView {
  tail.set(bytes.subarray(0, 72));
  return tailView;
}
