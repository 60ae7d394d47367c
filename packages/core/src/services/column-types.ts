export const SCALAR_TYPES = [
  "boolean",
  "int32",
  "int64",
  "float",
  "double",
  "string",
  "binary",
  "date",
  "timestamp",
  "timestamp(ns)",
] as const;

export type ScalarType = (typeof SCALAR_TYPES)[number] | `decimal(${number},${number})`;

/** A scalar, a list `[item]`, a map `[key, value]` or a struct. */
export type ColumnType = ScalarType | readonly [ColumnType] | readonly [ScalarType, ColumnType] | ColumnTypes;

export interface ColumnTypes {
  readonly [name: string]: ColumnType;
}
