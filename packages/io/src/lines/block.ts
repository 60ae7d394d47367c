import { isAscii } from "node:buffer";
import type { Memory } from "@hibana/records";
import type { PaddedText } from "../scan/grammar.ts";

/** `positionsOf` looks at this many bytes at once. */
const STRIDE = 32;

/** Some whole lines in valid UTF-8. It lasts as long as the arrays of its memory. */
export class Block implements PaddedText {
  readonly bytes: Buffer;
  readonly view: DataView;
  readonly length: number;
  readonly isAscii: boolean;
  readonly memory: Memory;

  constructor(content: Uint8Array, memory: Memory) {
    const { buffer, byteOffset, length } = memory.array(Uint8Array, content.length + STRIDE);
    this.bytes = Buffer.from(buffer, byteOffset, length);
    this.bytes.set(content);
    this.bytes.fill(0, content.length);
    this.view = new DataView(buffer, byteOffset, length);
    this.length = content.length;
    this.isAscii = isAscii(content);
    this.memory = memory;
  }

  integers(length: number): Int32Array {
    return this.memory.array(Int32Array, length);
  }

  /** Whether the pattern for one character matches any that is not ASCII. */
  hasWide(character: string, flags = ""): boolean {
    return !this.isAscii && new RegExp(`(?=[^\\0-\\x7f])${character}`, flags).test(this.bytes.toString());
  }

  /** Where the bytes of a range are, in order, and then a position past every line. It is all ASCII, or none is. */
  positionsOf(first: number, last = first): Int32Array {
    const found = this.integers(this.length + STRIDE + 1);
    return this.#ended(found, findBytes(this.view, this.length, first, last, found));
  }

  /** The same for every byte that has a 1 in the table. */
  positionsOfAny(table: Uint8Array): Int32Array {
    const { bytes, length } = this;
    const found = this.integers(length + 1);
    let count = 0;
    for (let at = 0; at < length; at++) {
      found[count] = at;
      count += table[bytes[at]];
    }
    return this.#ended(found, count);
  }

  #ended(found: Int32Array, count: number): Int32Array {
    let end = count;
    while (end > 0 && found[end - 1] >= this.length) end--;
    found[end] = this.length + 1;
    return found.subarray(0, end + 1);
  }
}

/** A bit for each byte whose low bits overflow with `from` but not with `past`, and whose top bit is not `other`'s. */
function inRange(word: number, from: number, past: number, other: number): number {
  const low = word & 0x7f7f7f7f;
  return Math.imul(((low + from) ^ (low + past)) & (word ^ other) & 0x80808080, 0x00204081) >>> 28;
}

/** A bit for each byte is gathered first, since a branch on each would be mispredicted at every find. */
function findBytes(view: DataView, length: number, first: number, last: number, found: Int32Array): number {
  const from = Math.imul(128 - (first & 127), 0x01010101);
  const past = Math.imul(127 - (last & 127), 0x01010101);
  const other = ~Math.imul(first, 0x01010101);
  let count = 0;
  for (let at = 0; at < length; at += STRIDE) {
    let bits =
      inRange(view.getInt32(at, true), from, past, other) |
      (inRange(view.getInt32(at + 4, true), from, past, other) << 4) |
      (inRange(view.getInt32(at + 8, true), from, past, other) << 8) |
      (inRange(view.getInt32(at + 12, true), from, past, other) << 12) |
      (inRange(view.getInt32(at + 16, true), from, past, other) << 16) |
      (inRange(view.getInt32(at + 20, true), from, past, other) << 20) |
      (inRange(view.getInt32(at + 24, true), from, past, other) << 24) |
      (inRange(view.getInt32(at + 28, true), from, past, other) << 28);
    while (bits !== 0) {
      const rest = bits & ((bits - 1) | 0);
      found[count++] = at + 31 - Math.clz32(bits ^ rest);
      bits = rest;
    }
  }
  return count;
}
