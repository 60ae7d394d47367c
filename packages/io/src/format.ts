import type {
  Awaitable,
  ColumnTypes,
  ConfigKey,
  FormatRef,
  FormatTypes,
  RecordOptions,
  SaveOptions,
  SourceTypes,
} from "@hibana/core";
import type { Batch } from "@hibana/records";
import type { Cursor, Waiting } from "@hibana/task";
import type { Escaping } from "./csv/formulas.ts";
import type { OptionRules } from "./options.ts";
import type { OpenFile } from "./read/bytes.ts";
import type { FileToRead, OpenSplit, Split } from "./read/split.ts";

/**
 * A kind of file, as plain code that the driver and task threads both load. It needs `read`, `write` or both. The
 * engine lists, cuts and decompresses its files, and partitions, compresses and commits what it writes.
 */
export interface Format<Row = unknown, Read = object, Save = object> extends FormatTypes<Row, Read, Save> {
  /** Gives a split's records, usually through `split.lines` or `split.emit`. */
  read?(split: OpenSplit<Read>): Cursor;
  readonly readOptions?: OptionRules;
  /** Runs on the driver once the files are listed. It may refuse them, or work out more options for the tasks. */
  survey?(files: readonly SurveyedFile[], options: Read): Promise<Survey<Read>>;
  /** Runs on the driver, for a file that a filter would skip by its folder. Without it, such a file is read. */
  findFields?(file: FileToRead<Read>): Waiting<FoundFields>;
  /** Which of the engine's options `read` honours, if not all. */
  readonly sharedOptions?: ReadonlyArray<"encoding" | Exclude<keyof RecordOptions, "minPartitions">>;
  /** Whether a file may be cut at any byte. If not, each split is a whole file. */
  readonly splittable?: boolean;
  /** Whether a split of a few kilobytes is cheap to read, so that a sort need not read whole files to sample its keys. */
  readonly skimmable?: boolean;
  /** Whether `read` yields promises of its own. */
  readonly waits?: boolean;
  /** Whether its values have types, so that the fields of `key=value` folders have them too. If not, those are text. */
  readonly typesFolders?: boolean;
  /** The setting that bounds a record's size. The default is `files.maxLineSize`. */
  readonly limit?: ConfigKey;
  /** Whether the format sees to compression itself, and so reads and writes the bytes as they are stored. */
  readonly ownsCompression?: boolean;

  /** Starts one file. */
  write?(part: Part<Row, Save>): Awaitable<Encoder>;
  readonly saveOptions?: OptionRules;
  readonly extension?: string;
  /** Runs on the driver before a save starts. It may refuse the options, or work out more of them for the tasks. */
  prepare?(options: PartOptions<Save>): Promise<Partial<Save>>;
  /** Whether an empty partition still gets its part. By default it does. */
  keepsEmpty?(options: PartOptions<Save>, partition: number): boolean;
  /** For CSV: which text a save puts behind an apostrophe, for the manifest. */
  escaping?(options: PartOptions<Save>): Escaping;
  readonly unifier?: Unifier<Save>;
}

/** A format that says where it is, so that it can be given to `plugins.formats` as it stands. */
export type FormatPlugin<Row = unknown, Read = object, Save = object> = Format<Row, Read, Save> & FormatRef;

export interface SurveyedFile extends OpenFile, Pick<Split, "fields"> {
  /** Whether the program named the file itself, and not a folder or a pattern. */
  readonly isNamed: boolean;
}

/** The fields that a short look shows a file's records may have. */
export interface FoundFields {
  readonly names: readonly string[];
  /** Whether it is certain that they have no others. */
  readonly isComplete: boolean;
}

export interface Survey<Read = object> {
  readonly options: Partial<Read>;
  /** A save of the records gets these in its `sources`. */
  readonly columnTypes?: ColumnTypes;
  /** Says that every record is an object, and has no other fields of its own. */
  readonly ownFields?: readonly string[];
}

export type PartOptions<Save = object> = Save &
  Omit<SaveOptions, "mode"> & {
    readonly partitionBy: readonly string[];
    /** `prepare` does not get this. */
    readonly sources?: SourceTypes | undefined;
  };

export type Output = (bytes: Uint8Array) => Waiting<void>;

/** A file that a task is writing. */
export interface Part<Row = unknown, Save = object> {
  readonly options: PartOptions<Save>;
  /** The values of the format's own settings. */
  readonly settings: Readonly<Record<string, unknown>>;
  readonly output: Output;
  /** An encoder that writes a line for each record. */
  lines(lineOf: (record: Row) => string): Encoder;
}

/** Turns records into one file's bytes. */
export interface Encoder {
  write(batch: Batch): Waiting<void>;
  /** For an encoder that holds records back: writes them, so that `maxBytesPerFile` can measure the file. */
  flush?(): Waiting<void>;
  /** Writes whatever closes the file. Its result reaches the `Unifier` as the file's detail. */
  end?(): Waiting<unknown>;
}

/**
 * For tables whose parts must share their columns. Each task infers its own, and they nearly always agree. Parts that
 * differ are rewritten from their staged files, so the dataset is never computed twice.
 */
export interface Unifier<Save, Detail = unknown> {
  /** The detail of the parts that were in the output already, and stay. It gets the newest few, newest first. */
  describe?(files: readonly OpenFile[], options: PartOptions<Save>): Waiting<Detail>;
  /** Runs on the driver. It gives the options that fix the columns of all the parts, and says which have them. */
  unify(
    details: readonly Detail[],
    options: PartOptions<Save>,
    kept?: { readonly path: string; readonly detail: Detail },
  ): { readonly options: Partial<Save>; fits(detail: Detail): boolean };
  readStaged(file: OpenFile, detail: Detail, options: PartOptions<Save>): Cursor;
}
