import { PermanentError, type Waiting, wait } from "@hibana/task";
import { type Compression, compressionOf, isAsciiCompatible } from "../paths.ts";
import { type Chunks, dropping, type OpenFile, storedChunks } from "./bytes.ts";
import type { OpenSplit } from "./split.ts";

/** Whether a file of text must be read from its start. */
export function isStream(path: string, encoding: string): boolean {
  return compressionOf(path) !== undefined || !isAsciiCompatible(encoding);
}

export function invalidBytes(place: string, encoding: string): PermanentError {
  return new PermanentError(
    `${place}: the bytes are not valid ${encoding}. Name the file's encoding in the "encoding" option, such as "windows-1252" or "utf-16le".`,
  );
}

/** Decodes whole characters of a file's content, dropping a BOM if they are its first. It gives `undefined` for invalid bytes. */
export function contentDecoder(encoding: string, areFirst = false): (bytes: Uint8Array) => string | undefined {
  const label = isAsciiCompatible(encoding) ? encoding : "utf-8";
  const decoder = new TextDecoder(label as "utf-8", { fatal: true, ignoreBOM: !areFirst });
  return (bytes) => {
    try {
      return decoder.decode(bytes);
    } catch {
      return undefined;
    }
  };
}

function transcoded({ file, options }: OpenSplit, chunks: Chunks): Chunks {
  const decoder = new TextDecoder(options.encoding as "utf-8", { fatal: true });
  return function* () {
    const chunk = yield* chunks();
    try {
      const text = decoder.decode(chunk, { stream: chunk !== undefined });
      return chunk && Buffer.from(text);
    } catch {
      throw invalidBytes(file.path, options.encoding);
    }
  };
}

export function* unpackedChunks(source: OpenFile, compression: Compression | undefined): Waiting<Chunks> {
  const chunks = yield* storedChunks(source, 0, source.file.size);
  if (!compression || source.file.size === 0) return chunks;
  return (yield* wait(import("./decompress.ts"))).decompressed(source, chunks, compression);
}

/** A file's text from `start` on, decompressed, as bytes in which a line break is always a line break. */
export function* contentChunks(split: OpenSplit, start: number, end: number): Waiting<Chunks> {
  const { file, options } = split;
  if (!isStream(file.path, options.encoding)) return yield* storedChunks(split, start, end);
  const chunks = yield* unpackedChunks(split, compressionOf(file.path));
  return dropping(start, isAsciiCompatible(options.encoding) ? chunks : transcoded(split, chunks));
}
