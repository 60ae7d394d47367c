import type { Waiting } from "@hibana/task";
import type { Chunks } from "./bytes.ts";

export const LF = 10;
export const CR = 13;
const JOINT_SLACK_BYTES = 16 * 1024;

/** Finds the line breaks that end records. It sees each byte once, in order, so it may keep state. */
export interface Breaks {
  /** The index of the first break, or -1. It has then seen the bytes up to that index. */
  first(bytes: Buffer): number;
  /** The index of the last break, or -1. It has then seen all the bytes. */
  last(bytes: Buffer): number;
}

export const lineBreaks: Breaks = {
  first: (bytes) => bytes.findIndex((byte) => byte === LF || byte === CR),
  last(bytes) {
    let index = bytes.length - 1;
    while (index >= 0 && bytes[index] !== LF && bytes[index] !== CR) index--;
    return index;
  },
};

export interface BlockRange {
  /** Where the chunks begin. */
  readonly start: number;
  /** Whether the record under way there belongs to the split before. */
  readonly midRecord: boolean;
  /** The last record is the one that the first break at or after this position ends. */
  readonly end: number;
  readonly breaks: Breaks;
  readonly maxRecordSize: number;
}

/** Cuts a stream into blocks of whole records, so that each can be decoded and parsed in one call. */
export class BlockReader {
  /** Where the first record begins. */
  firstPosition: number;
  /** Whether reading stopped at a record past the limit. */
  tooLong = false;
  readonly #chunks: Chunks;
  readonly #range: BlockRange;
  #position: number;
  #unread: Buffer | undefined;
  /** The beginning of a record whose end has not been read. */
  #partial: Buffer[] = [];
  #partialBytes = 0;
  /** Holds every block that spans chunks, since allocating one costs more than filling it. */
  #joint = Buffer.alloc(0);
  #skipping: boolean;
  #afterCr = false;
  #done = false;

  constructor(chunks: Chunks, range: BlockRange) {
    this.#chunks = chunks;
    this.#range = range;
    this.#position = range.start;
    this.firstPosition = range.start;
    this.#skipping = range.midRecord;
  }

  /** A block is valid until the next is taken. */
  *next(): Waiting<Buffer | undefined> {
    while (!this.#done) {
      const chunk = this.#unread ?? (yield* this.#chunks());
      this.#unread = undefined;
      this.#done = chunk === undefined;
      const block = chunk ? this.#feed(chunk) : this.#takeBlock(Buffer.alloc(0));
      if (block?.length) return block;
    }
    return undefined;
  }

  #feed(chunk: Buffer): Buffer | undefined {
    const { end, breaks, maxRecordSize } = this.#range;
    if (chunk.length === 0) return undefined;
    if (this.#afterCr) {
      this.#afterCr = false;
      if (chunk[0] === LF) this.#advance(chunk, 1);
      else this.#unread = chunk;
      this.#done = this.#position > end;
      return undefined;
    }
    // A piece no longer than the limit cannot hide a whole record that is past it.
    const room = Math.min(
      maxRecordSize + 1 - this.#partialBytes,
      this.#position < end ? end - this.#position : Infinity,
    );
    const piece = chunk.subarray(0, room);
    const index = this.#skipping || this.#position >= end ? breaks.first(piece) : breaks.last(piece);
    if (index < 0) {
      this.#advance(chunk, piece.length);
      this.#keep(piece);
      return undefined;
    }
    const block = this.#takeBlock(piece.subarray(0, index + 1));
    const seen = this.#skipping || this.#position >= end ? index + 1 : piece.length;
    if (this.#skipping) this.firstPosition = this.#position + seen;
    this.#skipping = false;
    this.#advance(chunk, seen);
    this.#keep(piece.subarray(index + 1, seen));
    this.#afterCr = piece[index] === CR && index + 1 === seen;
    this.#done = this.#position > end;
    return block;
  }

  #advance(chunk: Buffer, length: number): void {
    this.#position += length;
    if (length < chunk.length) this.#unread = chunk.subarray(length);
  }

  #keep(piece: Buffer): void {
    if (this.#skipping) {
      this.#done = this.#position > this.#range.end;
      return;
    }
    // The chunk may only be lent.
    if (piece.length > 0) this.#partial.push(Buffer.from(piece));
    this.#partialBytes += piece.length;
    this.tooLong = this.#partialBytes > this.#range.maxRecordSize;
    this.#done = this.tooLong;
  }

  #takeBlock(tail: Buffer): Buffer | undefined {
    if (this.#skipping) return undefined;
    const block = this.#partialBytes === 0 ? tail : this.#joined([...this.#partial, tail], tail.length);
    this.#partial = [];
    this.#partialBytes = 0;
    return block;
  }

  #joined(pieces: readonly Buffer[], tailBytes: number): Buffer {
    const length = this.#partialBytes + tailBytes;
    if (this.#joint.length < length) this.#joint = Buffer.allocUnsafe(length + JOINT_SLACK_BYTES);
    let filled = 0;
    for (const piece of pieces) filled += piece.copy(this.#joint, filled);
    return this.#joint.subarray(0, length);
  }
}

/** A block's lines, without their breaks. */
export function linesOf(text: string): string[] {
  const lines = (text.includes("\r") ? text.replace(/\r\n?/g, "\n") : text).split("\n");
  if (lines[lines.length - 1] === "") lines.pop();
  return lines;
}
