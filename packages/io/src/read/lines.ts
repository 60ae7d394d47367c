import type { Cursor } from "@hibana/task";
import { Refusal } from "../schema.ts";
import { messageOf } from "../settle.ts";
import { lineBreaks, linesOf } from "./blocks.ts";
import { BLANK } from "./records.ts";
import type { OpenSplit } from "./split.ts";
import { TextBlocks } from "./text-blocks.ts";

export function* readLines(split: OpenSplit, toBatches: (lines: string[], blocks: TextBlocks) => Cursor): Cursor {
  const blocks = yield* TextBlocks.open(split, { start: split.start, midRecord: split.start > 0, breaks: lineBreaks });
  for (let block = yield* blocks.next(); block; block = yield* blocks.next()) {
    const lines = linesOf(block.text);
    const count = lines.length;
    yield* toBatches(lines, blocks);
    blocks.pass(count);
  }
}

/** Emits what `parse` makes of each line of the current block. */
export function emitLines(
  split: OpenSplit,
  blocks: TextBlocks,
  lines: readonly string[],
  parse: (line: string) => unknown,
  reasonOf = messageOf,
): Cursor {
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
}
