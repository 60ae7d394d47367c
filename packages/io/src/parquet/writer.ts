import { gzipSync, zstdCompressSync } from "node:zlib";
import { meanBytes, preview, recordsOf } from "@hibana/records";
import { PermanentError, type Waiting } from "@hibana/task";
import { ByteWriter, type ColumnSource, ParquetWriter } from "hyparquet-writer";
import { snappyCompressor } from "hysnappy";
import { type Fields, hasFields } from "../fields.ts";
import type { Compression } from "../paths.ts";
import type { Encoder, Output } from "../write/encoder.ts";
import { elementsOf, fieldChecker, storedFields, storer } from "./to-stored.ts";
import { type Columns, inferStruct, lanesOf, merge, type Struct, sameStorage, type Written } from "./types.ts";

const GROUP_ROWS = 100_000;
const GROUP_HEAP_BYTES = 16 * 1024 * 1024;
/** A short string may keep its whole input batch alive, so the number of batches held is bounded too. */
const GROUP_BATCHES = 1024;
const CODECS = { gzip: "GZIP", zstd: "ZSTD" } as const;
const compressors = {
  SNAPPY: snappyCompressor(),
  GZIP: (bytes: Uint8Array) => gzipSync(bytes),
  ZSTD: (bytes: Uint8Array) => zstdCompressSync(bytes),
};

function hasNegativeZero(values: ArrayLike<unknown>): boolean {
  for (let index = 0, { length } = values; index < length; index++) {
    const value = values[index];
    if (value === 0 && 1 / value < 0) return true;
    if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) continue;
    if (hasNegativeZero(Array.isArray(value) ? value : Object.values(value))) return true;
  }
  return false;
}

/** A batch by column. Records die young this way, and numbers leave the heap, which spares the collector. */
interface Held {
  readonly length: number;
  readonly lanes: ReadonlyMap<string, ArrayLike<unknown>>;
}

function packed(lane: readonly unknown[], length: number): ArrayLike<unknown> {
  for (let row = 0; row < length; row++) if (typeof lane[row] !== "number") return lane;
  return new Float64Array(lane as number[]);
}

function columnOf(
  held: readonly Held[],
  rows: number,
  [name, type]: Struct["fields"][number],
  isFixed: boolean,
): ColumnSource {
  const isDoubles =
    (type.kind === "double" || type.kind === "whole") &&
    held.every(({ lanes }) => lanes.get(name) instanceof Float64Array);
  const data = isDoubles ? new Float64Array(rows) : new Array<unknown>(rows);
  const store = storer(type, name, isFixed);
  let start = 0;
  for (const { length, lanes } of held) {
    const lane = lanes.get(name) ?? [];
    if (data instanceof Float64Array) data.set(lane as Float64Array, start);
    else for (let row = 0; row < length; row++) data[start + row] = store(lane[row]);
    start += length;
  }
  // A dictionary would take -0 for 0.
  return { name, data, encoding: hasNegativeZero(data) ? "PLAIN" : undefined };
}

export function parquetEncoder(output: Output, columns: Columns, compression: Compression | undefined): Encoder {
  let type = columns.type;
  let fileType = type;
  let file: { readonly bytes: ByteWriter; readonly writer: ParquetWriter } | undefined;
  let held: Held[] = [];
  let heldRows = 0;
  let heldBytes = 0;
  let position = 0;
  const ends: number[] = [];

  function* drain(bytes: ByteWriter): Waiting<void> {
    const piece = bytes.getBytes().slice();
    bytes.index = 0;
    position += piece.length;
    yield* output(piece);
  }

  function* finishFile(): Waiting<void> {
    if (!file) return;
    file.writer.finish();
    yield* drain(file.bytes);
    ends.push(position);
    file = undefined;
  }

  function* writeGroup(): Waiting<void> {
    if (!sameStorage(fileType, type)) yield* finishFile();
    fileType = type;
    if (!file) {
      const bytes = new ByteWriter();
      const schema = elementsOf("schema", type, "REQUIRED");
      const codec = compression ? CODECS[compression] : "SNAPPY";
      file = {
        bytes,
        writer: new ParquetWriter({ writer: bytes, schema: schema as never, codec, compressors, createdBy: "hibana" }),
      };
    }
    const columnData = storedFields(type as Struct).map((field) => columnOf(held, heldRows, field, columns.isFixed));
    file.writer.write({ columnData, rowGroupSize: heldRows });
    [held, heldRows, heldBytes] = [[], 0, 0];
    yield* drain(file.bytes);
  }

  return {
    *write(batch) {
      const records = recordsOf(batch) as readonly Fields[];
      const odd = records.findIndex((record) => !hasFields(record));
      if (odd >= 0) throw new PermanentError(`Parquet records must be objects, but one is ${preview(records[odd])}.`);
      const { length } = records;
      const lanes = lanesOf(records);
      if (columns.isFixed) records.forEach(fieldChecker(type as Struct, ""));
      else type = merge(type, inferStruct(lanes), "");
      held.push({ length, lanes: new Map(Array.from(lanes, ([name, lane]) => [name, packed(lane, length)])) });
      heldRows += length;
      heldBytes += length * meanBytes(records, 8);
      if (heldRows >= GROUP_ROWS || heldBytes >= GROUP_HEAP_BYTES || held.length >= GROUP_BATCHES) yield* writeGroup();
    },
    *end(): Waiting<Written> {
      if (held.length > 0 || !file) yield* writeGroup();
      yield* finishFile();
      return { type, ends };
    },
  };
}
