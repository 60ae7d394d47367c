import { orElse } from "@hibana/runtime";
import { type Cursor, PermanentError, toJson, type Waiting } from "@hibana/task";
import type { Format } from "../format.ts";
import { findKeys } from "../json/keys.ts";
import { hasLongInteger, parseJson } from "../json/parse.ts";
import { JSON_SPELLING, jsonLearner, lineEnd } from "../json/scanner.ts";
import { LF, lineBreaks, linesOf } from "../read/blocks.ts";
import { briefly } from "../read/bytes.ts";
import { locateLines, recordOfLine } from "../read/lines.ts";
import type { OpenSplit } from "../read/split.ts";
import { TextBlocks } from "../read/text-blocks.ts";
import { readDemanded } from "../scan/read.ts";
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
    if (lines.length === 0 && block.text.startsWith('{"')) return;
    lines = lines.concat(linesOf(block.text).filter((line) => line.trim() !== ""));
  }
  const first = lines[0]?.trim() ?? "";
  const isArray = first[0] === "[" && (lines.length === 1 || orElse(() => !parseJson(first), true));
  if (!isArray && first !== "{") return;
  const content = isArray ? "a JSON array" : "JSON that spans lines";
  throw new PermanentError(`${split.file.path} holds ${content}, not one value on each line. Read it with sc.json.`);
}

function* read(split: OpenSplit): Cursor {
  if (split.start === 0 && /\.json(\.\w+)?$/i.test(split.file.path)) yield* briefly(split, refuseWholeDocument);
  const blocks = yield* TextBlocks.open(split, { start: split.start, midRecord: split.start > 0, breaks: lineBreaks });
  yield* readDemanded(split, blocks, {
    key: "json",
    spelling: JSON_SPELLING,
    padding: LF,
    learner: jsonLearner.bind(null, split.needs.fields, false),
    recordEnd: lineEnd,
    parseRecord: (line) => recordOfLine(line, parseJson, reasonOf),
    *emitBlock({ text }) {
      const mayBeLong = hasLongInteger(text);
      const parse = (line: string): unknown => parseJson(line, mayBeLong);
      const lines = linesOf(text);
      yield* split.emit(
        lines.map((line) => recordOfLine(line, parse, reasonOf)),
        locateLines(blocks, lines),
      );
      blocks.pass(lines.length);
    },
    locate: ({ text }) => locateLines(blocks, linesOf(text)),
  });
}

export const jsonLines: Format = {
  read,
  findFields: findKeys,
  splittable: true,
  skimmable: true,
  typesFolders: true,
  write: (part) => part.lines(toJson),
  extension: ".jsonl",
};
