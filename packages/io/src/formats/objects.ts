import { crc32 } from "node:zlib";
import { classIdOf, open, prototypeOf, type Shipment } from "@hibana/closure";
import { bytesSource, CorruptDataError, decodeBatch, encodeBatch, openFrames, sealFrame } from "@hibana/records";
import {
  type Cursor,
  FetchObject,
  type Operator,
  objectKeys,
  PermanentError,
  type Sink,
  type Task,
  type Waiting,
} from "@hibana/task";
import { type Take, taking } from "../read/bytes.ts";
import { contentChunks } from "../read/content.ts";
import { type OpenSplit, readSplits, type SourceOptions } from "../read/split.ts";
import type { Encoder, Output } from "../write/encoder.ts";
import { type SinkArgs, type SinkOptions, writeParts } from "../write/parts.ts";

// An object file is the magic text, a 16-bit version, and then sections. Each has four 32-bit words (kind, length, its
// own number, and a checksum of those three) and a checksummed envelope. The last is `end`, so a cut anywhere shows.

const MAGIC = "HBNOBJ";
const VERSION = 1;
const SECTION_HEADER_BYTES = 16;
const Section = { batch: 1, end: 2 } as const;

function* readSection(take: Take, number: number): Waiting<{ kind: number; frame: Uint8Array }> {
  const header = yield* take(SECTION_HEADER_BYTES);
  if (header.length < SECTION_HEADER_BYTES) throw new CorruptDataError("the data is truncated");
  const [kind, length, stored, check] = [0, 4, 8, 12].map((offset) => header.readUInt32LE(offset));
  if (check !== crc32(header.subarray(0, 12))) throw new CorruptDataError("a section's header is damaged");
  if (stored !== number) throw new CorruptDataError("a section is missing");
  const envelope = yield* take(length);
  if (envelope.length < length) throw new CorruptDataError("the data is truncated");
  const [frame] = openFrames(bytesSource(envelope));
  return { kind, frame };
}

/** A file holds no code. It names each class, and the application that reads it supplies one of that name. */
function storedName(id: string): string {
  return JSON.stringify([id, prototypeOf(id).constructor.name]);
}

function classResolver(task: Task): (label: string, path: string) => string {
  const ids = new Map<string, string>();
  function resolve(label: string, path: string): string {
    const [id, name] = JSON.parse(label) as [string, string];
    if (id.startsWith("{")) return id;
    const shipment = task.host.call(FetchObject, { key: objectKeys.class(label), keepOnExecutor: false });
    if (shipment) return classIdOf(open(shipment as Shipment).value as object);
    throw new PermanentError(
      `${path} holds instances of ${name}, but this application has no class of that name, or has several. Declare it, or load its file with import "./file.ts".`,
    );
  }
  return (label, path) => {
    if (!ids.has(label)) ids.set(label, resolve(label, path));
    return ids.get(label) as string;
  };
}

function* readFile(split: OpenSplit, resolveClass: (label: string, path: string) => string): Cursor {
  const { path, size } = split.file;
  const take = taking(yield* contentChunks(split, 0, size));
  const head = yield* take(MAGIC.length + 2);
  if (!MAGIC.startsWith(head.toString("latin1", 0, MAGIC.length))) {
    throw new PermanentError(`${path} is not an object file. objectFile reads only what saveAsObjectFile wrote.`);
  }
  try {
    if (head.length < MAGIC.length + 2) throw new CorruptDataError("the data is truncated");
    const version = head.readUInt16LE(MAGIC.length);
    if (version !== VERSION) {
      throw new PermanentError(`${path} has format version ${version}, but this Hibana reads version ${VERSION}.`);
    }
    for (let number = 0; ; number++) {
      const { kind, frame } = yield* readSection(take, number);
      if (kind === Section.end) break;
      yield decodeBatch(frame, (label) => resolveClass(label, path));
    }
    if ((yield* take(1)).length > 0) throw new CorruptDataError("more data follows its end");
  } catch (error) {
    throw error instanceof CorruptDataError ? new PermanentError(`${path} is damaged: ${error.message}.`) : error;
  }
}

export const read: Operator<SourceOptions> = (operation) => {
  const resolveClass = classResolver(operation.task);
  return readSplits(operation, (split) => readFile(split, resolveClass));
};

function objectEncoder(output: Output): Encoder {
  let count = 0;
  function* writeSection(kind: number, frame: Uint8Array): Waiting<void> {
    if (count === 0) yield* output(Buffer.concat([Buffer.from(MAGIC), Uint8Array.of(VERSION, 0)]));
    const pieces = sealFrame(frame, { compress: false, checksum: true });
    const header = Buffer.alloc(SECTION_HEADER_BYTES);
    const length = pieces.reduce((sum, piece) => sum + piece.length, 0);
    for (const [index, word] of [kind, length, count++].entries()) header.writeUInt32LE(word, index * 4);
    header.writeUInt32LE(crc32(header.subarray(0, 12)), 12);
    yield* output(Buffer.concat([header, ...pieces]));
  }
  return {
    write: (batch) => writeSection(Section.batch, encodeBatch(batch, storedName)),
    end: () => writeSection(Section.end, new Uint8Array(0)),
  };
}

export const write: Sink<SinkOptions, SinkArgs> = (operation) => writeParts(operation, objectEncoder);
