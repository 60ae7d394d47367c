import { batchRows } from "@hibana/records";
import { type Cursor, PermanentError } from "@hibana/task";
import type { Format } from "../format.ts";
import { type Document, DocumentCutter, isComment } from "../json/documents.ts";
import { findKeys } from "../json/keys.ts";
import { parseJson } from "../json/parse.ts";
import { contentChunks, streamDecoder } from "../read/content.ts";
import type { OpenSplit } from "../read/split.ts";
import { Refusal } from "../schema.ts";
import { messageOf, settle } from "../settle.ts";

function recordOf({ text }: Document): unknown {
  if (text === "") return new Refusal("a comma has no item before or after it");
  if (isComment(text)) return new Refusal("JSON has no comments");
  try {
    return parseJson(text);
  } catch (error) {
    return new Refusal(`it is not one JSON value (${messageOf(error)})`);
  }
}

function* read(split: OpenSplit): Cursor {
  const { file, options } = split;
  const { limit } = options;
  const lost = (line: number, problem: string): Error => new PermanentError(`${file.path}, line ${line}: ${problem}.`);
  const cutter = new DocumentCutter(lost);
  const chunks = yield* contentChunks(split, 0, file.size);
  const decode = streamDecoder(split);
  for (let isLast = false; !isLast; ) {
    const chunk = yield* chunks();
    isLast = chunk === undefined;
    const documents = [...cutter.cut(decode(chunk)), ...(isLast ? cutter.end() : [])];
    const long = [...documents, cutter.unfinished].find(({ text }) => text.length > limit.bytes);
    if (long) {
      const advice = `Check for a missing bracket, or raise "${limit.setting}"`;
      throw lost(long.line, `the record is longer than ${limit.bytes} characters. ${advice}`);
    }
    for (let start = 0; start < documents.length; start += batchRows(0)) {
      const batch = documents.slice(start, start + batchRows(0));
      yield* split.emit(batch.map(recordOf), (index) => settle(batch[index]));
    }
  }
}

export const json: Format = { read, findFields: findKeys, typesFolders: true };
