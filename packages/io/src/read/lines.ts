import type { Cursor } from "@hibana/task";
import { Refusal } from "../schema.ts";
import { messageOf } from "../settle.ts";
import { lineBreaks, linesOf } from "./blocks.ts";
import { BLANK, type Locate } from "./records.ts";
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

/** What `parse` makes of a line, or a `Refusal`. */
export function recordOfLine(line: string, parse: (line: string) => unknown, reasonOf = messageOf): unknown {
  try {
    const record = line === "" ? undefined : parse(line);
    return record === undefined ? BLANK : record;
  } catch (error) {
    return line.trim() === "" ? BLANK : new Refusal(reasonOf(error));
  }
}

/** For the lines of the current block. */
export function locateLines(blocks: TextBlocks, lines: readonly string[]): Locate {
  return function* (index) {
    return { line: yield* blocks.lineAt(index), text: lines[index] };
  };
}

export function parseLines(split: OpenSplit, parse: (line: string) => unknown): Cursor {
  return readLines(split, (lines, blocks) =>
    split.emit(
      lines.map((line) => recordOfLine(line, parse)),
      locateLines(blocks, lines),
    ),
  );
}
