import { rows } from "@hibana/records";
import type { Operator, Sink } from "@hibana/task";
import { toText } from "../json.ts";
import { readLines } from "../read/lines.ts";
import { readSplits, type SourceOptions } from "../read/split.ts";
import { lineEncoder } from "../write/encoder.ts";
import { type SinkArgs, type SinkOptions, writeParts } from "../write/parts.ts";

export const read: Operator<SourceOptions> = (operation) =>
  readSplits(operation, (split) => {
    const { pathField } = split.options;
    if (pathField === undefined) return readLines(split, (lines) => [rows(lines)]);
    return readLines(split, (lines) => [rows(lines.map((value) => ({ value, [pathField]: split.file.path })))]);
  });

function lineOf(record: unknown): string {
  if (typeof record === "string") return record;
  return Array.isArray(record) ? record.map(toText).join(",") : toText(record);
}

export const write: Sink<SinkOptions, SinkArgs> = (operation) =>
  writeParts(operation, (output) => lineEncoder(output, lineOf));
