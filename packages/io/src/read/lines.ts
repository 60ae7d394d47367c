import type { Cursor } from "@hibana/task";
import { lineBreaks, linesOf } from "./blocks.ts";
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
