import { createRequire } from "node:module";
import { complete, messageOf } from "../settle.ts";
import type { Chunks } from "./bytes.ts";

type Bits = ((count: number | null) => number) & { readonly bytesRead: number };

interface Decoder {
  /** Gives the size of the stream's blocks, in units of 100,000 bytes. */
  header(bits: Bits): number;
  /** Decodes one block. It gives the checksum so far, or `null` at the stream's end. */
  decompress(bits: Bits, put: (byte: number) => void, work: Int32Array, size: number, crc: number): number | null;
}

// The library's stream decodes all that it holds at once, however much that gives. Its decoder goes block by block.
const require = createRequire(import.meta.url);
const decoder = require("unbzip2-stream/lib/bzip2.js") as Decoder;
const bitsOf = require("unbzip2-stream/lib/bit_iterator.js") as (next: () => Buffer) => Bits;

/** The decoder cannot wait, so a whole block must be at hand: 900,000 codes of up to 20 bits. */
const MAX_BLOCK_BYTES = 2_400_000;
const PIECE_BYTES = 128 * 1024;

export async function* bunzip2(chunks: Chunks, damaged: (reason: string) => Error): AsyncGenerator<Buffer, void> {
  const queue: Buffer[] = [Buffer.alloc(0)];
  const bits = bitsOf(() => {
    const chunk = queue.shift();
    if (!chunk) throw new Error("unexpected end of file");
    return chunk;
  });
  const pieces: Buffer[] = [];
  let piece = Buffer.allocUnsafe(PIECE_BYTES);
  let filled = 0;
  let queuedBytes = 0;
  let work = new Int32Array(0);
  let crc: number | null = null;

  function put(byte: number): void {
    piece[filled++] = byte;
    if (filled < PIECE_BYTES) return;
    pieces.push(piece);
    piece = Buffer.allocUnsafe(PIECE_BYTES);
    filled = 0;
  }

  for (;;) {
    while (queuedBytes - bits.bytesRead < MAX_BLOCK_BYTES) {
      const chunk = await complete(chunks());
      if (!chunk) break;
      if (chunk.length > 0) queue.push(chunk);
      queuedBytes += chunk.length;
    }
    if (crc === null && bits.bytesRead >= queuedBytes) return yield piece.subarray(0, filled);
    try {
      if (crc === null) work = new Int32Array(100_000 * decoder.header(bits));
      crc = decoder.decompress(bits, put, work, work.length, crc ?? 0);
    } catch (error) {
      throw damaged(messageOf(error));
    }
    yield* pieces.splice(0);
  }
}
