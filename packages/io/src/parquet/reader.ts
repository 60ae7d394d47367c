import { brotliDecompressSync, gunzipSync, zstdDecompressSync } from "node:zlib";
import type { ParquetOptions } from "@hibana/core";
import { batchRows } from "@hibana/records";
import { type Cursor, PermanentError, type Waiting, wait } from "@hibana/task";
import {
  type AsyncBuffer,
  type FileMetaData,
  parquetMetadataAsync,
  parquetRead,
  parquetSchema,
  type RowGroup,
  type SchemaTree,
} from "hyparquet";
import { compressors as portable } from "hyparquet-compressors";
import { type Fields, recordFromColumns } from "../fields.ts";
import { type OpenFile, storedRange } from "../read/bytes.ts";
import type { OpenSplit } from "../read/split.ts";
import { complete, messageOf } from "../settle.ts";
import { aliasNestedNames, apply, converterOf } from "./from-stored.ts";
import { isJulian } from "./julian.ts";
import { PLACEHOLDER } from "./types.ts";

const FOOTER_GUESS_BYTES = 64 * 1024;

/** hyparquet expects plain arrays that own their memory, which a pooled `Buffer` is not. */
function native(decompress: (input: Uint8Array) => Uint8Array): (input: Uint8Array) => Uint8Array {
  return (input) => new Uint8Array(decompress(input));
}

const compressors = {
  ...portable,
  GZIP: native(gunzipSync),
  ZSTD: native(zstdDecompressSync),
  BROTLI: native(brotliDecompressSync),
};
const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
const parsers = { stringFromBytes: (bytes: Uint8Array): string => bytes && utf8.decode(bytes) };

export interface Selection extends Pick<ParquetOptions, "columns" | "timestamps"> {
  /** Where in the stored file the Parquet file lies. */
  readonly within: readonly [start: number, end: number];
  /** Whether to read the row group whose middle is at this position. */
  owns(position: number): boolean;
}

function middleOf({ columns }: RowGroup): number {
  const chunks = columns.flatMap((column) => column.meta_data ?? []);
  const start = Number(chunks[0]?.dictionary_page_offset || chunks[0]?.data_page_offset || 0);
  return start + Math.floor(chunks.reduce((sum, chunk) => sum + Number(chunk.total_compressed_size), 0) / 2);
}

/** Runs library calls, and tells a failure to fetch, which may pass, from a damaged file, which will not. */
function libraryOn(
  source: OpenFile,
  [start, end]: Selection["within"],
): <Value>(call: (file: AsyncBuffer) => Promise<Value>) => Waiting<Value> {
  let fetchFailure: unknown;
  const file: AsyncBuffer = {
    byteLength: end - start,
    async slice(from, to = end - start) {
      try {
        return new Uint8Array(await complete(storedRange(source, start + from, start + to))).buffer;
      } catch (error) {
        fetchFailure = error;
        throw error;
      }
    },
  };
  return function* (call) {
    try {
      return yield* wait(call(file));
    } catch (cause) {
      throw (
        fetchFailure ??
        new PermanentError(`${source.file.path} is truncated, damaged or not Parquet: ${messageOf(cause)}`, { cause })
      );
    }
  };
}

function chooseColumns(path: string, metadata: FileMetaData, wanted: readonly string[] | undefined): readonly string[] {
  const names = parquetSchema(metadata).children.map(({ element }) => element.name);
  const missing = wanted?.find((name) => !names.includes(name));
  if (missing === undefined) return wanted ?? names.filter((name) => name !== PLACEHOLDER);
  throw new PermanentError(`${path} has no column "${missing}". Its columns are ${names.slice(0, 100).join(", ")}.`);
}

function readFooter(file: AsyncBuffer): Promise<FileMetaData> {
  return parquetMetadataAsync(file, { initialFetchSize: FOOTER_GUESS_BYTES, geoparquet: false });
}

export function* readSchema(source: OpenFile): Waiting<SchemaTree> {
  return parquetSchema(yield* libraryOn(source, [0, source.file.size])(readFooter));
}

/** Decodes one row group at a time, and makes its records a batch at a time. */
export function* readRows(source: OpenFile, selection: Selection, emit: OpenSplit["emit"]): Cursor {
  const library = libraryOn(source, selection.within);
  const metadata = yield* library(readFooter);
  const names = chooseColumns(source.file.path, metadata, selection.columns);
  const nodes = new Map(parquetSchema(metadata).children.map((node) => [node.element.name, node]));
  aliasNestedNames(metadata, [...nodes.values()]);
  const reading = { timestamps: selection.timestamps ?? "exact", isJulian: isJulian.bind(null, metadata) };
  const converters = names.map((name) => converterOf(nodes.get(name) as never, reading));
  const build = recordFromColumns(names);
  let rowEnd = 0;
  for (const group of metadata.row_groups) {
    const [rowStart, count] = [rowEnd, Number(group.num_rows)];
    rowEnd += count;
    if (count === 0 || !selection.owns(middleOf(group))) continue;
    const columns = names.map(() => new Array<unknown>(count));
    let filled = 0;
    const onChunk: Parameters<typeof parquetRead>[0]["onChunk"] = (chunk) => {
      const column = columns[names.indexOf(chunk.columnName)];
      const { columnData } = chunk;
      for (let row = 0, at = chunk.rowStart - rowStart; row < columnData.length; row++)
        column[at + row] = columnData[row];
      filled += columnData.length;
    };
    yield* library(async (file) => {
      const options = { file, metadata, rowStart, rowEnd, compressors, parsers, utf8: false, onChunk };
      if (names.length > 0) await parquetRead({ ...options, columns: [...names] });
      if (filled !== count * names.length) throw new Error("a column has the wrong number of rows");
    });
    const step = batchRows(Number(group.total_byte_size) / count);
    for (let first = 0; first < count; first += step) {
      const records = new Array<Fields>(Math.min(step, count - first));
      for (const [index, convert] of converters.entries()) {
        const column = columns[index];
        if (convert)
          for (let row = first; row < first + records.length; row++) column[row] = apply(convert, column[row]);
      }
      for (let row = 0; row < records.length; row++) records[row] = build(columns, first + row);
      yield* emit(records, rowStart + first);
    }
  }
}
