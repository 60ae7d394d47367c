import { orElse } from "@hibana/runtime";
import { type Cursor, PermanentError, toJson, type Waiting } from "@hibana/task";
import type { Format } from "../format.ts";
import { hasLongInteger, parseJson } from "../json/parse.ts";
import { lineBreaks, linesOf } from "../read/blocks.ts";
import { briefly } from "../read/bytes.ts";
import { emitLines } from "../read/lines.ts";
import type { OpenSplit } from "../read/split.ts";
import { TextBlocks } from "../read/text-blocks.ts";
import { messageOf } from "../settle.ts";

const reasonOf = (error: unknown): string =>
  `each line must hold one whole JSON value (${messageOf(error)}). For JSON that spans lines, use sc.json`;

/** A `.json` file that is one array, or one document over many lines, would be miscounted or skipped in part. */
function* refuseWholeDocument(split: OpenSplit): Waiting<void> {
  const blocks = yield* TextBlocks.open(
    { ...split, end: Infinity },
    { start: 0, midRecord: false, breaks: lineBreaks },
  );
  let lines: string[] = [];
  while (lines.length < 2) {
    const block = yield* blocks.next();
    if (!block) break;
    lines = lines.concat(linesOf(block.text).filter((line) => line.trim() !== ""));
  }
  const first = lines[0]?.trim() ?? "";
  const isArray = first[0] === "[" && (lines.length === 1 || orElse(() => !parseJson(first), true));
  if (!isArray && first !== "{") return;
  const content = isArray ? "a JSON array" : "JSON that spans lines";
  throw new PermanentError(`${split.file.path} holds ${content}, not one value on each line. Read it with sc.json.`);
}

function* read(split: OpenSplit): Cursor {
  const blocks = yield* TextBlocks.open(split, { start: split.start, midRecord: split.start > 0, breaks: lineBreaks });
  let isSuspect = split.start === 0 && /\.json(\.\w+)?$/i.test(split.file.path);
  for (let block = yield* blocks.next(); block; block = yield* blocks.next()) {
    if (isSuspect && !block.text.startsWith('{"')) yield* briefly(split, refuseWholeDocument);
    isSuspect = false;
    const mayBeLong = hasLongInteger(block.text);
    const lines = linesOf(block.text);
    yield* emitLines(split, blocks, lines, (line) => parseJson(line, mayBeLong), reasonOf);
    blocks.pass(lines.length);
  }
}

export const jsonLines: Format = {
  read,
  splittable: true,
  typesFolders: true,
  write: (part) => part.lines(toJson),
  extension: ".jsonl",
};
