import { PermanentError, type Waiting, wait } from "@hibana/task";
import { compressionOf, isAsciiCompatible, type Packing } from "../paths.ts";
import { type Chunks, dropping, type OpenFile, storedChunks } from "./bytes.ts";
import type { FileToRead, SourceOptions } from "./split.ts";

/** Whether a file of text must be read from its start. */
export function isStream(path: string, options: Pick<SourceOptions, "encoding" | "compression">): boolean {
  return compressionOf(path, options.compression) !== undefined || !isAsciiCompatible(options.encoding);
}

/** The encoding of what `contentChunks` gives. */
export function contentEncoding(encoding: string): string {
  return isAsciiCompatible(encoding) ? encoding : "utf-8";
}

export function invalidBytes(place: string, encoding: string): PermanentError {
  return new PermanentError(
    `${place}: the bytes are not valid ${encoding}. Name the file's encoding in the "encoding" option, such as "windows-1252" or "utf-16le". If the file is compressed, say how in "compression".`,
  );
}

/** Decodes whole characters of a file's content, dropping a BOM if they are its first. It gives `undefined` for invalid bytes. */
export function contentDecoder(encoding: string, areFirst = false): (bytes: Uint8Array) => string | undefined {
  const decoder = new TextDecoder(contentEncoding(encoding) as "utf-8", { fatal: true, ignoreBOM: !areFirst });
  return (bytes) => {
    try {
      return decoder.decode(bytes);
    } catch {
      return undefined;
    }
  };
}

/** Decodes a stream that is cut anywhere. `undefined` ends it. */
function decoding(path: string, label: string, encoding: string): (chunk: Buffer | undefined) => string {
  const decoder = new TextDecoder(label as "utf-8", { fatal: true });
  return (chunk) => {
    try {
      return decoder.decode(chunk, { stream: chunk !== undefined });
    } catch {
      throw invalidBytes(path, encoding);
    }
  };
}

/** Decodes what `contentChunks` gives from a file's start. */
export function streamDecoder({ file, options: { encoding } }: FileToRead): (chunk: Buffer | undefined) => string {
  return decoding(file.path, contentEncoding(encoding), encoding);
}

function transcoded({ file, options: { encoding } }: FileToRead, chunks: Chunks): Chunks {
  const decode = decoding(file.path, encoding, encoding);
  return function* () {
    const chunk = yield* chunks();
    const text = decode(chunk);
    return chunk && Buffer.from(text);
  };
}

export function* unpackedChunks(source: OpenFile, compression: Packing | undefined): Waiting<Chunks> {
  const chunks = yield* storedChunks(source, 0, source.file.size);
  if (!compression || source.file.size === 0) return chunks;
  return (yield* wait(import("./decompress.ts"))).decompressed(source, chunks, compression);
}

/** A file's text from `start` on, decompressed, as bytes in which a line break is always a line break. */
export function* contentChunks(split: FileToRead, start: number, end: number, lentBytes = 0): Waiting<Chunks> {
  const { file, options } = split;
  if (!isStream(file.path, options)) return yield* storedChunks(split, start, end, lentBytes);
  const chunks = yield* unpackedChunks(split, compressionOf(file.path, options.compression));
  return dropping(start, isAsciiCompatible(options.encoding) ? chunks : transcoded(split, chunks));
}
