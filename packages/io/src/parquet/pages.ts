import { brotliDecompressSync, crc32, gunzipSync, zstdDecompressSync } from "node:zlib";
import { HEAP, type Memory } from "@hibana/records";
import { PermanentError } from "@hibana/task";
import type { CompressionCodec } from "hyparquet";
import { CompressionCodecs, Encodings } from "hyparquet/src/constants.js";
import { readDataPage } from "hyparquet/src/datapage.js";
// @ts-expect-error Only the whole package has types, and it takes 5 ms to load its other codecs.
import { decompressLz4, decompressLz4Raw } from "hyparquet-compressors/src/lz4.js";
import { decodeHybrid, unpackBits } from "./hybrid.ts";
import { Presence } from "./presence.ts";
import type { Leaf } from "./schema.ts";
import { unsnappy } from "./snappy.ts";
import { type ColumnMetaData, type PageHeader, readStruct, viewOf } from "./thrift.ts";

/** Values without their nulls, end to end. Where they differ in width, value `i` starts at `offsets[i]`. */
export interface Stored {
  readonly length: number;
  readonly bytes: Uint8Array;
  readonly view: DataView;
  readonly offsets: Int32Array | undefined;
}

export interface Page {
  /** How many levels it has, which is how many rows unless the leaf repeats. */
  readonly length: number;
  /** `undefined` if no value is missing, or if none repeats. */
  readonly definitions: Int32Array | undefined;
  readonly repetitions: Int32Array | undefined;
  /** In place of `definitions`, if only the leaf itself can be missing. */
  readonly presence: Presence | undefined;
  /** With `codes`, this is the chunk's dictionary. */
  readonly stored: Stored;
  /** One for each value, and a spare one, so that a loop may read it for the nulls at the end. */
  readonly codes: Int32Array | undefined;
}

function copy(input: Uint8Array, _: number, memory: Memory): Uint8Array {
  const output = memory.array(Uint8Array, input.length);
  output.set(input);
  return output;
}

const LARGE_PAGE_BYTES = 1 << 16;

function withZlib(run: (input: Uint8Array, options: object) => Uint8Array): typeof copy {
  return (input, size, memory) => {
    // With room for the whole page, the output is not made in pieces and then joined.
    const chunkSize = size + 64;
    const output = run(input, { chunkSize, maxOutputLength: size });
    const isPooled = output.buffer.byteLength > chunkSize;
    if (memory === HEAP || size < LARGE_PAGE_BYTES || isPooled) return output;
    // Left to the collector, such buffers would cost a full collection every few pages.
    const page = copy(output, size, memory);
    (output.buffer as ArrayBuffer).transfer(0);
    return page;
  };
}

/** None gives a view of its input, since a page is changed in place, and a dictionary outlives its chunk. */
const CODECS: Partial<Record<CompressionCodec, typeof copy>> = {
  UNCOMPRESSED: copy,
  SNAPPY: unsnappy,
  GZIP: withZlib(gunzipSync),
  ZSTD: withZlib(zstdDecompressSync),
  BROTLI: withZlib(brotliDecompressSync),
  LZ4: decompressLz4,
  LZ4_RAW: decompressLz4Raw,
};

function decompress(codec: CompressionCodec, input: Uint8Array, size: number, memory: Memory): Uint8Array {
  const run = CODECS[codec];
  if (!run) throw new PermanentError(`It is compressed with ${codec ?? "a codec"}, which Hibana does not read.`);
  // Writers spell nothing in several ways, of which decoders refuse some.
  if (size === 0) return new Uint8Array(0);
  const { buffer, byteOffset, length } = run(input, size, memory);
  if (length !== size) throw new Error(`a page has ${length} bytes, not ${size}`);
  return new Uint8Array(buffer, byteOffset, length);
}

export function storedOf(length: number, bytes: Uint8Array, offsets?: Int32Array): Stored {
  return { length, bytes, view: viewOf(bytes), offsets };
}

export function storedArrays(arrays: readonly Uint8Array[]): Stored {
  const offsets = new Int32Array(arrays.length + 1);
  for (let i = 0; i < arrays.length; i++) offsets[i + 1] = offsets[i] + arrays[i].length;
  const bytes = new Uint8Array(offsets[arrays.length]);
  for (let i = 0; i < arrays.length; i++) bytes.set(arrays[i], offsets[i]);
  return storedOf(arrays.length, bytes, offsets);
}

/** Closes up the lengths that stand between the values, in place. */
function plainArrays(bytes: Uint8Array, count: number, memory: Memory): Stored {
  const view = viewOf(bytes);
  const offsets = memory.array(Int32Array, count + 1);
  offsets[0] = 0;
  for (let i = 0, from = 0, to = 0; i < count; i++) {
    const length = view.getInt32(from, true);
    from += 4;
    if (length < 0 || from + length > bytes.length) throw new Error("a value runs past its page");
    if (length > 64 || from + length + 3 > bytes.length) bytes.copyWithin(to, from, from + length);
    else for (let k = 0; k < length; k += 4) view.setInt32(to + k, view.getInt32(from + k, true), true);
    from += length;
    to += length;
    offsets[i + 1] = to;
  }
  return storedOf(count, bytes, offsets);
}

function plain(bytes: Uint8Array, count: number, { physical, width }: Leaf["stored"], memory: Memory): Stored {
  const least = physical === "BOOLEAN" ? count / 8 : count * (physical === "BYTE_ARRAY" ? 4 : width);
  if (count < 0 || bytes.length < least) throw new Error("a page ends too soon");
  if (physical === "BYTE_ARRAY") return plainArrays(bytes, count, memory);
  if (physical !== "BOOLEAN") return storedOf(count, bytes);
  return storedOf(
    count,
    Uint8Array.from({ length: count }, (_, i) => (bytes[i >> 3] >> (i & 7)) & 1),
  );
}

/** The rarer encodings are the library's. */
function encoded(
  bytes: Uint8Array,
  num_values: number,
  encoding: unknown,
  { physical, width }: Leaf["stored"],
): Stored {
  const column = { type: physical, element: { type_length: width }, schemaPath: [] };
  const values = readDataPage(bytes, { num_values, encoding } as never, column as never).dataPage;
  if (Array.isArray(values)) return storedArrays(values);
  return storedOf(num_values, new Uint8Array(values.buffer, values.byteOffset, values.byteLength));
}

/** Booleans are read as codes of this dictionary. */
const FLAGS = storedOf(2, Uint8Array.of(0, 1));

function valuesOf(
  bytes: Uint8Array,
  count: number,
  encoding: string | undefined,
  layout: Leaf["stored"],
  dictionary: Stored,
  memory: Memory,
): [Stored, Int32Array?] {
  const isCoded = encoding?.endsWith("_DICTIONARY");
  if (!isCoded && layout.physical !== "BOOLEAN")
    return [encoding === "PLAIN" ? plain(bytes, count, layout, memory) : encoded(bytes, count, encoding, layout)];
  const codes = memory.array(Int32Array, count + 1);
  if (isCoded) decodeHybrid(bytes.subarray(1), bytes[0], dictionary.length - 1, codes, count);
  else if (encoding === "RLE") decodeHybrid(bytes.subarray(4), 1, 1, codes, count);
  else if (encoding === "PLAIN") unpackBits(bytes, codes, count);
  else throw new Error(`a page of booleans is encoded as ${encoding}`);
  return [isCoded ? dictionary : FLAGS, codes];
}

export function countPresent(definitions: Int32Array, highest: number): number {
  let missing = 0;
  for (let i = 0; i < definitions.length; i++) missing += (definitions[i] - highest) >>> 31;
  return definitions.length - missing;
}

/** A data page's sections, decompressed. */
function sectionsOf(
  header: PageHeader,
  body: Uint8Array,
  codec: CompressionCodec,
  { levels }: Leaf,
  memory: Memory,
): Uint8Array[] {
  const { field_2: size, field_5: first, field_8: second } = header;
  if (second) {
    const { field_5: definitionBytes, field_6: repetitionBytes, field_7: isCompressed = true } = second;
    const end = repetitionBytes + definitionBytes;
    const values = decompress(isCompressed ? codec : "UNCOMPRESSED", body.subarray(end), size - end, memory);
    return [body.subarray(0, repetitionBytes), body.subarray(repetitionBytes, end), values];
  }
  let rest = decompress(codec, body, size, memory);
  const cut = (highest: number, encoding = 0): Uint8Array => {
    if (highest === 0) return rest;
    if (Encodings[encoding] !== "RLE")
      throw new PermanentError("Its levels are BIT_PACKED, which Hibana does not read.");
    const section = rest.subarray(4, 4 + viewOf(rest).getUint32(0, true));
    rest = rest.subarray(4 + section.length);
    return section;
  };
  return [cut(levels.repetition, first?.field_4), cut(levels.definition, first?.field_3), rest];
}

/** Decodes a column chunk's data pages, each when it is asked for. */
export function* pagesOf(bytes: Uint8Array, chunk: ColumnMetaData, leaf: Leaf, memory: Memory): Generator<Page, void> {
  const reader = { view: viewOf(bytes), offset: 0 };
  const codec = CompressionCodecs[chunk.field_4];
  const { levels, stored } = leaf;
  let dictionary = storedOf(0, new Uint8Array(0), new Int32Array(1));
  for (let left = Number(chunk.field_5); left > 0; ) {
    const header = readStruct<PageHeader>(reader);
    const { field_2: size, field_3: packedSize, field_4: crc, field_5: first, field_8: second } = header;
    const body = bytes.subarray(reader.offset, reader.offset + packedSize);
    reader.offset += packedSize;
    if (body.length !== packedSize) throw new Error("a page runs past its column");
    if (crc !== undefined && (crc32(body) | 0) !== crc) throw new Error(`a page of "${leaf.name}" fails its checksum`);
    if (header.field_7) dictionary = plain(decompress(codec, body, size, HEAP), header.field_7.field_1, stored, HEAP);
    const length = (first ?? second)?.field_1;
    if (!length) continue;
    if (length < 0 || length > left) throw new Error("a page has more values than its column");
    left -= length;
    const [repetitionBytes, definitionBytes, values] = sectionsOf(header, body, codec, leaf, memory);
    const decodeLevels = (use: "definitions" | "repetitions", section: Uint8Array, highest: number) => {
      const out = highest > 0 ? memory.array(Int32Array, length) : undefined;
      const isAllHighest = out && decodeHybrid(section, 32 - Math.clz32(highest), highest, out, length);
      return isAllHighest && use === "definitions" ? undefined : out;
    };
    const repetitions = decodeLevels("repetitions", repetitionBytes, levels.repetition);
    const flags = leaf.isOptional && levels.definition === 1 ? new Presence(definitionBytes, length) : undefined;
    const depths = flags ? undefined : decodeLevels("definitions", definitionBytes, levels.definition);
    const count = flags?.count ?? (depths ? countPresent(depths, levels.definition) : length);
    const [definitions, presence] = count < length ? [depths, flags] : [];
    const encoding = count === 0 ? "PLAIN" : Encodings[first?.field_2 ?? second?.field_4 ?? 0];
    const [own, codes] = valuesOf(values, count, encoding, stored, dictionary, memory);
    yield { length, definitions, repetitions, presence, stored: own, codes };
  }
}
