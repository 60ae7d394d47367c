import { Readable, type Transform } from "node:stream";
import { constants, createGunzip, createZstdDecompress } from "node:zlib";
import { PermanentError, wait } from "@hibana/task";
import type { Packing } from "../paths.ts";
import { complete, messageOf } from "../settle.ts";
import { type Chunks, type OpenFile, storedChunks, taking } from "./bytes.ts";

const STREAM_OPTIONS = { chunkSize: 128 * 1024 };
/** The largest window that `zstd --long` writes. Only as much of it is touched as the content fills. */
const ZSTD_OPTIONS = { ...STREAM_OPTIONS, params: { [constants.ZSTD_d_windowLogMax]: 31 } };
const ZSTD_MAGIC = 0xfd2fb528;
const SKIPPABLE_MAGIC = 0x184d2a5;
const RLE_BLOCK = 1;

type Damaged = (reason: string) => Error;
type Pieces = AsyncGenerator<Buffer, void, undefined>;

async function* inflate(input: Pieces, stream: Transform, damaged: Damaged): Pieces {
  let inputFailure: unknown;
  const source = Readable.from(input, { highWaterMark: 2 });
  source.on("error", (error) => {
    inputFailure = error;
    stream.destroy(error);
  });
  try {
    yield* source.pipe(stream);
  } catch (error) {
    throw inputFailure ?? damaged(messageOf(error));
  } finally {
    source.destroy();
  }
}

async function* piecesOf(chunks: Chunks): Pieces {
  for (let chunk = await complete(chunks()); chunk; chunk = await complete(chunks())) yield chunk;
}

async function* gunzip(source: OpenFile, chunks: Chunks, damaged: Damaged): Pieces {
  const stream = createGunzip(STREAM_OPTIONS);
  yield* inflate(piecesOf(chunks), stream, damaged);
  if (stream.bytesWritten >= source.file.size) return;
  // zlib stops quietly at a zero byte, so only padding may follow.
  for await (const rest of piecesOf(await complete(storedChunks(source, stream.bytesWritten, source.file.size)))) {
    if (rest.some((byte) => byte !== 0)) throw damaged("something other than gzip data follows a member");
  }
}

/** One frame's bytes, after its magic number. */
async function* zstdFrame(magic: Buffer, need: (length: number) => Promise<Buffer>): Pieces {
  const descriptor = await need(1);
  const [flags] = descriptor;
  const singleSegment = (flags >> 5) & 1;
  const headerBytes = 1 - singleSegment + [0, 1, 2, 4][flags & 3] + [singleSegment, 2, 4, 8][flags >> 6];
  yield Buffer.concat([magic, descriptor, await need(headerBytes)]);
  for (let last = false; !last; ) {
    const header = await need(3);
    const word = header.readUIntLE(0, 3);
    last = (word & 1) === 1;
    const content = await need(((word >> 1) & 3) === RLE_BLOCK ? 1 : word >> 3);
    yield Buffer.concat([header, content, await need(last && flags & 4 ? 4 : 0)]);
  }
}

/** Goes frame by frame, because runtimes differ in whether they notice a second frame, or a missing end. */
async function* unzstd(chunks: Chunks, damaged: Damaged): Pieces {
  const take = taking(chunks);
  const need = async (length: number): Promise<Buffer> => {
    const bytes = await complete(take(length));
    if (bytes.length < length) throw damaged("unexpected end of file");
    return bytes;
  };
  for (let magic = await complete(take(4)); magic.length > 0; magic = await complete(take(4))) {
    const number = magic.length === 4 ? magic.readUInt32LE() : 0;
    if (number >>> 4 === SKIPPABLE_MAGIC) await need((await need(4)).readUInt32LE());
    else if (number === ZSTD_MAGIC) yield* inflate(zstdFrame(magic, need), createZstdDecompress(ZSTD_OPTIONS), damaged);
    else throw damaged("a frame does not begin as zstd frames do");
  }
}

async function* bunzip2(chunks: Chunks, damaged: Damaged): Pieces {
  yield* (await import("./bzip2.ts")).bunzip2(chunks, damaged);
}

export function decompressed(source: OpenFile, chunks: Chunks, compression: Packing): Chunks {
  const damaged: Damaged = (reason) =>
    new PermanentError(`${source.file.path} is truncated, damaged or not ${compression}: ${reason}.`);
  const pieces =
    compression === "gzip"
      ? gunzip(source, chunks, damaged)
      : { zstd: unzstd, bzip2: bunzip2 }[compression](chunks, damaged);
  source.readers.add({ close: () => void pieces.return().catch(() => {}) });
  return function* () {
    return (yield* wait(pieces.next())).value ?? undefined;
  };
}
