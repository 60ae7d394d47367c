import type { ParquetType } from "hyparquet";
import {
  ConvertedTypes,
  EdgeInterpolationAlgorithms,
  FieldRepetitionTypes,
  ParquetTypes,
} from "hyparquet/src/constants.js";
import { type SchemaElement, textOf } from "./thrift.ts";
import { NULL, PLACEHOLDER, type Scalar, type Type } from "./types.ts";

/** How many optional or repeated fields, and how many repeated ones, lie on the way to a place in the schema. */
export interface Levels {
  readonly definition: number;
  readonly repetition: number;
}

/** A value of a file's records, with the groups that only spell a list or a map left out. */
export interface Field {
  readonly name: string;
  readonly type: Type;
  /** The levels at which it is present. A list's items are one deeper in both. */
  readonly levels: Levels;
  readonly isOptional: boolean;
  /** A struct's or a variant's fields, a list's item, or a map's key and value. */
  readonly children: readonly Field[];
  /** Only a leaf has these. `index` is its place among the chunks of a row group. */
  readonly stored?: { readonly index: number; readonly physical: ParquetType; readonly width: number };
}

export type Leaf = Required<Field>;

interface Node {
  readonly name: string;
  readonly element: SchemaElement;
  readonly repetition: string;
  readonly children: readonly Node[];
  readonly index: number;
}

const BY_ANNOTATION: Readonly<Record<string, Scalar>> = {
  field_1: "string",
  field_4: "enum",
  field_6: "date",
  field_11: "unknown",
  field_12: "json",
  field_13: "bson",
  field_14: "uuid",
  field_15: "float16",
  UTF8: "string",
  ENUM: "enum",
  DATE: "date",
  JSON: "json",
  BSON: "bson",
  INTERVAL: "interval",
  // With no logical type beside these, Spark takes a time to be in UTC and DuckDB does not. So a copy adds none.
  TIME_MILLIS: "time_legacy(ms)",
  TIME_MICROS: "time_legacy",
  TIMESTAMP_MILLIS: "timestamp_legacy(ms)",
  TIMESTAMP_MICROS: "timestamp_legacy",
};

/** The kind without an annotation, and the bytes of a decoded value, where all have as many. */
const PHYSICAL: Readonly<Record<ParquetType, readonly [Scalar, number]>> = {
  BOOLEAN: ["boolean", 1],
  INT32: ["int32", 4],
  INT64: ["int64", 8],
  INT96: ["timestamp(int96)", 12],
  FLOAT: ["float", 4],
  DOUBLE: ["double", 8],
  BYTE_ARRAY: ["binary", 0],
  FIXED_LEN_BYTE_ARRAY: ["binary", 0],
};

const convertedOf = (element: SchemaElement): string => ConvertedTypes[element.field_6 ?? -1] ?? "";

function scalarOf(element: SchemaElement, physical: ParquetType): Type {
  const { field_10: logical = {}, field_7: scale = 0, field_8: precision = 38 } = element;
  const { field_5: decimal, field_7: time, field_8: timestamp, field_10: integer } = logical;
  const [converted, clock, geo] = [convertedOf(element), time ?? timestamp, logical.field_17 ?? logical.field_18];
  if (decimal || converted === "DECIMAL")
    return { kind: "decimal", precision: decimal?.field_2 ?? precision, scale: decimal?.field_1 ?? scale };
  if (clock) {
    const unit = clock.field_2.field_1 ? "(ms)" : clock.field_2.field_2 ? "" : "(ns)";
    return { kind: `${time ? "time" : "timestamp"}${clock.field_1 ? "" : "_ntz"}${unit}` };
  }
  if (integer) return { kind: `${integer.field_2 ? "" : "u"}int${integer.field_1}` as Scalar };
  if (/^U?INT_/.test(converted)) return { kind: converted.replace("_", "").toLowerCase() as Scalar };
  if (geo) {
    const [crs, edges] = [geo.field_1 && textOf(geo.field_1), EdgeInterpolationAlgorithms[geo.field_2 ?? -1]];
    return { kind: logical.field_17 ? "geometry" : "geography", crs, edges };
  }
  const kind = BY_ANNOTATION[Object.keys(logical)[0]] ?? BY_ANNOTATION[converted];
  if (kind) return { kind };
  return physical === "FIXED_LEN_BYTE_ARRAY"
    ? { kind: "fixed", length: element.field_2 ?? 0 }
    : { kind: PHYSICAL[physical][0] };
}

/** Whether a list's repeated node is itself the item, by the format's rules for older writers. */
function isItem(repeated: Node, list: Node): boolean {
  if (repeated.children.length !== 1 || repeated.children[0].repetition === "REPEATED") return true;
  return repeated.name === "array" || repeated.name === `${list.name}_tuple`;
}

const deeper = (levels: Levels): Levels => ({ definition: levels.definition + 1, repetition: levels.repetition + 1 });

function listOf(name: string, levels: Levels, isOptional: boolean, item: Field): Field {
  return { name, type: { kind: "list", item: item.type }, levels, isOptional, children: [item] };
}

/** The node's value where it is present, which for a repeated node is one item. */
function presentOf(node: Node, levels: Levels, isOptional: boolean): Field {
  const { name, element, index } = node;
  const [converted, logical, [inner]] = [convertedOf(element), element.field_10, node.children];
  const own = { name, levels, isOptional };
  if (!inner && element.field_1 !== undefined) {
    const physical = ParquetTypes[element.field_1];
    const width = physical === "FIXED_LEN_BYTE_ARRAY" ? (element.field_2 ?? 0) : PHYSICAL[physical][1];
    return { ...own, type: scalarOf(element, physical), children: [], stored: { index, physical, width } };
  }
  const repeats = node.children.length === 1 && inner.repetition === "REPEATED";
  if (repeats && (converted === "LIST" || logical?.field_3)) {
    const item = isItem(inner, node)
      ? presentOf(inner, deeper(levels), false)
      : fieldOf(inner.children[0], deeper(levels));
    return listOf(name, levels, isOptional, item);
  }
  if (repeats && (converted.startsWith("MAP") || logical?.field_2) && [1, 2].includes(inner.children.length)) {
    const children = inner.children.map((child) => fieldOf(child, deeper(levels)));
    return { ...own, type: { kind: "map", key: children[0].type, value: children[1]?.type ?? NULL }, children };
  }
  const children = node.children.map((child) => fieldOf(child, levels));
  const fields = children.filter((child) => child.name !== PLACEHOLDER).map(({ name, type }) => [name, type] as const);
  return { ...own, type: logical?.field_16 ? { kind: "variant" } : { kind: "struct", fields }, children };
}

function fieldOf(node: Node, parent: Levels): Field {
  if (node.repetition === "REPEATED") return listOf(node.name, parent, false, presentOf(node, deeper(parent), false));
  const isOptional = node.repetition === "OPTIONAL";
  return presentOf(node, isOptional ? { ...parent, definition: parent.definition + 1 } : parent, isOptional);
}

/** A file's records, from the flat list in its footer. */
export function rootOf(elements: readonly SchemaElement[]): Field {
  let [next, leaves] = [0, 0];
  const nodeOf = (): Node => {
    const element = elements[next++];
    const { field_3: repetition = 0, field_4: name, field_5: count = 0 } = element;
    const index = count === 0 && element.field_1 !== undefined && next > 1 ? leaves++ : -1;
    const children: Node[] = [];
    while (children.length < count) children.push(nodeOf());
    return { name: textOf(name), element, repetition: FieldRepetitionTypes[repetition], children, index };
  };
  const root = nodeOf();
  return presentOf({ ...root, element: { field_4: root.element.field_4 } }, { definition: 0, repetition: 0 }, false);
}

export function leavesOf(field: Field): Leaf[] {
  return field.stored ? [field as Leaf] : field.children.flatMap(leavesOf);
}
