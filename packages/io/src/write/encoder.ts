import { type Batch, preview, recordsOf } from "@hibana/records";
import { PermanentError, type Waiting } from "@hibana/task";

export type Output = (bytes: Uint8Array) => Waiting<void>;

/** Turns records into one file's bytes. */
export interface Encoder {
  write(batch: Batch): Waiting<void>;
  /** Writes whatever closes the file. Its result reaches the driver as the file's `detail`. */
  end?(): Waiting<unknown>;
}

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
