import { finished } from "node:stream/promises";
import { constants, createGzip, createZstdCompress } from "node:zlib";
import type { FileWriter } from "@hibana/core";
import type { Compression } from "../paths.ts";

const GZIP = { chunkSize: 64 * 1024 };
const ZSTD = { chunkSize: 64 * 1024, params: { [constants.ZSTD_c_checksumFlag]: 1 } };

/** Writes one gzip member or zstd frame. Each piece is compressed in the background while the next is being made. */
export function compressing(file: FileWriter, compression: Compression): FileWriter & { flush(): Promise<void> } {
  const stream = compression === "gzip" ? createGzip(GZIP) : createZstdCompress(ZSTD);
  const packed: Buffer[] = [];
  stream.on("data", (piece: Buffer) => packed.push(piece));
  const ended = finished(stream);
  ended.catch(() => {});
  let previous: Promise<unknown> | undefined;
  async function drain(): Promise<void> {
    for (const piece of packed.splice(0)) await file.write(piece);
  }
  return {
    async write(bytes) {
      await previous;
      previous = new Promise((resolve) => stream.write(bytes, resolve));
      await drain();
    },
    async flush() {
      const kind = compression === "gzip" ? constants.Z_SYNC_FLUSH : constants.ZSTD_e_flush;
      await new Promise<void>((resolve) => stream.flush(kind, resolve));
      await drain();
    },
    async close() {
      stream.end();
      await ended;
      await drain();
      await file.close();
    },
    abort() {
      stream.destroy();
      return file.abort();
    },
  };
}
