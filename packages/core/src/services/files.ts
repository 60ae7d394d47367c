import type { ModuleRef, Shipment } from "@hibana/closure";
import type { Filter, PluginRef } from "@hibana/task";
import type { StandardSchemaV1 } from "@standard-schema/spec";
import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { SettingTable } from "../config/setting.ts";
import type { HibanaError } from "../errors.ts";
import type { SourceSpec } from "../graph.ts";
import type { ColumnTypes, SourceTypes } from "./column-types.ts";
import type { RunJob } from "./transaction.ts";

export type * from "./column-types.ts";

export type Paths = string | readonly string[];

/** An Effect Schema or any Standard Schema. */
export type RecordSchema<Output = unknown> =
  { readonly Type: Output; readonly ast: unknown } | StandardSchemaV1<unknown, Output>;

/** A record that could not be parsed, or that the schema refused. */
export interface BadRecord {
  readonly path: string;
  /** Where it begins, counted from 1. In a Parquet file it is the row. */
  readonly line: number;
  readonly text: string;
  readonly reason: string;
}

export interface ListedFile {
  readonly path: string;
  readonly size: number;
  readonly modified: Date;
}

export interface FileOptions {
  readonly minPartitions?: number | undefined;
  /** Reads only the files that were modified later than this. If there is none, the dataset is empty. */
  readonly modifiedAfter?: Date | undefined;
}

export interface TextOptions extends FileOptions {
  /** A label that `TextDecoder` knows. The default is `"utf-8"`. */
  readonly encoding?: string | undefined;
  /** In place of what each file's extension says. */
  readonly compression?: "gzip" | "zstd" | "bzip2" | "none" | undefined;
}

export interface RecordOptions extends FileOptions {
  /** Adds the source's path to each record, under this name. A line of text becomes `{ value, [pathField] }`. */
  readonly pathField?: string | undefined;
  readonly schema?: RecordSchema | undefined;
  /** `false` leaves the fields of `key=value` folders as text, in Parquet and JSON too. */
  readonly folderTypes?: boolean | undefined;
  /** `"keep"` puts `{ badRecord }` in the dataset. A function is told of each one, which is then skipped. */
  readonly onBadRecord?: "fail" | "skip" | "keep" | ((record: BadRecord) => unknown) | undefined;
}

/** What the engine does for a format's reader, unless the format declines it. */
export interface ReadOptions extends RecordOptions, TextOptions {}

/** A partition that gave no record, and why it first skipped one, if it did. */
export type EmptyPartition = readonly [partition: number, firstSkipped: string | undefined];

/** What is shipped to a reader's tasks. */
export interface ReadArgs extends Pick<RecordOptions, "schema" | "onBadRecord"> {
  /** Under `"skip"`, it is told of each partition that was read whole and gave no record. */
  readonly emptyPartitions?: { add(partitions: readonly EmptyPartition[]): void } | undefined;
}

export interface CsvDialect {
  /** One character. Readers find it among comma, semicolon, tab and bar, and writers use a comma. */
  readonly delimiter?: string | undefined;
  /** Whether text that a spreadsheet would run is stored behind a `'`. Saves do so by default, and reads undo what saves did. */
  readonly escapeFormulas?: boolean | undefined;
}

export interface CsvOptions extends ReadOptions, CsvDialect {
  /** For files with no header: the columns' names, or `false` to get each row as an array. */
  readonly header?: boolean | readonly string[] | undefined;
  /** Lines to pass over at the top of each file. */
  readonly skipLines?: number | undefined;
  /** The character around fields that hold delimiters or line breaks, or `false` for none. The default is `"`. */
  readonly quote?: string | false | undefined;
  /** What stands before a quote, or before itself, inside a quoted field. Spark writes `"\\"`. By default quotes are doubled. */
  readonly escape?: string | undefined;
}

export interface ParquetOptions extends RecordOptions {
  readonly columns?: readonly string[] | undefined;
  /** With `"number"`, the default, a value whose digits a number cannot hold is an error. `"string"` gives exact text. */
  readonly decimals?: "number" | "string" | undefined;
  /** `"exact"`, the default, gives a `Date` that keeps any digits below a millisecond. `"date"` drops those. */
  readonly timestamps?: "exact" | "date" | "string" | undefined;
}

type SchemaOutput<Schema, Fallback> = Schema extends { readonly Type: infer Output; readonly ast: unknown }
  ? Output
  : Schema extends StandardSchemaV1<unknown, infer Output>
    ? Output
    : Fallback;

type WithPath<Row, Options> = Options extends { readonly pathField: infer Name extends string }
  ? Row & Record<Name, string>
  : Row;

/** What a reader's options make of its rows. */
export type RecordOf<Options, Row> =
  | WithPath<Options extends { readonly schema: infer Schema } ? SchemaOutput<Schema, Row> : Row, Options>
  | (Options extends { readonly onBadRecord: "keep" } ? { readonly badRecord: BadRecord } : never);

export interface FolderOptions {
  readonly mode?: "error" | "append" | "overwrite" | undefined;
  readonly compression?: "gzip" | "zstd" | undefined;
  /** Fields that become `key=value` folders. */
  readonly partitionBy?: string | readonly string[] | undefined;
  /** The partition folders that an overwrite removes: those that get rows, all, or those with the listed values. */
  readonly replace?: "written" | "all" | ReadonlyArray<Readonly<Record<string, unknown>>> | undefined;
  /** A part that reaches either of these is closed, and the partition goes on in another. */
  readonly maxRecordsPerFile?: number | undefined;
  readonly maxBytesPerFile?: number | undefined;
}

export interface SaveResult {
  /** The paths of the parts that this save wrote. */
  readonly files: string[];
  readonly records: number;
  /** As they are stored. */
  readonly bytes: number;
}

export interface RecordSaveOptions extends FolderOptions {
  /** Checks each record. An Effect Schema also encodes it. */
  readonly schema?: RecordSchema | undefined;
}

export interface CsvSaveOptions extends RecordSaveOptions, CsvDialect {
  /** The columns, or `false` to write no header. By default they are the fields of all the records. */
  readonly header?: boolean | readonly string[] | undefined;
}

export interface SaveOptions extends FolderOptions {
  /** Only Parquet takes column types. */
  readonly schema?: RecordSchema | ColumnTypes | undefined;
}

/** Never set: it carries the types of a format's records, and of its own options for reading and for saving. */
export interface FormatTypes<Row, Read = object, Save = object> {
  readonly types?: { readonly row: Row; readonly read: Read; readonly save: Save };
}

declare global {
  /** The formats that `sc.read` and `saveAs` are typed by. A plugin adds its own, as `logfmt: typeof logfmt`. */
  interface HibanaFormats {
    text: FormatTypes<string>;
    jsonLines: FormatTypes<unknown>;
    json: FormatTypes<unknown>;
    csv: FormatTypes<Record<string, string>, CsvOptions, CsvSaveOptions>;
    parquet: FormatTypes<Record<string, unknown>, ParquetOptions>;
    object: FormatTypes<unknown>;
    wholeText: FormatTypes<[path: string, text: string]>;
    binary: FormatTypes<[path: string, bytes: Uint8Array]>;
  }
}

export type TypesOfFormat<Name extends keyof HibanaFormats> = NonNullable<HibanaFormats[Name]["types"]>;

/** Names a `Format`, from `hibana/io`, that any thread can load. */
export interface FormatRef extends ModuleRef {
  readonly settings?: SettingTable | undefined;
}

/** Formats by name, beside the built-in ones. An engine may leave it out. */
export class NamedFormats extends Context.Tag("hibana/NamedFormats")<NamedFormats, Record<string, FormatRef>>() {}

export interface ReadRequest {
  readonly format: string;
  readonly paths: Paths;
  readonly options: ReadOptions;
  /** The `ReadArgs`, shipped when the reader was called. */
  readonly args: Shipment | undefined;
  readonly defaultParallelism: number;
  /** Folders that it rules out need not be listed. */
  readonly filter?: Filter | undefined;
}

export interface SaveRequest {
  readonly format: string;
  readonly dir: string;
  readonly options: SaveOptions;
  readonly args: Shipment | undefined;
  /** The folders that the job reads. Finding them may run jobs. */
  readonly inputs: Effect.Effect<readonly string[], HibanaError>;
  readonly runJob: RunJob;
  /** Finding them may run jobs. */
  readonly sourceTypes?: Effect.Effect<SourceTypes, HibanaError>;
}

/** Reads and writes datasets as files. */
export class FileFormats extends Context.Tag("hibana/FileFormats")<
  FileFormats,
  {
    read(request: ReadRequest): Effect.Effect<SourceSpec, HibanaError>;
    list(paths: Paths): Effect.Effect<ListedFile[], HibanaError>;
    save(request: SaveRequest): Effect.Effect<SaveResult, HibanaError>;
    /** Writes one file for each partition, all or nothing, and gives a source with the same partitions. */
    checkpoint(dir: string, runJob: RunJob): Effect.Effect<SourceSpec, HibanaError>;
    remove(dir: string): Effect.Effect<void, HibanaError>;
  }
>() {}

export type Awaitable<Value> = Value | Promise<Value>;

export interface FileEntry {
  readonly path: string;
  readonly isFolder: boolean;
  readonly size: number;
  /** Lets `open` notice that the path no longer holds the file that was listed. */
  readonly version: string;
  /** In milliseconds since 1970. `listFiles` and `modifiedAfter` need it. */
  readonly modified?: number | undefined;
  /** An overwrite removes a folder's files one by one only where this is `false`, and otherwise the folder as a whole. */
  readonly isLink?: boolean | undefined;
}

export interface FileReader {
  /** The next bytes, which the caller may keep, or `undefined` at the end. About 64 KiB at a time works best. */
  read(): Awaitable<Uint8Array | undefined>;
  /** Fills the caller's array with the next bytes, which the file has. A store may offer it where that spares a copy. */
  fill?(target: Uint8Array): void;
  close(): void;
}

export interface FileWriter {
  /** The bytes are the writer's to keep. */
  write(bytes: Uint8Array): Awaitable<void>;
  close(): Awaitable<void>;
  /** Frees what an unfinished file holds. It does nothing after `close`. */
  abort(): Awaitable<void>;
}

/**
 * One file system, as plain code that runs on the driver and in worker threads. Paths are whole, scheme included. A
 * commit repeats a step whose error has a `retryForMs`, for that long.
 */
export interface FileStore {
  stat(path: string): Awaitable<FileEntry | undefined>;
  /**
   * A folder's children, or none if it is missing. With `deep`, it may give a subfolder's files in its place. It may
   * leave out names that do not start with `prefix`.
   */
  list(folder: string, deep: boolean, prefix?: string): Awaitable<readonly FileEntry[]>;
  /** Gives an entry that `open` still takes once the file has grown, reading at most `budget` bytes to know it by. */
  pin?(file: FileEntry, budget: number): Awaitable<FileEntry>;
  /** Reads from `start` on. The caller expects to stop at `end`, but may go further. */
  open(file: FileEntry, start: number, end: number): Awaitable<FileReader>;
  /** Makes missing folders, as `move` does. */
  create(path: string): Awaitable<FileWriter>;
  /** Writes a small file, unless it exists, in one step. It says whether it did. */
  createNew?(path: string, bytes: Uint8Array): Awaitable<boolean>;
  /** Replaces the file at `to` in one step. */
  move(from: string, to: string): Awaitable<void>;
  /** Removes a file, or a folder with all that it holds. A missing path is no error. */
  remove(path: string): Awaitable<void>;
  /** Removes a folder only if it is empty. Stores without real folders leave this out. */
  prune?(folder: string): Awaitable<void>;
}

/** File systems by URL scheme, beside the built-in `file` and `s3`. Each names a function from its options to a `FileStore`. */
export class FileSystem extends Context.Tag("hibana/FileSystem")<
  FileSystem,
  { readonly schemes: Readonly<Record<string, PluginRef>> }
>() {}
