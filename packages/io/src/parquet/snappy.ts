import type { Memory } from "@hibana/records";
import { viewOf } from "./thrift.ts";

// hysnappy is as fast, but copies each page in and out of WebAssembly, into an array that it allocates.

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
