import type { FileEntry, FileStore } from "@hibana/core";
import { emptyMetrics, type TaskMetrics, type Waiting } from "@hibana/task";
import { settle } from "../settle.ts";

const REFILLED_BYTES = 256 * 1024;

/** Gives a stream's next bytes, or `undefined` at its end. */
export type Chunks = () => Waiting<Buffer | undefined>;

/** Gives exactly this many more bytes, or fewer at the end of the stream. */
export type Take = (length: number) => Waiting<Buffer>;

export interface OpenFile {
  readonly store: FileStore;
  readonly file: FileEntry;
  readonly metrics: TaskMetrics;
  /** Closed when the file has been read. */
  readonly readers: Set<{ close(): void }>;
}

export function onDriver(store: FileStore, file: FileEntry): OpenFile {
  return { store, file, metrics: emptyMetrics(), readers: new Set() };
}

export function closeAll(readers: OpenFile["readers"]): void {
  for (const reader of readers) reader.close();
  readers.clear();
}

/** Reads into one buffer again and again, since fresh memory costs more than filling it. */
function refilling(fill: (target: Uint8Array) => void, bytesLeft: number, lentBytes: number): () => Buffer | undefined {
  const buffer = Buffer.allocUnsafe(Math.max(0, Math.min(REFILLED_BYTES, bytesLeft)));
  let [left, filled, taken] = [bytesLeft, 0, 0];
  return () => {
    if (taken >= filled) {
      if (left <= 0) return undefined;
      [filled, taken] = [Math.min(buffer.length, left), 0];
      left -= filled;
      fill(buffer.subarray(0, filled));
    }
    taken += lentBytes;
    return buffer.subarray(taken - lentBytes, Math.min(taken, filled));
  };
}

/**
 * The file's bytes as they are stored, from `start` on. With `lentBytes`, pieces may be of that size, and valid only
 * until the next is taken.
 */
export function* storedChunks(source: OpenFile, start: number, end: number, lentBytes = 0): Waiting<Chunks> {
  const reader = yield* settle(source.store.open(source.file, start, end));
  source.readers.add(reader);
  const lent = lentBytes > 0 && reader.fill && refilling(reader.fill.bind(reader), source.file.size - start, lentBytes);
  return function* () {
    const chunk = lent ? lent() : yield* settle(reader.read());
    source.metrics.inputBytes += chunk?.length ?? 0;
    return chunk && Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length);
  };
}

export function taking(chunks: Chunks): Take {
  let unread: Buffer | undefined;
  return function* (length) {
    const pieces: Buffer[] = [];
    for (let missing = length; missing > 0; missing -= pieces[pieces.length - 1].length) {
      const chunk = unread?.length ? unread : yield* chunks();
      if (!chunk) break;
      pieces.push(chunk.subarray(0, missing));
      unread = chunk.subarray(missing);
    }
    return pieces.length === 1 ? pieces[0] : Buffer.concat(pieces);
  };
}

export function dropping(count: number, chunks: Chunks): Chunks {
  let remaining = count;
  return function* () {
    const chunk = yield* chunks();
    if (!chunk || remaining === 0) return chunk;
    const kept = chunk.subarray(remaining);
    remaining -= chunk.length - kept.length;
    return kept;
  };
}

/** Runs a side read, whose readers are closed as soon as it ends. */
export function* briefly<Source extends OpenFile, Result>(
  source: Source,
  read: (source: Source) => Waiting<Result>,
): Waiting<Result> {
  const readers: OpenFile["readers"] = new Set();
  const group = { close: (): void => closeAll(readers) };
  source.readers.add(group);
  const result = yield* read({ ...source, readers });
  group.close();
  source.readers.delete(group);
  return result;
}

export function storedRange(file: OpenFile, start: number, end: number): Waiting<Buffer> {
  return briefly(file, function* (source) {
    return yield* taking(yield* storedChunks(source, start, end))(end - start);
  });
}
