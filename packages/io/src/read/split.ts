import type { FileEntry, ReadOptions } from "@hibana/core";
import type { Column } from "@hibana/records";
import type { Cursor, DescribeColumn, FieldPath, Needs, Task, TextStep, ValueType, Waiting } from "@hibana/task";
import type { Escaping } from "../csv/formulas.ts";
import type { FolderFields } from "../hive.ts";
import type { OpenFile, Take } from "./bytes.ts";
import type { Locate } from "./records.ts";

/** The records of a file that begin after `start` and no later than `end`. One that starts at 0 has the first too. */
export interface Split {
  readonly scheme: string;
  readonly file: FileEntry;
  readonly start: number;
  readonly end: number;
  readonly fields: FolderFields;
  /** Set for a CSV part that Hibana saved. */
  readonly escaping?: Escaping | undefined;
  /** For a part that Hibana saved: the fields that it moved from the records to the folders' names. */
  readonly savedWithout?: readonly string[] | undefined;
}

export interface SourceOptions extends Pick<ReadOptions, "pathField" | "compression"> {
  readonly encoding: string;
  /** The fields that are wanted, if not all. */
  readonly columns?: readonly string[] | undefined;
  /** The largest record, and the setting that says so. */
  readonly limit: { readonly bytes: number; readonly setting: string };
}

/** A split that a task is reading. If its content is not what is stored, as when compressed, `end` is `Infinity`. */
export interface OpenSplit<Options = object> extends Split, OpenFile {
  readonly task: Task;
  readonly options: Options & SourceOptions;
  /** The values of the format's own settings. */
  readonly settings: Readonly<Record<string, unknown>>;
  /** The fields and rows that the job uses. A format may ignore them, and give more. */
  readonly needs: Needs;
  /** For the reader of lines: steps that it may run itself. */
  readonly textSteps?: readonly TextStep[] | undefined;
  /** Whether even a file that is too small to repay it is scanned as a large one is. */
  readonly scansAll?: boolean | undefined;
  /** Tells the engine each column's type, where it has one, so that a `===` with another type fails the job. */
  declareTypes(typeAt: (path: FieldPath) => ValueType | undefined): void;
  /** Whether some rows, of which this much is known, need not be read. If so, they are counted as skipped. */
  skips(rows: number, describe: DescribeColumn): boolean;
  /** Emits a record for each line that is not empty. `undefined` leaves a line out, and a throw makes it a bad record. */
  lines(parse: (line: string) => unknown): Cursor;
  /** Opens the file's content at a position. */
  open(start: number): Waiting<Take>;
  /**
   * Gives a batch its folder fields, schema and path, and deals with bad records, which a `Refusal` may stand for.
   * A column of objects stays one, unless there is a schema.
   * `where` is the number of rows in the file before the batch, or a way to find their lines.
   */
  emit(records: unknown[] | Column, where: number | Locate): Cursor;
}

/** What the driver has of a split too. */
export type FileToRead<Options = object> = Split & OpenFile & Pick<OpenSplit<Options>, "options">;
