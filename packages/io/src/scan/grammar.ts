import type { Cursor } from "@hibana/task";
import type { Locate } from "../read/records.ts";
import type { TextBlock } from "../read/text-blocks.ts";

/** A demanded field. A scanner notes where its value starts and ends at `index` and `index + 1` of each row's spans. */
export interface Slot {
  readonly name: string;
  readonly index: number;
  /** If the value is an object, only these of its fields are demanded. */
  readonly fields?: readonly Slot[] | undefined;
}

/** The start of a field that a row lacks. */
export const ABSENT = -1;

export interface Progress {
  position: number;
  rows: number;
  /** How many line breaks were inside records. */
  innerBreaks: number;
}

/** Text whose last record ends in LF, and is followed by `PADDING_BYTES` that are `Grammar.padding`. */
export interface PaddedText {
  readonly bytes: Uint8Array;
  readonly view: DataView;
}

export const PADDING_BYTES = 16;

/** Generated code for one shape of record. It accepts only what the library would, but need not accept all of that. */
export interface Scanner {
  readonly fields: readonly Slot[];
  /** How many spans' ends each row has. */
  readonly width: number;
  /** Set if its records are arrays of this length. Its fields are then named by their indexes. */
  readonly arrayLength?: number | undefined;
  /** Goes on until `end`, `maxRows` or the start of a record that does not fit. */
  scan(bytes: Uint8Array, view: DataView, spans: Int32Array, progress: Progress, end: number, maxRows: number): void;
}

/** Guesses the shape of records from those that it is shown. */
export interface Learner {
  learn(record: unknown, text: string): void;
  /** Gives nothing until it has seen a record of use. */
  scanner(): Scanner | undefined;
}

/** How a format spells the values that a scanner finds. */
export interface Spelling {
  /** Whether there are numbers and `null`, and so text is always quoted. */
  readonly isTyped: boolean;
  readonly quote: number;
  /** Text with none of these between its quotes is just what it says. */
  readonly marks: readonly number[];
  /** What follows each value in the text for `parseValues`. */
  readonly separator: number;
  parseValues(text: string): unknown[];
}

/** Stands for a record that the library must see with the rest of its block. */
export const WHOLE_BLOCK = Symbol();

/** How records are scanned and parsed. The format's library is the one definition of what a record means. */
export interface RecordGrammar {
  readonly spelling: Spelling;
  /** A byte that stops any loop of its scanners. */
  readonly padding: number;
  learner(): Learner;
  /** Where the record at `start` ends, before its line break. */
  recordEnd(bytes: Buffer, start: number): number;
  /** Gives a record, a `Refusal` or `WHOLE_BLOCK`. */
  parseRecord(text: string): unknown;
}

/** A text format, as one split reads it. */
export interface Grammar extends RecordGrammar {
  /** All that its scanners and values depend on, but for the demand. */
  readonly key: string;
  /** Emits a block by the library alone, and passes its lines. */
  emitBlock(block: TextBlock): Cursor;
  locate(block: TextBlock): Locate;
}
