import { randomBytes } from "node:crypto";
import { crc32 } from "node:zlib";
import { open, prototypeOf, type Shipment } from "@hibana/closure";
import {
  bytesSource,
  CorruptDataError,
  classRegistry,
  decodeBatch,
  encodeBatch,
  openFrames,
  sealFrame,
} from "@hibana/records";
import { type Cursor, FetchObject, objectKeys, PermanentError, type Task, type Waiting } from "@hibana/task";
import type { Encoder, Format, Part } from "../format.ts";
import { storedRange, type Take } from "../read/bytes.ts";
import type { OpenSplit } from "../read/split.ts";

// An object file is the magic text, a 16-bit version, and then sections. Each has a header and a checksummed envelope.
// The header is the file's random marker, by which a split finds its first section; a 16-bit kind; the section's own
// 48-bit position; the envelope's 32-bit length; and a checksum of all those. The last is `end`, so a cut anywhere shows.

const MAGIC = "HBNOBJ";
/** Version 2 added kinds of column, so every file of version 1 is also one of version 2. */
const VERSION = 2;
const HEAD_BYTES = MAGIC.length + 2;
const MARKER_BYTES = 8;
const Offset = { kind: 8, position: 10, length: 16, checksum: 20 } as const;
const HEADER_BYTES = 24;
const REST_OF_HEADER = new Uint8Array(HEADER_BYTES - MARKER_BYTES);
const SEARCH_BYTES = 512 * 1024;
const Section = { batch: 1, end: 2 } as const;

function* takeWhole(take: Take, length: number): Waiting<Buffer> {
  const bytes = yield* take(length);
  if (bytes.length < length) throw new CorruptDataError("the data is truncated");
  return bytes;
}

function checkHead(head: Buffer, path: string): void {
  if (!MAGIC.startsWith(head.toString("latin1", 0, MAGIC.length))) {
    throw new PermanentError(`${path} is not an object file. objectFile reads only what saveAsObjectFile wrote.`);
  }
  if (head.length < HEAD_BYTES) throw new CorruptDataError("the data is truncated");
  const version = head.readUInt16LE(MAGIC.length);
  if (version >= 1 && version <= VERSION) return;
  throw new PermanentError(`${path} has format version ${version}, but this Hibana reads up to version ${VERSION}.`);
}

function* readHeader(take: Take, position: number): Waiting<{ kind: number; length: number }> {
  const header = yield* takeWhole(take, HEADER_BYTES);
  if (header.readUInt32LE(Offset.checksum) !== crc32(header.subarray(0, Offset.checksum))) {
    throw new CorruptDataError("a section's header is damaged");
  }
  if (header.readUIntLE(Offset.position, 6) !== position) throw new CorruptDataError("a section is missing");
  return { kind: header.readUInt16LE(Offset.kind), length: header.readUInt32LE(Offset.length) };
}

/** Where the first section after the split's start begins, if that is within the split. */
function* firstSection(split: OpenSplit): Waiting<number | undefined> {
  const top = yield* storedRange(split, 0, HEAD_BYTES + MARKER_BYTES);
  checkHead(top.subarray(0, HEAD_BYTES), split.file.path);
  const marker = top.subarray(HEAD_BYTES);
  for (let from = Math.max(split.start, HEAD_BYTES) + 1; from <= split.end; from += SEARCH_BYTES) {
    const last = Math.min(from + SEARCH_BYTES - 1, split.end);
    const index = (yield* storedRange(split, from, last + MARKER_BYTES)).indexOf(marker);
    if (index >= 0) return from + index;
  }
  return undefined;
}

/** A file holds no code. It names each class, and the application that reads it supplies one of that name. */
function storedName(id: string, library: string): string {
  return JSON.stringify([id, library || prototypeOf(id).constructor.name]);
}

/** Kept for a task, since each look-up asks the driver and a task may read many files. */
const classIds = new WeakMap<Task, Map<string, string>>();

function findClass({ task, file }: OpenSplit, label: string, library: string): string {
  const [id, name] = JSON.parse(label) as [string, string];
  if (id.startsWith("{") && !library) return id;
  const shipment = task.host.call(FetchObject, { key: objectKeys.class(label), keepOnExecutor: false });
  const found = shipment && open(shipment as Shipment).value;
  if (found) return library ? (found as string) : classRegistry.nameOf(found);
  throw new PermanentError(
    `${file.path} holds instances of ${name}, but this application has no class of that name, or has several. Declare it, or load its file with import "./file.ts".`,
  );
}

function resolveClass(split: OpenSplit, label: string, library: string): string {
  const ids = classIds.get(split.task) ?? new Map<string, string>();
  if (!ids.has(label)) classIds.set(split.task, ids.set(label, findClass(split, label, library)));
  return ids.get(label) as string;
}

/** A split also checks the header that follows its last section, so that no damage falls between two splits. */
function* read(split: OpenSplit): Cursor {
  const { path } = split.file;
  const end = Math.max(split.end, HEAD_BYTES);
  try {
    let position = split.start === 0 ? HEAD_BYTES : yield* firstSection(split);
    if (position === undefined) return;
    const take = yield* split.open(split.start === 0 ? 0 : position);
    if (split.start === 0) checkHead(yield* take(HEAD_BYTES), path);
    for (;;) {
      const { kind, length } = yield* readHeader(take, position);
      if (position > end) return;
      const [frame] = openFrames(bytesSource(yield* takeWhole(take, length)));
      if (kind === Section.end) break;
      yield decodeBatch(frame, (label, library) => resolveClass(split, label, library));
      position += HEADER_BYTES + length;
    }
    if ((yield* take(1)).length > 0) throw new CorruptDataError("more data follows its end");
  } catch (error) {
    throw error instanceof CorruptDataError ? new PermanentError(`${path} is damaged: ${error.message}.`) : error;
  }
}

function write({ output }: Part): Encoder {
  const marker = randomBytes(MARKER_BYTES);
  let position = HEAD_BYTES;
  function* writeSection(kind: number, frame: Uint8Array): Waiting<void> {
    if (position === HEAD_BYTES) yield* output(Buffer.concat([Buffer.from(MAGIC), Uint8Array.of(VERSION, 0)]));
    const section = Buffer.concat([marker, REST_OF_HEADER, ...sealFrame(frame, { compress: false, checksum: true })]);
    section.writeUInt16LE(kind, Offset.kind);
    section.writeUIntLE(position, Offset.position, 6);
    section.writeUInt32LE(section.length - HEADER_BYTES, Offset.length);
    section.writeUInt32LE(crc32(section.subarray(0, Offset.checksum)), Offset.checksum);
    position += section.length;
    yield* output(section);
  }
  return {
    write: (batch) => writeSection(Section.batch, encodeBatch(batch, storedName)),
    end: () => writeSection(Section.end, new Uint8Array(0)),
  };
}

export const objects: Format = { read, sharedOptions: [], splittable: true, write };
