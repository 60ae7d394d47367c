import type { ColumnType } from "@hibana/core";
import type { ValueType } from "@hibana/task";

/** How a column's values travel, in PostgreSQL's binary form. */
export type Type = Shape & {
  /** As SQL spells it. */
  readonly sql: string;
  readonly oid: number;
  /** Set for a column of a type with no binary form that we know: the server casts between that and `sql`. */
  readonly castFrom?: string;
};

type Shape =
  | { readonly kind: PlainKind }
  | { readonly kind: "text" | "paddedText"; readonly maxLength: number }
  /** `digits` are those that it keeps of a second. */
  | { readonly kind: "timestamp" | "timestamptz" | "time" | "interval"; readonly digits: number }
  | { readonly kind: "numeric"; readonly limits: readonly [precision: number, scale: number] | undefined }
  | { readonly kind: "array"; readonly item: Type }
  | { readonly kind: "composite"; readonly fields: readonly Column[] };

export type PlainKind =
  "bool" | "int2" | "int4" | "int8" | "float4" | "float8" | "bytea" | "date" | "enum" | "json" | "jsonb" | "uuid";

export type TypeOfKind<Kind> = Type & { readonly kind: Kind };

export interface Column {
  readonly name: string;
  readonly type: Type;
}

/** The options of a read that choose between JavaScript types. */
export interface Conversions {
  readonly decimals?: "number" | "string" | undefined;
  readonly timestamps?: "exact" | "date" | "string" | undefined;
}

/** PostgreSQL counts time from the year 2000. */
export const EPOCH_DAYS = 10_957;

/** The signs of a numeric that is no number. */
export const NUMERIC_SIGNS = { NaN: 0xc000, Infinity: 0xd000, "-Infinity": 0xf000 } as const;
export const NUMERIC_NEGATIVE = 0x4000;

/** Each kind's type in JavaScript, and in a Parquet file. */
const KINDS: Readonly<Record<Type["kind"], readonly [ValueType, ColumnType?]>> = {
  bool: ["boolean", "boolean"],
  int2: ["number", "int16"],
  int4: ["number", "int32"],
  int8: ["bigint", "int64"],
  float4: ["number", "float"],
  float8: ["number", "double"],
  numeric: ["number"],
  text: ["string", "string"],
  paddedText: ["string", "string"],
  enum: ["string", "string"],
  json: ["string", "json"],
  jsonb: ["string", "json"],
  uuid: ["string", "uuid"],
  bytea: ["object", "binary"],
  date: ["date", "date"],
  timestamp: ["date", "timestamp_ntz"],
  timestamptz: ["date", "timestamp"],
  time: ["bigint", "time_ntz"],
  interval: ["object", "interval"],
  array: ["object"],
  composite: ["object"],
};

export function valueTypeOf({ kind }: Type, { decimals, timestamps }: Conversions): ValueType {
  const isText = kind === "numeric" ? decimals === "string" : kind.startsWith("timestamp") && timestamps === "string";
  return isText ? "string" : KINDS[kind][0];
}

const MAX_PARQUET_PRECISION = 38;

function parquetTypeOf(type: Type): ColumnType | undefined {
  if (type.kind === "array") {
    const item = parquetTypeOf(type.item);
    return item && [item];
  }
  if (type.kind === "composite") {
    const fields = parquetTypesOf(type.fields);
    return Object.keys(fields).length === type.fields.length ? fields : undefined;
  }
  if (type.kind !== "numeric" || !type.limits) return KINDS[type.kind][1];
  const [precision, scale] = type.limits;
  const fits = scale >= 0 && scale <= precision && precision <= MAX_PARQUET_PRECISION;
  return fits ? `decimal(${precision},${scale})` : undefined;
}

/** The types that a save to Parquet keeps. Other columns get theirs from their values. */
export function parquetTypesOf(columns: readonly Column[]): Record<string, ColumnType> {
  return Object.fromEntries(columns.map(({ name, type }) => [name, parquetTypeOf(type)]).filter(([, type]) => type));
}
