import type { Shipment } from "@hibana/closure";
import type { Compute, PluginRef } from "@hibana/task";
import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { HibanaError } from "../errors.ts";
import type { SourceSpec } from "../graph.ts";

export type Paths = string | readonly string[];

export type ReadFormat = "text" | "wholeText" | "binary" | "object" | "jsonLines" | "csv" | "parquet";
export type SaveFormat = "text" | "object" | "jsonLines" | "csv" | "parquet";

export interface ReadOptions {
  readonly minPartitions?: number | undefined;
  /** A label that `TextDecoder` knows. The default is `"utf-8"`. */
  readonly encoding?: string | undefined;
}

export interface SaveOptions {
  readonly mode?: "error" | "append" | "overwrite" | undefined;
  readonly compression?: "gzip" | "zstd" | undefined;
  /** Fields that become `key=value` folders. */
  readonly partitionBy?: string | readonly string[] | undefined;
}

export interface ReadRequest {
  readonly format: ReadFormat;
  readonly paths: Paths;
  readonly options: ReadOptions;
  /** The options that are code, shipped when the reader was called. */
  readonly args: Shipment | undefined;
  readonly defaultParallelism: number;
}

export interface SaveRequest {
  readonly format: SaveFormat;
  readonly dir: string;
  readonly options: SaveOptions;
  readonly args: Shipment | undefined;
  /** Runs a sink on every partition, and gives one result for each. */
  runJob(sink: Compute): Effect.Effect<readonly unknown[], HibanaError>;
}

/** Reads and writes datasets as files. */
export class FileFormats extends Context.Tag("hibana/FileFormats")<
  FileFormats,
  {
    read(request: ReadRequest): Effect.Effect<SourceSpec, HibanaError>;
    save(request: SaveRequest): Effect.Effect<void, HibanaError>;
    /** Writes one file for each partition, all or nothing, and gives a source with the same partitions. */
    checkpoint(dir: string, runJob: SaveRequest["runJob"]): Effect.Effect<SourceSpec, HibanaError>;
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
}

export interface FileReader {
  /** The next bytes, which the caller may keep, or `undefined` at the end. About 64 KiB at a time works best. */
  read(): Awaitable<Uint8Array | undefined>;
  close(): void;
}

export interface FileWriter {
  /** The bytes are the writer's to keep. */
  write(bytes: Uint8Array): Awaitable<void>;
  close(): Awaitable<void>;
  /** Frees what an unfinished file holds. It does nothing after `close`. */
  abort(): Awaitable<void>;
}

/** One file system, as plain code that runs on the driver and in worker threads. Paths are whole, scheme included. */
export interface FileStore {
  stat(path: string): Awaitable<FileEntry | undefined>;
  /** A folder's children, or none if it is missing. With `deep`, it may give a subfolder's files in its place. */
  list(folder: string, deep: boolean): Awaitable<readonly FileEntry[]>;
  /** Reads from `start` on. The caller expects to stop at `end`, but may go further. */
  open(file: FileEntry, start: number, end: number): Awaitable<FileReader>;
  /** Makes missing folders, as `move` does. */
  create(path: string): Awaitable<FileWriter>;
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
