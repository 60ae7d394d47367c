import { rows } from "@hibana/records";
import type { Operator, Sink } from "@hibana/task";
import { BlockReader, lineBreaks, linesOf } from "../read/blocks.ts";
import { storedChunks } from "../read/bytes.ts";
import { readSplits, type SourceOptions } from "../read/split.ts";
import { type SinkOptions, textEncoder, writeParts } from "../write/parts.ts";

export const read: Operator<SourceOptions> = (operation) =>
  readSplits(operation, function* (split) {
    const { encoding, maxRecordSize } = operation.options;
    const decoder = new TextDecoder(encoding as "utf-8", { fatal: true, ignoreBOM: true });
    const tooLong = (position: number): string => `${split.file.path}: the line at byte ${position} is too long.`;
    const chunks = yield* storedChunks(split, split.start, split.end);
    const blocks = new BlockReader(chunks, { ...split, breaks: lineBreaks, maxRecordSize, tooLong });
    for (let block = yield* blocks.next(); block; block = yield* blocks.next()) {
      const text = decoder.decode(block);
      yield rows(linesOf(blocks.blockStart === 0 ? text.replace(/^\uFEFF/, "") : text));
    }
  });

export const write: Sink<SinkOptions> = (operation) =>
  writeParts(operation, (output) => textEncoder(output, (records) => `${records.map(String).join("\n")}\n`));
