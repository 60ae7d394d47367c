import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { Origin, Work } from "../driver/origin.ts";
import type { SourceSpec } from "../graph.ts";
import type { ParquetOptions, SaveResult } from "./files.ts";
import type { RunJob } from "./transaction.ts";

export type PostgresOptions = Pick<ParquetOptions, "columns" | "decimals" | "timestamps"> & {
  /** Cuts the rows into even ranges of this column. A table needs none, but a query or a view without one is not cut. */
  readonly partitionColumn?: string | undefined;
  readonly partitions?: number | undefined;
} & (
    | {
        /** A table or a view, letter for letter, as `name` or `schema.name`. */
        readonly table: string;
        readonly query?: undefined;
      }
    | { readonly query: string; readonly table?: undefined }
  );

export interface PostgresSaveOptions {
  /** The default is `"append"`. */
  readonly mode?: "append" | "overwrite" | "upsert" | undefined;
  /** For an upsert: the columns of a primary key or a unique index. */
  readonly key?: string | readonly string[] | undefined;
  /** For an overwrite of only some rows: the values that those have, such as `[{ day: "2027-01-03" }]`. */
  readonly replace?: ReadonlyArray<Readonly<Record<string, unknown>>> | undefined;
  /** Where the staging table is made. The default is the table's own schema. */
  readonly stagingSchema?: string | undefined;
}

export interface PostgresRead {
  readonly origin: Origin;
  readonly url: string;
  readonly options: PostgresOptions;
  readonly defaultParallelism: number;
}

export interface PostgresSave {
  readonly origin: Origin;
  readonly url: string;
  readonly table: string;
  readonly options: PostgresSaveOptions;
  readonly runJob: RunJob;
}

export interface DatabaseSource extends SourceSpec {
  readonly narrow: NonNullable<SourceSpec["narrow"]>;
  /** Lets go of the snapshot that it reads. It must not refer to `narrow`. */
  readonly release: Effect.Effect<void>;
}

/** Reads and writes PostgreSQL. An engine may leave it out. */
export class Postgres extends Context.Tag("hibana/Postgres")<
  Postgres,
  {
    read(request: PostgresRead): Work<DatabaseSource>;
    save(request: PostgresSave): Work<SaveResult>;
  }
>() {}
