import { pairs } from "@hibana/records";
import { type Operator, PermanentError, type Waiting } from "@hibana/task";
import { type Chunks, storedChunks, taking } from "../read/bytes.ts";
import { contentChunks, contentDecoder, invalidBytes } from "../read/content.ts";
import { type OpenSplit, readSplits, type SourceOptions } from "../read/split.ts";

function* takeAll({ file, options: { limit } }: OpenSplit, chunks: Chunks): Waiting<Buffer> {
  const bytes = file.size > limit.bytes ? undefined : yield* taking(chunks)(limit.bytes + 1);
  if (bytes && bytes.length <= limit.bytes) return bytes;
  throw new PermanentError(
    `${file.path} holds more than ${limit.bytes} bytes, too many for one record. Read it with textFile, or raise "${limit.setting}".`,
  );
}

export const readText: Operator<SourceOptions> = (operation) =>
  readSplits(operation, function* (split) {
    const { file, options } = split;
    const text = contentDecoder(
      options.encoding,
      true,
    )(yield* takeAll(split, yield* contentChunks(split, 0, file.size)));
    if (text === undefined) throw invalidBytes(file.path, options.encoding);
    yield pairs([file.path], [text]);
  });

export const readBinary: Operator<SourceOptions> = (operation) =>
  readSplits(operation, function* (split) {
    const bytes = yield* takeAll(split, yield* storedChunks(split, 0, split.file.size));
    yield pairs([split.file.path], [new Uint8Array(bytes)]);
  });
