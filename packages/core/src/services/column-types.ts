export const SCALAR_TYPES = [
  "boolean",
  "int8",
  "int16",
  "int32",
  "int64",
  "uint8",
  "uint16",
  "uint32",
  "uint64",
  "float16",
  "float",
  "double",
  "string",
  "json",
  "enum",
  "uuid",
  "binary",
  "bson",
  "date",
  "timestamp",
  "timestamp(ms)",
  "timestamp(ns)",
  "timestamp(int96)",
  "timestamp_ntz",
  "timestamp_ntz(ms)",
  "timestamp_ntz(ns)",
  "timestamp_legacy",
  "timestamp_legacy(ms)",
  "time",
  "time(ms)",
  "time(ns)",
  "time_ntz",
  "time_ntz(ms)",
  "time_ntz(ns)",
  "time_legacy",
  "time_legacy(ms)",
  "interval",
  "variant",
  "unknown",
] as const;

export type ScalarType =
  | (typeof SCALAR_TYPES)[number]
  | `decimal(${number},${number})`
  | `binary(${number})`
  | `${"geometry" | "geography"}${"" | `(${string})`}`;

/** A scalar, a list `[item]`, a map `[key, value]` or a struct. */
export type ColumnType = ScalarType | readonly [ColumnType] | readonly [ColumnType, ColumnType] | ColumnTypes;

export interface ColumnTypes {
  readonly [name: string]: ColumnType;
}

/** What a save knows of the files that its records came from. */
export interface SourceTypes {
  /** The columns of each source whose files have types. */
  readonly columns: readonly ColumnTypes[];
  /** Whether the records are those of the files, or some of them. */
  readonly areUnchanged: boolean;
}
