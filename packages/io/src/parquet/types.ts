import { type ColumnType, SCALAR_TYPES } from "@hibana/core/services/column-types";
import { preview } from "@hibana/records";
import type { ValueType } from "@hibana/task";
import { hasFields } from "../fields.ts";

const MAX_PRECISION = 76;

/** `null` has had no value yet. `whole` is stored as a double, but has had only integers, so it can join an `int64`. */
export type Scalar = (typeof SCALAR_TYPES)[number] | "null" | "whole";

/** A column's type, as plain data. Every value may be null. */
export type Type = (
  | { readonly kind: Scalar }
  | { readonly kind: "decimal"; readonly precision: number; readonly scale: number }
  | { readonly kind: "fixed"; readonly length: number }
  | { readonly kind: "geometry" | "geography"; readonly crs?: string | undefined; readonly edges?: string | undefined }
  | { readonly kind: "list"; readonly item: Type }
  | { readonly kind: "map"; readonly key: Type; readonly value: Type }
  | Struct
) & {
  /** On a type that a field keeps from the files it was read from: what its values alone would give. */
  readonly inferred?: Type;
};

export interface Struct {
  readonly kind: "struct";
  readonly fields: ReadonlyArray<readonly [name: string, type: Type]>;
}

export interface Columns {
  readonly type: Type;
  /** Whether records must fit the type, as opposed to widening it. */
  readonly isFixed: boolean;
}

/** A staged file: several whole Parquet files end to end, if its type widened on the way. */
export interface StagedParquet {
  readonly type: Type;
  readonly ends: readonly number[];
}

export const NULL: Type = { kind: "null" };

/** Whether it has only nulls, and so gives way to any other type. */
export function isVoid({ kind }: Type): boolean {
  return kind === "null" || kind === "unknown";
}

/** Parquet has no struct without fields, so one gets this field, which is always null and is not read back. */
export const PLACEHOLDER = "__empty__";

export function pathTo(path: string, name: string): string {
  return path === "" ? name : `${path}.${name}`;
}

/** Kinds whose values look alike to a program. */
const FAMILIES = {
  integer: /^u?int\d+$/,
  float: /^(float|double|whole)/,
  text: /^(string|json|enum|uuid)$/,
  bytes: /^(binary|fixed|bson|geo)/,
  timestamp: /^timestamp/,
  time: /^time/,
};

export type Family = keyof typeof FAMILIES | Type["kind"];

export function familyOf({ kind }: Type): Family {
  return (Object.keys(FAMILIES) as (keyof typeof FAMILIES)[]).find((family) => FAMILIES[family].test(kind)) ?? kind;
}

export function unitOf({ kind }: Type): "MILLIS" | "MICROS" | "NANOS" {
  return kind.endsWith("(ms)") ? "MILLIS" : kind.endsWith(")") ? "NANOS" : "MICROS";
}

/** What a program gets, unless an option asks for text. A variant's values may be anything. */
export function valueTypeOf(type: Type): ValueType | undefined {
  const family = familyOf(type);
  if (family === "integer") return type.kind.endsWith("64") ? "bigint" : "number";
  if (family === "time") return unitOf(type) === "MILLIS" ? "number" : "bigint";
  if (family === "float" || family === "decimal") return "number";
  if (family === "timestamp" || family === "date") return "date";
  if (family === "boolean" || isVoid(type)) return isVoid(type) ? "null" : "boolean";
  return family === "text" ? "string" : family === "variant" ? undefined : "object";
}

const STORED_AS: Readonly<Record<string, Scalar>> = { whole: "double", null: "string" };

export function typeName(type: Type): string {
  if (type.kind === "decimal") return `decimal(${type.precision},${type.scale})`;
  if (type.kind === "fixed") return `binary(${type.length})`;
  if (type.kind !== "geometry" && type.kind !== "geography") return STORED_AS[type.kind] ?? type.kind;
  const { kind, crs = "", edges } = type;
  return edges ? `${kind}(${crs};${edges})` : crs ? `${kind}(${crs})` : kind;
}

/** The type in the form that a save takes. */
export function writtenType(type: Type): ColumnType {
  if (type.kind === "struct") return Object.fromEntries(type.fields.map(([name, field]) => [name, writtenType(field)]));
  if (type.kind === "map") return [writtenType(type.key), writtenType(type.value)];
  return type.kind === "list" ? [writtenType(type.item)] : (typeName(type) as ColumnType);
}

function parseScalar(written: string): Type | undefined {
  const scalar = SCALAR_TYPES.find((kind) => kind === written);
  if (scalar) return { kind: scalar };
  const [, precision, scale] = /^decimal\((\d+), ?(\d+)\)$/.exec(written)?.map(Number) ?? [];
  if (precision >= 1 && precision <= MAX_PRECISION && scale <= precision) return { kind: "decimal", precision, scale };
  const [, length] = /^binary\(([1-9]\d{0,8})\)$/.exec(written) ?? [];
  if (length) return { kind: "fixed", length: Number(length) };
  const [, kind, crs, edges] = /^(geometry|geography)(?:\((.*?)(?:;([A-Z]+))?\))?$/s.exec(written) ?? [];
  return kind ? { kind: kind as "geometry", crs: crs || undefined, edges } : undefined;
}

export function parseType(written: unknown, path: string): Type {
  const scalar = typeof written === "string" && parseScalar(written);
  if (scalar) return scalar;
  if (Array.isArray(written) && (written.length === 1 || written.length === 2)) {
    const [first, second] = written.map((part) => parseType(part, `${path}[]`));
    return second ? { kind: "map", key: first, value: second } : { kind: "list", item: first };
  }
  if (hasFields(written)) {
    const fields = Object.entries(written).map(([name, type]) => [name, parseType(type, pathTo(path, name))] as const);
    return { kind: "struct", fields };
  }
  const choices = `${SCALAR_TYPES.join(", ")}, decimal(precision,scale) up to ${MAX_PRECISION} digits, binary(length), [item], [key, value] or an object`;
  throw new Error(`Bad column type ${preview(written)} at ${path}: expected ${choices}.`);
}

export function sameStorage(a: Type, b: Type): boolean {
  const stored = (type: Type): string =>
    JSON.stringify(type, (key, value) =>
      key === "inferred" ? undefined : key === "kind" ? (STORED_AS[value] ?? value) : value,
    );
  return stored(a) === stored(b);
}

type Combine = (a: Type, b: Type, path: string) => Type;

/** Combines two lists, maps or structs part by part. A struct gets the fields of both. */
export function combineParts(a: Type, b: Type, path: string, combine: Combine): Type | undefined {
  if (a.kind === "list" && b.kind === "list") return { kind: "list", item: combine(a.item, b.item, `${path}[]`) };
  if (a.kind === "map" && b.kind === "map") {
    return { kind: "map", key: combine(a.key, b.key, `${path}[key]`), value: combine(a.value, b.value, `${path}[]`) };
  }
  if (a.kind !== "struct" || b.kind !== "struct") return undefined;
  const fields = new Map(a.fields);
  for (const [name, type] of b.fields) fields.set(name, combine(fields.get(name) ?? NULL, type, pathTo(path, name)));
  return { kind: "struct", fields: [...fields] };
}

/** What inferred values can also be stored as. Each value is still checked when it is written. */
const CONVERSIONS: Partial<Record<Type["kind"], readonly Family[]>> = {
  whole: ["integer", "decimal", "time"],
  double: ["decimal"],
  int64: ["float", "decimal", "time"],
  string: ["decimal", "date", "timestamp"],
  timestamp: ["date"],
  struct: ["interval"],
};

export function converts(inferred: Type, to: Type): boolean {
  const family = familyOf(to);
  return family === "variant" || family === familyOf(inferred) || !!CONVERSIONS[inferred.kind]?.includes(family);
}
