import type { ColumnTypes } from "@hibana/core";
import { nanosOf, preview, scalarOf } from "@hibana/records";
import { PermanentError } from "@hibana/task";
import { type Fields, hasFields } from "../fields.ts";
import { fitTest, isList } from "./to-stored.ts";
import {
  combineParts,
  converts,
  NULL,
  parseType,
  pathTo,
  type Scalar,
  type Struct,
  sameStorage,
  type Type,
  typeName,
} from "./types.ts";
import { widen } from "./widen.ts";

const MAX_FIELDS = 10_000;
const MAX_DEPTH = 100;

/** The mixes that one column can hold without loss. */
const WIDER: Readonly<Record<string, Scalar>> = {
  "double whole": "double",
  "int64 whole": "int64",
  "string timestamp": "string",
  "string timestamp(ns)": "string",
  "timestamp timestamp(ns)": "timestamp(ns)",
};

/** A kept type that only nulls have fitted. */
const isBlank = ({ kind, inferred }: Type): boolean => kind !== "variant" && inferred?.kind === "null";

/** The type that holds the values of both. A kept type lasts while all the values fit it. */
export function merge(a: Type, b: Type, path: string): Type {
  if (a.kind === "null" || b.kind === "null") return a.kind === "null" ? b : a;
  if (a.inferred && b.inferred && sameStorage(a, b)) return { ...a, inferred: merge(a.inferred, b.inferred, path) };
  if (isBlank(a) || isBlank(b)) return isBlank(a) ? b : a;
  if (a.inferred || b.inferred) return merge(a.inferred ?? a, b.inferred ?? b, path);
  const parts = combineParts(a, b, path, merge);
  if (parts?.kind === "struct") checkFieldCount(parts.fields.length, path);
  if (parts || a.kind === b.kind) return parts ?? a;
  const kind = WIDER[[a.kind, b.kind].sort().join(" ")];
  if (kind) return { kind };
  const both = [a, b].map(typeName).sort().join(" and ");
  throw new PermanentError(
    `The Parquet column "${path}" has both ${both} values. Convert them to one type, or give a "schema".`,
  );
}

function kindOf(value: unknown, path: string): Scalar | "list" | "map" | "struct" {
  if (typeof value === "string") return "string";
  if (typeof value === "number") return Number.isSafeInteger(value) ? "whole" : "double";
  if (value === null || value === undefined) return "null";
  if (typeof value === "boolean") return "boolean";
  if (typeof value === "bigint") return "int64";
  if (value instanceof Date) return nanosOf(value) % 1000 === 0 ? "timestamp" : "timestamp(ns)";
  if (value instanceof Uint8Array) return "binary";
  if (value instanceof Map) return "map";
  if (isList(value)) return "list";
  const scalar = scalarOf(value);
  if (scalar !== value) return kindOf(scalar, path);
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

/** Finds the types of a save's columns from its records, and from the Parquet files that those were read from. */
export class Inference {
  /** The files' columns, as one struct. */
  readonly source: Type;
  /** Their fields at any depth, for one that has been moved. The shallowest of a name counts. */
  readonly #byName = new Map<string, Type>();
  /** Where joined tables give one name types with nothing in common, those that `source` lacks. */
  readonly #rivals = new Map<string, Type[]>();

  constructor(sources: readonly ColumnTypes[]) {
    const keepFirst = (first: Type, rival: Type, path: string): Type => {
      this.#rivals.set(path, [...(this.#rivals.get(path) ?? []), rival]);
      return first;
    };
    this.source = sources.map((types) => parseType(types, "")).reduce((a, b) => widen(a, b, keepFirst), NULL);
    const queue = [this.source];
    for (const type of queue) {
      if (type.kind === "list") queue.push(type.item);
      if (type.kind === "map") queue.push(type.value);
      for (const [name, field] of type.kind === "struct" ? type.fields : []) {
        if (!this.#byName.has(name)) this.#byName.set(name, field);
        queue.push(field);
      }
    }
  }

  struct(lanes: Lanes, former: Type = this.source, path = "", depth = 0): Struct {
    const formerFields = new Map(former.kind === "struct" ? former.fields : []);
    const typeOf = (name: string, values: readonly unknown[]): Type => {
      const at = pathTo(path, name);
      const fitted = (candidate: Type): Type => this.#infer(values, candidate, at, depth);
      const type = fitted(formerFields.get(name) ?? this.#byName.get(name) ?? NULL);
      const rivals = type.inferred ? [] : (this.#rivals.get(at) ?? []);
      return rivals.map(fitted).find(({ inferred }) => inferred) ?? type;
    };
    return { kind: "struct", fields: Array.from(lanes, ([name, values]) => [name, typeOf(name, values)]) };
  }

  /** The former type if the values fit it, and otherwise the narrowest that holds them all. */
  #infer(values: readonly unknown[], former: Type, path: string, depth: number): Type {
    if (depth > MAX_DEPTH) throw new PermanentError(`A record is circular, or nested over ${MAX_DEPTH} levels deep.`);
    if (former.kind === "variant" && values.every(fitTest(former))) return { ...former, inferred: NULL };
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
      if (kind === "struct") return this.struct(lanesOf(own as object[], path), former, path, depth + 1);
      const items = (own as Iterable<unknown>[]).flatMap((list) => (Array.isArray(list) ? list : [...list]));
      const inside = (all: readonly unknown[], type: Type): Type => this.#infer(all, type, `${path}[]`, depth + 1);
      if (kind === "list") return { kind, item: inside(items, former.kind === kind ? former.item : NULL) };
      const { key = NULL, value = NULL } = former.kind === kind ? former : {};
      const side = (index: number): unknown[] => items.map((entry) => entry[index]);
      return { kind, key: inside(side(0), key), value: inside(side(1), value) };
    });
    const inferred = types.reduce((a, b) => merge(a, b, path), NULL);
    if (former.kind === "null") return inferred;
    if (inferred.kind === "null") return { ...former, inferred };
    if (former.kind === "struct" || former.kind === "list" || former.kind === "map") return inferred;
    const isOwn = former.kind !== "int64" && sameStorage(inferred, former);
    return isOwn || (converts(inferred, former) && values.every(fitTest(former))) ? { ...former, inferred } : inferred;
  }
}
