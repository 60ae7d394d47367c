import zlib from "node:zlib";
import { aligned } from "./buffers.ts";

/**
 * Frames are stored and sent in envelopes: four 32-bit words (stored length, flags, payload checksum, header checksum)
 * and then the payload, padded to 8 bytes. Envelopes may be concatenated freely.
 */
export const ENVELOPE_HEADER_BYTES = 16;

const COMPRESSED = 1;
const CHECKSUMMED = 2;
const HEADER_SALT = 0x48424e41;
// Not imported by name, which would fail on an old Node.js before Hibana could say which version it needs.
const { constants, crc32, zstdCompressSync, zstdDecompressSync } = zlib;
const FASTEST_LEVEL = { params: { [constants.ZSTD_c_compressionLevel]: 1 } };

export interface EnvelopeOptions {
  readonly compress: boolean;
  /** Off only for bytes that never leave memory. */
  readonly checksum: boolean;
}

export class CorruptDataError extends Error {
  override name = "CorruptDataError";
}

/** Hands out the next bytes of a stream, fewer only at its end. They are valid until the next call. */
export type ByteSource = (length: number) => Uint8Array;

function headerCheck(length: number, flags: number, checksum: number): number {
  return (Math.imul(length, 0x9e3779b1) ^ Math.imul(flags, 0x85ebca6b) ^ checksum ^ HEADER_SALT) >>> 0;
}

/** The pieces to write, in order. A frame that is not compressed is passed through without a copy. */
export function sealFrame(frame: Uint8Array, options: EnvelopeOptions): Uint8Array[] {
  const packed = options.compress ? zstdCompressSync(frame, FASTEST_LEVEL) : frame;
  const payload = packed.length < frame.length ? packed : frame;
  const flags = (payload === frame ? 0 : COMPRESSED) | (options.checksum ? CHECKSUMMED : 0);
  const checksum = options.checksum ? crc32(payload) : 0;
  const header = Uint32Array.of(payload.length, flags, checksum, headerCheck(payload.length, flags, checksum));
  const pieces = [new Uint8Array(header.buffer), payload];
  const padding = aligned(payload.length) - payload.length;
  if (padding > 0) pieces.push(new Uint8Array(padding));
  return pieces;
}

/**
 * Reads envelopes to the end of the source. A stream cut between two envelopes is for the caller to notice.
 * `verify` is off only for bytes that never left memory.
 */
export function* openFrames(source: ByteSource, verify = true): Generator<Uint8Array, void, undefined> {
  for (let header = source(ENVELOPE_HEADER_BYTES); header.length > 0; header = source(ENVELOPE_HEADER_BYTES)) {
    if (header.length < ENVELOPE_HEADER_BYTES) throw new CorruptDataError("the data is truncated");
    const words = new DataView(header.buffer, header.byteOffset, ENVELOPE_HEADER_BYTES);
    const [length, flags, checksum, check] = [0, 4, 8, 12].map((offset) => words.getUint32(offset, true));
    if (check !== headerCheck(length, flags, checksum)) throw new CorruptDataError("a frame's header is damaged");
    const padded = source(aligned(length));
    if (padded.length < aligned(length)) throw new CorruptDataError("the data is truncated");
    const payload = padded.subarray(0, length);
    if (verify && flags & CHECKSUMMED && crc32(payload) !== checksum) {
      throw new CorruptDataError("a checksum does not match");
    }
    const frame = flags & COMPRESSED ? zstdDecompressSync(payload) : payload;
    yield frame.byteOffset % 8 === 0 ? frame : new Uint8Array(frame);
  }
}

export function bytesSource(bytes: Uint8Array): ByteSource {
  let position = 0;
  return (length) => {
    position += length;
    return bytes.subarray(position - length, position);
  };
}
