import type { Waiting } from "@hibana/task";
import type { FoundFields } from "../format.ts";
import { taking } from "../read/bytes.ts";
import { contentChunks, contentEncoding } from "../read/content.ts";
import type { FileToRead } from "../read/split.ts";

const LOOK_BYTES = 64 * 1024;
/** A string, which the end of the look may cut short, and the colon that makes it a key. */
const STRING = /("(?:[^"\\]|\\.)*"?)(\s*:)?/g;

/** The keys at the start of a file, at any depth. */
export function* findKeys(source: FileToRead): Waiting<FoundFields> {
  const bytes = yield* taking(yield* contentChunks(source, 0, LOOK_BYTES + 1))(LOOK_BYTES + 1);
  const text = new TextDecoder(contentEncoding(source.options.encoding) as "utf-8").decode(bytes);
  const keys = new Set(text.matchAll(STRING).flatMap(([, key, colon]) => (colon ? [key] : [])));
  return { names: Array.from(keys, (key) => JSON.parse(key)), isComplete: bytes.length <= LOOK_BYTES };
}
