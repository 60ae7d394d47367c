import type { Cursor } from "@hibana/task";
import { Refusal } from "../schema.ts";
import { messageOf } from "../settle.ts";
import { lineBreaks, linesOf } from "./blocks.ts";
import { BLANK } from "./records.ts";
import type { OpenSplit } from "./split.ts";
import { TextBlocks } from "./text-blocks.ts";

export function* readLines(
  split: OpenSplit,
  toBatches: (lines: string[], text: string, blocks: TextBlocks) => Cursor,
): Cursor {
  const blocks = yield* TextBlocks.open(split, { start: split.start, midRecord: split.start > 0, breaks: lineBreaks });
  for (let block = yield* blocks.next(); block; block = yield* blocks.next()) {
    const lines = linesOf(block.text);
    const count = lines.length;
    yield* toBatches(lines, block.text, blocks);
    blocks.pass(count);
  }
}

/** `parserFor` sees each block's text first, so that it can choose a faster way for all of its lines. */
export function parseLines(
  split: OpenSplit,
  parserFor: (text: string) => (line: string) => unknown,
  reasonOf = messageOf,
): Cursor {
  return readLines(split, (lines, text, blocks) => {
    const parse = parserFor(text);
    const records = lines.map((line) => {
      try {
        const record = line === "" ? undefined : parse(line);
        return record === undefined ? BLANK : record;
      } catch (error) {
        return line.trim() === "" ? BLANK : new Refusal(reasonOf(error));
      }
    });
    return split.emit(records, function* (index) {
      return { line: yield* blocks.lineAt(index), text: lines[index] };
    });
  });
}
