import type { Operator, Sink } from "@hibana/task";
import { readCsv } from "../csv/reader.ts";
import { csvEncoder } from "../csv/writer.ts";
import { type RecordArgs, readRecords } from "../read/records.ts";
import type { SourceOptions } from "../read/split.ts";
import { type SinkArgs, type SinkOptions, writeParts } from "../write/parts.ts";

export const read: Operator<SourceOptions, RecordArgs> = (operation) => readRecords(operation, "line", readCsv);

export const write: Sink<SinkOptions, SinkArgs> = (operation) =>
  writeParts(operation, (output) => csvEncoder(output, operation.options));
