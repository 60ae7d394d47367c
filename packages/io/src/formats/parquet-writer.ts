import { rows } from "@hibana/records";
import { type Cursor, type Sink, wait } from "@hibana/task";
import type { Columns, Written } from "../parquet/types.ts";
import { parquetEncoder } from "../parquet/writer.ts";
import type { OpenFile } from "../read/bytes.ts";
import type { Encoder, Output } from "../write/encoder.ts";
import { type SinkArgs, type SinkOptions, writeParts } from "../write/parts.ts";
import { type RewriteOptions, rewriteParts } from "../write/rewrite.ts";

function encoderFor({ columns, compression }: SinkOptions): (output: Output) => Encoder {
  return (output) => parquetEncoder(output, columns as Columns, compression);
}

function* readStaged(source: OpenFile, detail: unknown): Cursor {
  const { readRows } = yield* wait(import("../parquet/reader.ts"));
  const { ends } = detail as Written;
  for (const [index, end] of ends.entries()) {
    for (const step of readRows(source, { within: [ends[index - 1] ?? 0, end], owns: () => true })) {
      yield step instanceof Promise ? step : rows(step.records);
    }
  }
}

export const write: Sink<SinkOptions, SinkArgs> = (operation) => writeParts(operation, encoderFor(operation.options));

export const rewrite: Sink<RewriteOptions> = (operation) =>
  rewriteParts(operation, encoderFor(operation.options), readStaged);
