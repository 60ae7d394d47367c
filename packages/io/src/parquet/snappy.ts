import type { Memory } from "@hibana/records";
import { viewOf } from "./thrift.ts";

// hysnappy is slower on numbers, and copies each page in and out of WebAssembly, into an array that it allocates.

/** Short pieces are copied in whole words, which may run this far past them. */
const OVERRUN = 16;

/** Gives how many bytes it wrote, or -1 for input that makes no sense. */
function expand(
  input: Uint8Array,
  source: DataView,
  start: number,
  end: number,
  output: Uint8Array,
  target: DataView,
  size: number,
): number {
  let at = start;
  let to = 0;
  while (at < end) {
    // Most of a page is short literals and copies in turn. The two short forms of a copy come at random, so nothing
    // here branches on which it is, and `| 0` spares the checks for overflow.
    for (const lastAt = end - 16, lastTo = size - 72; at < lastAt && to < lastTo; ) {
      let word = source.getInt32(at, true);
      if ((word & 0xe3) === 0) {
        const length = ((word >> 2) & 7) + 1;
        target.setInt32(to, source.getInt32((at + 1) | 0, true), true);
        target.setInt32((to + 4) | 0, source.getInt32((at + 5) | 0, true), true);
        at = (at + length + 1) | 0;
        to = (to + length) | 0;
        word = source.getInt32(at, true);
      }
      const isWide = (word << 30) >> 31;
      const length = (((word >> 2) & (7 | (isWide & 63))) + 4 + (isWide & -3)) | 0;
      const back = ((word >> 8) & (0xff | (isWide & 0xffff))) | (((word & 0xe0) << 3) & ~isWide);
      const from = (to - back) | 0;
      if (((word ^ (word >> 1)) & 1) === 0 || (from | (back - 4)) < 0) break;
      target.setInt32(to, target.getInt32(from, true), true);
      target.setInt32((to + 4) | 0, target.getInt32((from + 4) | 0, true), true);
      for (let i = 8; i < length; i += 8) {
        target.setInt32((to + i) | 0, target.getInt32((from + i) | 0, true), true);
        target.setInt32((to + i + 4) | 0, target.getInt32((from + i + 4) | 0, true), true);
      }
      at = (at + 2 - isWide) | 0;
      to = (to + length) | 0;
    }
    const word = source.getInt32(at, true);
    const kind = word & 3;
    let length = ((word >> 2) & 63) + 1;
    if (kind === 0) {
      at++;
      if (length > 60) {
        const bytes = length - 60;
        length = (source.getInt32(at, true) & (-1 >>> (32 - 8 * bytes))) + 1;
        at += bytes;
      }
      if (length <= 0 || length > end - at || length > size - to) return -1;
      if (length > 64) output.set(input.subarray(at, at + length), to);
      else {
        target.setInt32(to, source.getInt32(at, true), true);
        for (let i = 4; i < length; i += 4) target.setInt32(to + i, source.getInt32(at + i, true), true);
      }
      at += length;
    } else {
      let back = (word >> 8) & 0xffff;
      if (kind === 1) {
        length = ((word >> 2) & 7) + 4;
        back = ((word & 0xe0) << 3) | (back & 0xff);
      } else if (kind === 3) back = source.getInt32(at + 1, true);
      at += kind === 3 ? 5 : kind + 1;
      const from = to - back;
      if (back <= 0 || from < 0 || length > size - to) return -1;
      if (back < 4) for (let i = 0; i < length; i++) output[to + i] = output[from + i];
      else {
        target.setInt32(to, target.getInt32(from, true), true);
        target.setInt32(to + 4, target.getInt32(from + 4, true), true);
        for (let i = 8; i < length; i += 4) target.setInt32(to + i, target.getInt32(from + i, true), true);
      }
    }
    to += length;
  }
  return at === end ? to : -1;
}

/** Decompresses a block of Snappy that is known to hold `size` bytes. */
export function unsnappy(packed: Uint8Array, size: number, memory: Memory): Uint8Array {
  let start = 0;
  let stated = 0;
  for (let byte = 128; byte > 127 && start < 5; start++) {
    byte = packed[start];
    stated += (byte & 127) * 128 ** start;
  }
  if (stated !== size) throw new Error(`a page has ${stated} bytes, not ${size}`);
  const { buffer, byteOffset, length } = packed;
  const hasRoom = byteOffset + length + OVERRUN <= buffer.byteLength;
  const input = hasRoom
    ? new Uint8Array(buffer, byteOffset, length + OVERRUN)
    : memory.array(Uint8Array, length + OVERRUN);
  if (!hasRoom) input.set(packed);
  const output = memory.array(Uint8Array, size + OVERRUN);
  if (expand(input, viewOf(input), start, length, output, viewOf(output), size) !== size)
    throw new Error("a page is not Snappy");
  return output.subarray(0, size);
}
