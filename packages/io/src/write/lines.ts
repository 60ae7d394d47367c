import { preview, recordsOf } from "@hibana/records";
import { PermanentError, type Waiting } from "@hibana/task";
import type { Encoder, Output } from "../format.ts";

export function assertEncodable(text: string): void {
  if (text.isWellFormed()) return;
  throw new PermanentError(
    `The text ${preview(text)} holds half of a surrogate pair, which UTF-8 cannot store. Cut strings between characters, or call toWellFormed().`,
  );
}

export function* writeLines(output: Output, lines: string[]): Waiting<void> {
  lines.push("");
  const text = lines.join("\n");
  if (!text.isWellFormed()) lines.forEach(assertEncodable);
  yield* output(Buffer.from(text));
}

export function lineEncoder(output: Output, lineOf: (record: unknown) => string): Encoder {
  return { write: (batch) => writeLines(output, recordsOf(batch).map(lineOf)) };
}
