import type { Operator, Sink } from "@hibana/task";
import { hasLongInteger, parseExactly, toJson } from "../json.ts";
import { readLines } from "../read/lines.ts";
import { BLANK, type RecordArgs, readRecords } from "../read/records.ts";
import type { SourceOptions } from "../read/split.ts";
import { Refusal } from "../schema.ts";
import { messageOf } from "../settle.ts";
import { lineEncoder } from "../write/encoder.ts";
import { type SinkArgs, type SinkOptions, writeParts } from "../write/parts.ts";

function parseLines(lines: readonly string[], parse: (text: string) => unknown): unknown[] {
  return lines.map((line) => {
    if (line === "") return BLANK;
    try {
      return parse(line);
    } catch (error) {
      if (line.trim() === "") return BLANK;
      return new Refusal(`each line must hold one whole JSON value (${messageOf(error)})`);
    }
  });
}

export const read: Operator<SourceOptions, RecordArgs> = (operation) =>
  readRecords(operation, "line", (split, emit) =>
    readLines(split, (lines, text, blocks) =>
      emit(parseLines(lines, hasLongInteger(text) ? parseExactly : JSON.parse), function* (index) {
        return { line: yield* blocks.lineAt(index), text: lines[index] };
      }),
    ),
  );

export const write: Sink<SinkOptions, SinkArgs> = (operation) =>
  writeParts(operation, (output) => lineEncoder(output, toJson));
