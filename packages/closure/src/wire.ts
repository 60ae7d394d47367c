import { Buffer } from "node:buffer";
import { runtime } from "@hibana/runtime";

/**
 * A shipment has three streams: 32-bit words, strings and byte blobs. Strings go as JSON arrays, which native code
 * reads and writes quickly and which keep lone surrogates. The header is the version, the number of string chunks, the
 * number of sections, and each section's length.
 */
const VERSION = 1;
const CHUNK_CHARACTERS = 1 << 20;
const MAX_BLOCK_WORDS = 1 << 18;
/** A larger shipment reaches the threads of its process without being copied. */
const SHARED_BYTES = 16 << 20;

const double = new Float64Array(1);
const doubleWords = new Int32Array(double.buffer);

export function bytesOf(view: ArrayBufferView): Uint8Array {
  return new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
}

function utf8({ buffer, byteOffset, length }: Uint8Array): string {
  return Buffer.from(buffer, byteOffset, length).toString();
}

function totalLength(pieces: readonly Uint8Array[]): number {
  return pieces.reduce((sum, piece) => sum + piece.length, 0);
}

/** The larger the heap, the more garbage may pile up by itself, and each row of a table leaves some. */
function collectYoungGarbage(chunks: number): void {
  if (chunks % 8 === 0) runtime.manualCollector?.().edenGC();
}

export class Writer {
  private words = new Int32Array(64);
  private length = 0;
  private readonly fullWords: Uint8Array[] = [];
  private strings: string[] = [];
  private characters = 0;
  private readonly chunks: Uint8Array[] = [];
  private readonly blobs: Uint8Array[] = [];
  private readonly names = new Map<string, number>();

  word(value: number): void {
    if (this.length === this.words.length) {
      this.fullWords.push(bytesOf(this.words));
      this.words = new Int32Array(Math.min(this.length * 4, MAX_BLOCK_WORDS));
      this.length = 0;
    }
    this.words[this.length++] = value;
  }

  double(value: number): void {
    double[0] = value;
    this.word(doubleWords[0]);
    this.word(doubleWords[1]);
  }

  string(value: string): void {
    this.strings.push(value);
    this.characters += value.length + 1;
    if (this.characters > CHUNK_CHARACTERS) this.endChunk();
  }

  /** A string that is likely to recur, and is stored once. */
  name(value: string): void {
    const known = this.names.get(value);
    this.word(known ?? this.names.size);
    if (known !== undefined) return;
    this.names.set(value, this.names.size);
    this.string(value);
  }

  blob(bytes: Uint8Array): void {
    this.blobs.push(bytes);
  }

  finish(): Uint8Array {
    this.endChunk();
    const words = [...this.fullWords, bytesOf(this.words.subarray(0, this.length))];
    const others = [...this.chunks, ...this.blobs];
    const lengths = [totalLength(words), ...others.map((section) => section.length)];
    const header = Uint32Array.from([VERSION, this.chunks.length, lengths.length, ...lengths]);
    const pieces = [bytesOf(header), ...words, ...others];
    const length = totalLength(pieces);
    const bytes = new Uint8Array(length > SHARED_BYTES ? new SharedArrayBuffer(length) : new ArrayBuffer(length));
    let offset = 0;
    for (const piece of pieces) {
      bytes.set(piece, offset);
      offset += piece.length;
    }
    return bytes;
  }

  private endChunk(): void {
    this.chunks.push(Buffer.from(JSON.stringify(this.strings)));
    this.strings = [];
    this.characters = 0;
    collectYoungGarbage(this.chunks.length);
  }
}

export class Reader {
  private readonly words: Int32Array;
  private position = 0;
  private strings: string[] = [];
  private nextString = 0;
  private readonly sections: Uint8Array[] = [];
  private nextChunk = 1;
  private nextBlob: number;
  /** Reading a huge table leaves as much garbage again, which is collected a few times on the way. */
  private readonly chunksPerCollection: number;
  private readonly names: string[] = [];

  constructor(bytes: Uint8Array) {
    const header = new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
    const version = header.getUint32(0, true);
    if (version !== VERSION) throw new Error(`A shipment has format ${version}, but this Hibana reads ${VERSION}`);
    this.nextBlob = 1 + header.getUint32(4, true);
    this.chunksPerCollection = Math.max(32, this.nextBlob >> 2);
    const count = header.getUint32(8, true);
    let offset = 12 + 4 * count;
    for (let i = 0; i < count; i++) {
      const length = header.getUint32(12 + 4 * i, true);
      this.sections.push(bytes.subarray(offset, offset + length));
      offset += length;
    }
    if (offset !== bytes.length) throw new Error(`A shipment of ${offset} bytes arrived as ${bytes.length}`);
    const words = this.sections[0].byteOffset % 4 === 0 ? this.sections[0] : new Uint8Array(this.sections[0]);
    this.words = new Int32Array(words.buffer, words.byteOffset, words.length / 4);
  }

  word(): number {
    return this.words[this.position++];
  }

  double(): number {
    doubleWords[0] = this.word();
    doubleWords[1] = this.word();
    return double[0];
  }

  string(): string {
    if (this.nextString === this.strings.length) {
      this.strings = JSON.parse(utf8(this.sections[this.nextChunk++]));
      this.nextString = 0;
      if (this.nextChunk % this.chunksPerCollection === 0) runtime.manualCollector?.().fullGC();
      else collectYoungGarbage(this.nextChunk);
    }
    return this.strings[this.nextString++];
  }

  name(): string {
    const index = this.word();
    if (index === this.names.length) this.names.push(this.string());
    return this.names[index];
  }

  blob(): Uint8Array {
    return this.sections[this.nextBlob++];
  }
}

/** A value starts with a word whose low bits are one of these tags, and whose other bits are its payload. */
export const WireTag = {
  constant: 0,
  integer: 1,
  double: 2,
  string: 3,
  name: 4,
  bigint: 5,
  symbol: 6,
  blob: 7,
  /** The payload numbers an object that came earlier. */
  seen: 8,
  /** The payload is the kind. Its head and pins follow at once, and its contents after those of earlier objects. */
  object: 9,
  /** The same, but its contents follow at once. They hold no object. */
  leaf: 10,
} as const;
export const TAG_BITS = 4;
export const CONSTANTS: readonly unknown[] = [undefined, null, false, true];
export const PropertyFlag = { hidden: 1, accessor: 2 } as const;
