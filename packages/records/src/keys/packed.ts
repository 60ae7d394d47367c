import { viewOf } from "../buffers.ts";
import { type Column, Kind } from "../column/column.ts";
import { fromValues } from "../column/from-values.ts";
import { absorb } from "../digest/mix.ts";
import { CanonicalWriter, KeyTag } from "./canonical.ts";

/** The low byte of a long key's first word. No value starts with it. */
export const LONG_KEY = 0xff;

const INLINE_BYTES = 12;

/** Masks that keep the first `n` bytes of three words, at `3 * n`. */
const MASKS = Int32Array.from({ length: (INLINE_BYTES + 1) * 3 }, (_, index) => {
  const kept = Math.floor(index / 3) - (index % 3) * 4;
  return kept >= 4 ? -1 : kept <= 0 ? 0 : (1 << (kept * 8)) - 1;
});

export function mixHash(value: number): number {
  const mixed = Math.imul(value ^ (value >>> 16), 0x21f0aaad);
  const again = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97);
  return again ^ (again >>> 15);
}

export function hashWords(first: number, second: number, third: number): number {
  return mixHash(absorb(absorb(0x2545f491, first), second) ^ third);
}

/** A bigint is the same key as its number, and a table's ids are mostly small ones. */
export function smallIntegers(column: Column): Int32Array | undefined {
  if (column.kind === Kind.number) return column.data instanceof Int32Array ? column.data : undefined;
  if (column.kind !== Kind.bigint) return undefined;
  const { data, length } = column;
  const words = new Int32Array(data.buffer, data.byteOffset, 2 * length);
  const integers = new Int32Array(length);
  for (let row = 0; row < length; row++) {
    if (words[2 * row + 1] !== words[2 * row] >> 31) return undefined;
    integers[row] = words[2 * row];
  }
  return integers;
}

/**
 * A batch of keys as three words each. A key whose canonical form fits is those words. A longer one is
 * `[LONG_KEY | wordCount << 8, hash, where]`, and its words start at byte `where` of `long`.
 */
export class PackedKeys {
  words: Int32Array = new Int32Array(0);
  hashes: Int32Array = new Int32Array(0);
  private readonly writer: CanonicalWriter = new CanonicalWriter();

  get long(): DataView {
    return this.writer.view;
  }

  pack(column: Column, integers: Int32Array | undefined = smallIntegers(column)): this {
    if (this.hashes.length < column.length) {
      this.words = new Int32Array(column.length * 6);
      this.hashes = new Int32Array(column.length * 2);
    }
    this.writer.position = 0;
    if (integers) this.packIntegers(integers, column.length);
    else if (column.kind === Kind.string && column.children[0].data instanceof Uint8Array) this.packAscii(column);
    else {
      const write = this.writer.writerFor(column);
      for (let row = 0; row < column.length; row++) this.packAny(write, row);
    }
    return this;
  }

  private packIntegers(integers: Int32Array, length: number): void {
    const { words, hashes } = this;
    for (let row = 0; row < length; row++) {
      const first = KeyTag.int32 | (integers[row] << 8);
      const second = integers[row] >>> 24;
      words[row * 3] = first;
      words[row * 3 + 1] = second;
      words[row * 3 + 2] = 0;
      hashes[row] = hashWords(first, second, 0);
    }
  }

  private packAscii(column: Column): void {
    const { words, hashes } = this;
    const { indexes, length } = column;
    const text = viewOf(column.children[0].data);
    const lastWholeRead = text.byteLength - INLINE_BYTES;
    const write = this.writer.writerFor(column);
    for (let row = 0; row < length; row++) {
      const from = indexes[row];
      const size = indexes[row + 1] - from;
      if (size >= INLINE_BYTES || from > lastWholeRead) {
        this.packAny(write, row);
        continue;
      }
      const mask = (size + 1) * 3;
      const first = ((text.getInt32(from, true) << 8) | (KeyTag.shortString + size)) & MASKS[mask];
      const second = text.getInt32(from + 3, true) & MASKS[mask + 1];
      const third = text.getInt32(from + 7, true) & MASKS[mask + 2];
      words[row * 3] = first;
      words[row * 3 + 1] = second;
      words[row * 3 + 2] = third;
      hashes[row] = hashWords(first, second, third);
    }
  }

  private packAny(write: (row: number) => void, row: number): void {
    const { writer, words } = this;
    const start = writer.position;
    write(row);
    const { view } = writer;
    const size = writer.position - start;
    if (size <= INLINE_BYTES) {
      for (let i = 0; i < 3; i++) words[row * 3 + i] = view.getInt32(start + i * 4, true) & MASKS[size * 3 + i];
      this.hashes[row] = hashWords(words[row * 3], words[row * 3 + 1], words[row * 3 + 2]);
      writer.position = start;
      return;
    }
    const wordCount = (size + 3) >> 2;
    if (wordCount >= 1 << 23) throw new RangeError(`A key of ${size} bytes is over the limit of 32 MiB`);
    view.setInt32(writer.position, 0);
    writer.position = start + wordCount * 4;
    let hash = wordCount;
    for (let i = 0; i < wordCount; i++) hash = absorb(hash, view.getInt32(start + i * 4, true));
    hash = mixHash(hash);
    words[row * 3] = LONG_KEY | (wordCount << 8);
    words[row * 3 + 1] = hash;
    words[row * 3 + 2] = start;
    this.hashes[row] = hash;
  }
}

/** One serves the whole thread: packing calls no user code, and its result is used at once. */
export const packedKeys: PackedKeys = new PackedKeys();

/** Each key's hash, the same in every process. */
export function hashKeys(column: Column): Int32Array {
  return packedKeys.pack(column).hashes.slice(0, column.length);
}

export function hashKey(key: unknown): number {
  return hashKeys(fromValues([key], "key"))[0];
}
