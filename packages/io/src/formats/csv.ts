import type { Operator, Sink } from "@hibana/task";
import { readCsv } from "../csv/reader.ts";
import { readStaged } from "../csv/staged.ts";
import { csvEncoder, type Written } from "../csv/writer.ts";
import { type RecordArgs, readRecords } from "../read/records.ts";
import type { SourceOptions } from "../read/split.ts";
import { type SinkArgs, type SinkOptions, writeParts } from "../write/parts.ts";
import { type RewriteOptions, rewriteParts } from "../write/rewrite.ts";

export const read: Operator<SourceOptions, RecordArgs> = (operation) => readRecords(operation, "line", readCsv);

export const write: Sink<SinkOptions, SinkArgs> = (operation) =>
  writeParts(operation, (output) => csvEncoder(output, operation.options));

export const rewrite: Sink<RewriteOptions> = (operation) =>
  rewriteParts(
    operation,
    (output) => csvEncoder(output, operation.options),
    (source, detail) => readStaged(source, detail as Written, operation.options),
  );
