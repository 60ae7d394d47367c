import { crc32, gzipSync, zstdCompressSync } from "node:zlib";
import type { ColumnChunk, PageHeader, RowGroup, SchemaElement, SchemaTree } from "hyparquet";
import { getMaxDefinitionLevel, getMaxRepetitionLevel, getSchemaPath } from "hyparquet/src/schema.js";
import { ByteWriter } from "hyparquet-writer";
import { writePageHeader } from "hyparquet-writer/src/datapage.js";
import { encodeNestedValues } from "hyparquet-writer/src/dremel.js";
import { writeRleBitPackedHybrid } from "hyparquet-writer/src/encoding.js";
import { writeMetadata } from "hyparquet-writer/src/metadata.js";
import { snappyCompressor } from "hysnappy";
import type { Compression } from "../paths.ts";
import { plainOf, type Values } from "./plain.ts";

// hyparquet-writer supplies levels, headers and the footer. Its own column writer visits each value many times, and
// makes an array for each string, so values are encoded here, a column at a time. It has its own copy of
// hyparquet's types, hence the casts.

const MAGIC = Buffer.from("PAR1");
/** A column whose first values are nearly all distinct is not worth a dictionary. */
const DICTIONARY_TRIAL = 4096;
const CODECS = {
  snappy: { name: "SNAPPY", compress: snappyCompressor() },
  gzip: { name: "GZIP", compress: gzipSync },
  zstd: { name: "ZSTD", compress: zstdCompressSync },
} as const;

/** One leaf of a column. Without nulls or nesting it needs no levels. */
interface Leaf {
  readonly values: Values;
  readonly definitionLevels?: number[];
  readonly repetitionLevels?: number[];
}

function leafPaths(path: SchemaTree[]): SchemaTree[][] {
  const { children } = path[path.length - 1];
  return children.length === 0 ? [path] : children.flatMap((child) => leafPaths([...path, child]));
}

function leafOf(path: SchemaTree[], rows: Values): Leaf {
  if (rows instanceof Float64Array || (path.length === 2 && !rows.includes(null))) return { values: rows };
  const { values, definitionLevels, repetitionLevels } = encodeNestedValues(path as never, rows);
  const present = (values as unknown[]).filter((value) => value !== null && value !== undefined);
  return { values: present, definitionLevels, repetitionLevels };
}

function dictionaryOf(values: Values): { distinct: unknown[]; indexes: Int32Array } | undefined {
  if (typeof values[0] === "boolean" || typeof values[0] === "object" || values.length === 0) return undefined;
  const known = new Map<unknown, number>();
  const indexes = new Int32Array(values.length);
  for (let row = 0; row < values.length; row++) {
    const value = values[row];
    // A Map would take -0 for 0.
    if (Object.is(value, -0) || (row === DICTIONARY_TRIAL && known.size > row * 0.9)) return undefined;
    let index = known.get(value);
    if (index === undefined) {
      index = known.size;
      if (index * 2 >= values.length) return undefined;
      known.set(value, index);
    }
    indexes[row] = index;
  }
  return { distinct: [...known.keys()], indexes };
}

function bitsFor(largest: number): number {
  return 32 - Math.clz32(largest);
}

function writeLevels(page: ByteWriter, levels: number[] | undefined, highest: number, count: number): void {
  if (highest === 0) return;
  const start = page.index;
  page.appendUint32(0);
  if (levels) writeRleBitPackedHybrid(page, levels, bitsFor(highest));
  else {
    // One run.
    page.appendVarInt(count * 2);
    page.appendUint8(highest);
  }
  page.view.setUint32(start, page.index - start - 4, true);
}

/** Lays out one Parquet file, with one data page for each leaf of a row group. */
export class ParquetFile {
  readonly #out = new ByteWriter();
  readonly #page = new ByteWriter();
  readonly #groups: RowGroup[] = [];
  readonly #schema: SchemaElement[];
  readonly #codec: (typeof CODECS)[keyof typeof CODECS];

  constructor(schema: SchemaElement[], compression: Compression | undefined) {
    this.#schema = schema;
    this.#codec = CODECS[compression ?? "snappy"];
    this.#out.appendBytes(MAGIC);
  }

  /** Gives the file's next bytes. `columnAt` gives a top-level column's stored values, with `null` for missing ones. */
  rowGroup(rows: number, columnAt: (index: number) => Values): Uint8Array {
    const [root] = getSchemaPath(this.#schema, []);
    const columns = root.children.flatMap((node, index) => {
      const values = columnAt(index);
      return leafPaths([root, node]).map((path) => this.#writeChunk(path, leafOf(path, values)));
    });
    const total_byte_size = columns.reduce((sum, chunk) => sum + (chunk.meta_data?.total_uncompressed_size ?? 0n), 0n);
    this.#groups.push({ columns, total_byte_size, num_rows: BigInt(rows) });
    return this.#drain();
  }

  /** Gives the file's last bytes. */
  footer(): Uint8Array {
    const num_rows = this.#groups.reduce((sum, group) => sum + group.num_rows, 0n);
    const metadata = { version: 1, created_by: "hibana", schema: this.#schema, row_groups: this.#groups, num_rows };
    writeMetadata(this.#out, metadata as never);
    this.#out.appendBytes(MAGIC);
    return this.#drain();
  }

  #drain(): Uint8Array {
    const bytes = this.#out.getBytes().slice();
    this.#out.index = 0;
    return bytes;
  }

  /** Gives the bytes that compression saved. */
  #writePage(header: Omit<PageHeader, `${string}_page_size`>, bytes: Uint8Array): number {
    const packed = this.#codec.compress(bytes);
    const sizes = { uncompressed_page_size: bytes.length, compressed_page_size: packed.length };
    writePageHeader(this.#out, { ...header, ...sizes, crc: crc32(packed) | 0 } as never);
    this.#out.appendBytes(packed);
    return bytes.length - packed.length;
  }

  #writeChunk(path: SchemaTree[], { values, definitionLevels, repetitionLevels }: Leaf): ColumnChunk {
    const { element, path: path_in_schema } = path[path.length - 1];
    const num_values = definitionLevels?.length ?? values.length;
    const dictionary = dictionaryOf(values);
    const { bytes, min, max } = plainOf(element, dictionary?.distinct ?? values);
    const start = this.#out.offset;
    const page = this.#page;
    let saved = 0;
    page.index = 0;
    writeLevels(page, repetitionLevels, getMaxRepetitionLevel(path), num_values);
    writeLevels(page, definitionLevels, getMaxDefinitionLevel(path), num_values);
    if (dictionary) {
      const { distinct, indexes } = dictionary;
      const dictionary_page_header = { num_values: distinct.length, encoding: "PLAIN" } as const;
      saved += this.#writePage({ type: "DICTIONARY_PAGE", dictionary_page_header }, bytes);
      page.appendUint8(bitsFor(distinct.length - 1));
      writeRleBitPackedHybrid(page, indexes, bitsFor(distinct.length - 1));
    } else page.appendBytes(bytes);
    const dataStart = this.#out.offset;
    const encoding = dictionary ? "RLE_DICTIONARY" : "PLAIN";
    const levels = { definition_level_encoding: "RLE", repetition_level_encoding: "RLE" } as const;
    saved += this.#writePage(
      { type: "DATA_PAGE", data_page_header: { num_values, encoding, ...levels } },
      page.getBytes(),
    );
    return {
      file_offset: BigInt(start),
      meta_data: {
        type: element.type ?? "BYTE_ARRAY",
        encodings: dictionary ? ["RLE", "PLAIN", encoding] : ["RLE", encoding],
        path_in_schema,
        codec: this.#codec.name,
        num_values: BigInt(num_values),
        total_compressed_size: BigInt(this.#out.offset - start),
        total_uncompressed_size: BigInt(this.#out.offset - start + saved),
        data_page_offset: BigInt(dataStart),
        dictionary_page_offset: dictionary && BigInt(start),
        statistics: { min_value: min, max_value: max, null_count: BigInt(num_values - values.length) },
      },
    };
  }
}
