import { gzipSync, zstdCompressSync } from "node:zlib";
import { meanBytes, preview, recordsOf } from "@hibana/records";
import { PermanentError, type Waiting } from "@hibana/task";
import { ByteWriter, ParquetWriter } from "hyparquet-writer";
import { snappyCompressor } from "hysnappy";
import { type Fields, fieldOf, hasFields } from "../fields.ts";
import type { Compression } from "../paths.ts";
import type { Encoder, Output } from "../write/encoder.ts";
import { elementsOf, fieldChecker, storedFields, storer } from "./to-stored.ts";
import { type Columns, infer, merge, type Struct, sameStorage, type Written } from "./types.ts";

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

function hasNegativeZero(value: unknown): boolean {
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) return Object.is(value, -0);
  return (Array.isArray(value) ? value : Object.values(value)).some(hasNegativeZero);
}

export function parquetEncoder(output: Output, columns: Columns, compression: Compression | undefined): Encoder {
  let type = columns.type;
  let file: { readonly bytes: ByteWriter; readonly writer: ParquetWriter } | undefined;
  let held: Fields[] = [];
  let heldBytes = 0;
  let heldBatches = 0;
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
    const records = held;
    [held, heldBytes, heldBatches] = [[], 0, 0];
    const wider = (columns.isFixed ? type : merge(type, infer(records), "")) as Struct;
    if (!sameStorage(type, wider)) yield* finishFile();
    type = wider;
    if (!file) {
      const bytes = new ByteWriter();
      const schema = elementsOf("schema", type, "REQUIRED");
      const codec = compression ? CODECS[compression] : "SNAPPY";
      file = {
        bytes,
        writer: new ParquetWriter({ writer: bytes, schema: schema as never, codec, compressors, createdBy: "hibana" }),
      };
    }
    if (columns.isFixed) records.forEach(fieldChecker(wider, ""));
    const columnData = storedFields(wider).map(([name, column]) => {
      const store = storer(column, name, columns.isFixed);
      const data = records.map((record) => store(fieldOf(record, name)));
      // A dictionary would take -0 for 0.
      return { name, data, encoding: hasNegativeZero(data) ? ("PLAIN" as const) : undefined };
    });
    file.writer.write({ columnData, rowGroupSize: records.length });
    yield* drain(file.bytes);
  }

  return {
    *write(batch) {
      const records = recordsOf(batch);
      for (const record of records) {
        if (!hasFields(record))
          throw new PermanentError(`Parquet records must be objects, but one is ${preview(record)}.`);
        held.push(record);
      }
      heldBytes += records.length * meanBytes(records, 8);
      if (held.length >= GROUP_ROWS || heldBytes >= GROUP_HEAP_BYTES || ++heldBatches >= GROUP_BATCHES)
        yield* writeGroup();
    },
    *end(): Waiting<Written> {
      if (held.length > 0 || !file) yield* writeGroup();
      yield* finishFile();
      return { type, ends };
    },
  };
}
