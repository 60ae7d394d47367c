import { SCALAR_TYPES } from "@hibana/core/services/column-types";
import { preview } from "@hibana/records";
import { PermanentError } from "@hibana/task";
import { type Fields, hasFields } from "../fields.ts";

const MAX_FIELDS = 10_000;
const MAX_DEPTH = 100;

/** `null` has had no value yet. `whole` is stored as a double, but has had only integers, so it can join an `int64`. */
export type Scalar = (typeof SCALAR_TYPES)[number] | "null" | "whole";

/** A column's type, as plain data. Every value may be null. */
export type Type =
  | { readonly kind: Scalar }
  | { readonly kind: "decimal"; readonly precision: number; readonly scale: number }
  | { readonly kind: "list"; readonly item: Type }
  | { readonly kind: "map"; readonly key: Type; readonly value: Type }
  | Struct;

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

/** Parquet has no struct without fields, so one gets this field, which is always null and is not read back. */
export const PLACEHOLDER = "__empty__";

export function pathTo(path: string, name: string): string {
  return path === "" ? name : `${path}.${name}`;
}

export function typeName(type: Type): string {
  if (type.kind === "decimal") return `decimal(${type.precision},${type.scale})`;
  return type.kind === "whole" ? "double" : type.kind;
}

export function parseType(written: unknown, path: string): Type {
  const scalar = SCALAR_TYPES.find((kind) => kind === written);
  if (scalar) return { kind: scalar };
  const [, precision, scale] =
    (typeof written === "string" && /^decimal\((\d+), ?(\d+)\)$/.exec(written)?.map(Number)) || [];
  if (precision >= 1 && precision <= 38 && scale <= precision) return { kind: "decimal", precision, scale };
  if (Array.isArray(written) && (written.length === 1 || written.length === 2)) {
    const [first, second] = written.map((part) => parseType(part, `${path}[]`));
    return second ? { kind: "map", key: first, value: second } : { kind: "list", item: first };
  }
  if (hasFields(written)) {
    const fields = Object.entries(written).map(([name, type]) => [name, parseType(type, pathTo(path, name))] as const);
    return { kind: "struct", fields };
  }
  const choices = `${SCALAR_TYPES.join(", ")}, decimal(precision,scale) up to 38 digits, [item], [key, value] or an object`;
  throw new Error(`Bad column type ${preview(written)} at ${path}: expected ${choices}.`);
}

/** The mixes that one column can hold without loss. */
const WIDER: Readonly<Record<string, Scalar>> = {
  "double whole": "double",
  "int64 whole": "int64",
  "string timestamp": "string",
};

function mergeStructs(a: Struct, b: Struct, path: string): Struct {
  const fields = new Map(a.fields);
  for (const [name, type] of b.fields) fields.set(name, merge(fields.get(name) ?? NULL, type, pathTo(path, name)));
  checkFieldCount(fields.size, path);
  return { kind: "struct", fields: [...fields] };
}

export function merge(a: Type, b: Type, path: string): Type {
  if (a.kind === "null" || b.kind === "null") return a.kind === "null" ? b : a;
  if (a.kind === "struct" && b.kind === "struct") return mergeStructs(a, b, path);
  if (a.kind === "list" && b.kind === "list") return { kind: "list", item: merge(a.item, b.item, `${path}[]`) };
  if (a.kind === "map" && b.kind === "map") {
    return { kind: "map", key: merge(a.key, b.key, `${path}[key]`), value: merge(a.value, b.value, `${path}[]`) };
  }
  if (a.kind === b.kind) return a;
  const kinds = [a.kind, b.kind].sort();
  const kind = WIDER[kinds.join(" ")];
  if (kind) return { kind };
  const both = [a, b].map(typeName).sort().join(" and ");
  throw new PermanentError(
    `The Parquet column "${path}" has both ${both} values. Convert them to one type, or give a "schema".`,
  );
}

const STORED_AS: Readonly<Record<string, Scalar>> = { whole: "double", null: "string" };

export function sameStorage(a: Type, b: Type): boolean {
  const stored = (type: Type): string =>
    JSON.stringify(type, (key, value) => (key === "kind" ? (STORED_AS[value] ?? value) : value));
  return stored(a) === stored(b);
}

export function isList(value: unknown): value is Iterable<unknown> {
  return Array.isArray(value) || value instanceof Set || (ArrayBuffer.isView(value) && Symbol.iterator in value);
}

function kindOf(value: unknown, path: string): Scalar | "list" | "map" | "struct" {
  if (typeof value === "string") return "string";
  if (typeof value === "number") return Number.isSafeInteger(value) ? "whole" : "double";
  if (value === null || value === undefined) return "null";
  if (typeof value === "boolean") return "boolean";
  if (typeof value === "bigint") return "int64";
  if (value instanceof Date) return "timestamp";
  if (value instanceof Uint8Array) return "binary";
  if (value instanceof Map) return "map";
  if (isList(value)) return "list";
  if (hasFields(value) && !(value instanceof Promise)) return "struct";
  throw new PermanentError(`The Parquet column "${path}" cannot hold ${preview(value)}.`);
}

function checkFieldCount(count: number, path: string): void {
  if (count <= MAX_FIELDS) return;
  throw new PermanentError(
    `"${path || "The record"}" has over ${MAX_FIELDS} different fields. Use a Map where keys are data.`,
  );
}

/** Each field's values, by row. A row that lacks the field leaves a hole. */
export type Lanes = ReadonlyMap<string, readonly unknown[]>;

export function lanesOf(records: readonly object[], path = ""): Lanes {
  const columns = new Map<string, unknown[]>();
  // The field last seen at each position, which spares a look-up while records have one shape.
  const names: string[] = [];
  const lanes: unknown[][] = [];
  for (let row = 0; row < records.length; row++) {
    const record = records[row] as Fields;
    let index = 0;
    for (const name in record) {
      if (!Object.hasOwn(record, name)) continue;
      if (name !== names[index]) {
        names[index] = name;
        lanes[index] = columns.get(name) ?? [];
        checkFieldCount(columns.set(name, lanes[index]).size, path);
      }
      lanes[index++][row] = record[name];
    }
  }
  return columns;
}

export function inferStruct(lanes: Lanes, path = "", depth = 0): Struct {
  return {
    kind: "struct",
    fields: Array.from(lanes, ([name, values]) => [name, infer(values, pathTo(path, name), depth)]),
  };
}

/** The narrowest type that holds all the values. */
function infer(values: readonly unknown[], path: string, depth: number): Type {
  if (depth > MAX_DEPTH) throw new PermanentError(`A record is circular, or nested over ${MAX_DEPTH} levels deep.`);
  const kinds = new Set<ReturnType<typeof kindOf>>();
  let previous = "";
  for (const value of values) {
    const kind = kindOf(value, path);
    if (kind !== previous) kinds.add(kind);
    previous = kind;
  }
  const types = Array.from(kinds, (kind): Type => {
    if (kind !== "list" && kind !== "map" && kind !== "struct") return { kind };
    const own = kinds.size === 1 ? values : values.filter((value) => kindOf(value, path) === kind);
    if (kind === "struct") return inferStruct(lanesOf(own as object[], path), path, depth + 1);
    const items = (own as Iterable<unknown>[]).flatMap((list) => (Array.isArray(list) ? list : [...list]));
    if (kind === "list") return { kind, item: infer(items, `${path}[]`, depth + 1) };
    const [key, value] = [0, 1].map((side) =>
      infer(
        items.map((entry) => entry[side]),
        `${path}[]`,
        depth + 1,
      ),
    );
    return { kind, key, value };
  });
  return types.reduce((a, b) => merge(a, b, path), NULL);
}
