import { open } from "node:fs/promises";
import { type BlockData, type Resident, StorageError, tryStorage } from "@hibana/core";
import { joinPieces } from "@hibana/task";
import * as Effect from "effect/Effect";

/** The most of a block that one message carries. */
export const CHUNK_BYTES = 2 * 1024 * 1024;

export function bytesData(bytes: Uint8Array): BlockData {
  return { length: bytes.length, read: (offset, length) => Effect.sync(() => bytes.slice(offset, offset + length)) };
}

export function residentData(resident: Resident): BlockData {
  const read = (offset: number, length: number): Effect.Effect<Uint8Array> =>
    Effect.sync(() => joinPieces(resident.views(offset, length)));
  return { length: resident.length, read, resident };
}

export function fileData(path: string, total: number): BlockData {
  const read = async (offset: number, length: number): Promise<Uint8Array> => {
    const file = await open(path);
    try {
      const bytes = new Uint8Array(length);
      for (let done = 0; done < length; ) {
        const { bytesRead } = await file.read(bytes, done, length - done, offset + done);
        if (bytesRead === 0) throw new StorageError({ message: "the file is truncated" });
        done += bytesRead;
      }
      return bytes;
    } finally {
      await file.close();
    }
  };
  return { length: total, path, read: (offset, length) => tryStorage(() => read(offset, length)) };
}

/** The chunk that starts at `offset`. */
export function chunkOf(data: BlockData, offset: number): Effect.Effect<Uint8Array, Error> {
  return data.read(offset, Math.min(CHUNK_BYTES, data.length - offset));
}
