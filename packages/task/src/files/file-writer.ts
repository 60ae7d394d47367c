import { closeSync, constants, mkdirSync, openSync, writevSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { errorCode, explainWriteError } from "./disk-errors.ts";

const PRIVATE_FOLDER = { recursive: true, mode: 0o700 };
const PIECES_PER_CALL = 1024;
const BUFFER_BYTES = 256 * 1024;

function openForWriting(path: string): number {
  const flags = constants.O_WRONLY | constants.O_CREAT;
  try {
    return openSync(path, flags);
  } catch (error) {
    if (errorCode(error) !== "ENOENT") throw error;
    mkdirSync(dirname(path), PRIVATE_FOLDER);
    return openSync(path, flags);
  }
}

/**
 * Writes into a scratch file, creating it and its folder if need be, and returns the position after the last byte.
 * The file is open only during the call, because a thread that is terminated never closes its descriptors.
 */
export function writeAt(path: string, position: number, pieces: readonly Uint8Array[]): number {
  let file: number | undefined;
  try {
    file = openForWriting(path);
    const rest = pieces.filter((piece) => piece.length > 0);
    let end = position;
    for (let next = 0; next < rest.length; ) {
      let written = writevSync(file, rest.slice(next, next + PIECES_PER_CALL), end);
      end += written;
      while (next < rest.length && written >= rest[next].length) written -= rest[next++].length;
      if (written > 0) rest[next] = rest[next].subarray(written);
    }
    return end;
  } catch (error) {
    throw explainWriteError(error, path);
  } finally {
    if (file !== undefined) closeSync(file);
  }
}

/** Writes a whole scratch file without blocking, for an executor's main thread. */
export async function writeScratchFile(
  path: string,
  pieces: Iterable<Uint8Array> | AsyncIterable<Uint8Array>,
): Promise<void> {
  try {
    await mkdir(dirname(path), PRIVATE_FOLDER);
    await writeFile(path, pieces);
  } catch (error) {
    throw explainWriteError(error, path);
  }
}

/** Fills a new scratch file through a buffer. It holds no descriptor, so there is nothing to close. */
export class FileWriter {
  readonly path: string;
  private readonly buffer = new Uint8Array(BUFFER_BYTES);
  private buffered = 0;
  private flushed = 0;

  constructor(path: string) {
    this.path = path;
  }

  get length(): number {
    return this.flushed + this.buffered;
  }

  /** The pieces need to stay valid only during the call. */
  write(pieces: Iterable<Uint8Array>): void {
    for (const piece of pieces) {
      if (this.buffered + piece.length > this.buffer.length) {
        this.flush(piece);
      } else {
        this.buffer.set(piece, this.buffered);
        this.buffered += piece.length;
      }
    }
  }

  /** Call it after the last write. The file then exists, even if it is empty. */
  flush(...extra: Uint8Array[]): void {
    this.flushed = writeAt(this.path, this.flushed, [this.buffer.subarray(0, this.buffered), ...extra]);
    this.buffered = 0;
  }
}
