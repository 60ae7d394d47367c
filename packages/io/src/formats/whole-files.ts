import { pairs } from "@hibana/records";
import { PermanentError, type Waiting } from "@hibana/task";
import type { Format } from "../format.ts";
import { contentDecoder, invalidBytes } from "../read/content.ts";
import type { OpenSplit } from "../read/split.ts";

function* takeAll({ file, options: { limit }, open }: OpenSplit): Waiting<Buffer> {
  const take = yield* open(0);
  const bytes = file.size > limit.bytes ? undefined : yield* take(limit.bytes + 1);
  if (bytes && bytes.length <= limit.bytes) return bytes;
  throw new PermanentError(
    `${file.path} holds more than ${limit.bytes} bytes, too many for one record. Read it with textFile, or raise "${limit.setting}".`,
  );
}

export const wholeText: Format = {
  *read(split) {
    const { file, options } = split;
    const text = contentDecoder(options.encoding, true)(yield* takeAll(split));
    if (text === undefined) throw invalidBytes(file.path, options.encoding);
    yield pairs([file.path], [text]);
  },
  sharedOptions: ["encoding"],
  limit: "files.maxWholeFileSize",
};

export const binary: Format = {
  *read(split) {
    yield pairs([split.file.path], [new Uint8Array(yield* takeAll(split))]);
  },
  sharedOptions: [],
  limit: "files.maxWholeFileSize",
  ownsCompression: true,
};
