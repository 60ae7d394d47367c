import type { Shipment } from "@hibana/closure";
import type { Compute } from "@hibana/task";
import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { HibanaError } from "../errors.ts";
import type { SourceSpec } from "../graph.ts";

export type Paths = string | readonly string[];

export type ReadFormat = "text" | "wholeText" | "binary" | "object" | "jsonLines" | "csv" | "parquet";
export type SaveFormat = "text" | "object" | "jsonLines" | "csv" | "parquet";

export interface ReadOptions {
  readonly minPartitions?: number | undefined;
}

export interface SaveOptions {
  readonly mode?: "error" | "append" | "overwrite" | undefined;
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
