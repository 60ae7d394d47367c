import type { Waiting } from "@hibana/task";
import { settle } from "../settle.ts";
import type { OpenSplit } from "./split.ts";

/** Gives a stream's next bytes, or `undefined` at its end. */
export type Chunks = () => Waiting<Buffer | undefined>;

export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** The file's bytes as they are stored, from `start` on. */
export function* storedChunks(split: OpenSplit, start: number, end: number): Waiting<Chunks> {
  const reader = yield* settle(split.store.open(split.file, start, end));
  split.readers.add(reader);
  return function* () {
    const chunk = yield* settle(reader.read());
    split.task.metrics.inputBytes += chunk?.length ?? 0;
    return chunk && asBuffer(chunk);
  };
}
