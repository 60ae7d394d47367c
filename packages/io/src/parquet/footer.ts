import { PermanentError, type Waiting } from "@hibana/task";
import { readVarInt } from "hyparquet/src/thrift.js";
import type { OpenFile } from "../read/bytes.ts";
import { messageOf } from "../settle.ts";
import { readRange } from "./ranges.ts";
import { type Field, rootOf } from "./schema.ts";
import { type FileMetaData, readStruct, type SchemaElement, textOf, viewOf } from "./thrift.ts";

const FOOTER_GUESS_BYTES = 32 * 1024;
/** A parsed footer takes about ten times its bytes. */
const KEPT_FOOTER_BYTES = 2 * 1024 * 1024;

/** Where in the stored file a Parquet file lies. */
export type Extent = readonly [start: number, end: number];

export interface Footer {
  readonly root: Field;
  readonly metadata: FileMetaData;
}

export class DamageError extends PermanentError {}

/** Runs code that decodes bytes already in memory. So it cannot fail for a reason that may pass. */
export function decoding<Value>({ file }: OpenFile, decode: () => Value): Value {
  try {
    return decode();
  } catch (cause) {
    if (cause instanceof PermanentError) throw new PermanentError(`${file.path}: ${cause.message}`);
    throw new DamageError(`${file.path} is truncated, damaged or not Parquet: ${messageOf(cause)}`, { cause });
  }
}

function* footerBytes(source: OpenFile, [start, end]: Extent): Waiting<Uint8Array> {
  const tail = yield* readRange(source, Math.max(start, end - FOOTER_GUESS_BYTES), end);
  const length = decoding(source, () => {
    const magic = textOf(tail.subarray(-4));
    if (magic === "PARE") throw new PermanentError("It is encrypted, and Hibana does not decrypt Parquet.");
    if (magic !== "PAR1" || tail.length < 12) throw new Error("it does not end in PAR1");
    const stated = viewOf(tail).getUint32(tail.length - 8, true) + 8;
    if (stated > end - start) throw new Error("its footer is longer than the file");
    return stated;
  });
  if (length <= tail.length) return tail.subarray(-length, -8);
  return Buffer.concat([yield* readRange(source, end - length, end - tail.length), tail]).subarray(0, -8);
}

/** Stands for a file's content, if its store tells one version from another. */
export function identityOf({ file }: OpenFile): string | undefined {
  return file.version ? `${file.size} ${file.version} ${file.path}` : undefined;
}

const footers = new Map<string, Footer>();
let keptBytes = 0;

/** Recent footers are kept, since each split of a file and each action needs the same one. */
export function* readFooter(source: OpenFile, within?: Extent): Waiting<Footer> {
  const key = within ? undefined : identityOf(source);
  const known = key && footers.get(key);
  if (known) return known;
  const bytes = new Uint8Array(yield* footerBytes(source, within ?? [0, source.file.size]));
  const footer = decoding(source, () => {
    const metadata = readStruct<FileMetaData>({ view: viewOf(bytes), offset: 0 });
    return { root: rootOf(metadata.field_2), metadata };
  });
  if (!key) return footer;
  keptBytes += bytes.length;
  if (keptBytes > KEPT_FOOTER_BYTES) {
    footers.clear();
    keptBytes = bytes.length;
  }
  footers.set(key, footer);
  return footer;
}

/** Parses only the list that follows the footer's version. The row groups after it may take megabytes. */
export function* readSchema(source: OpenFile): Waiting<Field> {
  const view = viewOf(yield* footerBytes(source, [0, source.file.size]));
  return decoding(source, () => {
    const reader = { view, offset: 1 };
    readVarInt(reader);
    const short = view.getUint8(reader.offset + 1) >> 4;
    reader.offset += 2;
    const elements: SchemaElement[] = [];
    for (let left = short === 15 ? readVarInt(reader) : short; left > 0; left--)
      elements.push(readStruct<SchemaElement>(reader));
    return rootOf(elements);
  });
}
