import { PermanentError } from "@hibana/task";
import type { SchemaTree } from "hyparquet";
import { isListLike, isMapLike } from "hyparquet/src/schema.js";
import { PLACEHOLDER, type Scalar, type Type } from "./types.ts";

/** By physical type and annotation. */
const SCALARS: Readonly<Record<string, Scalar>> = {
  BOOLEAN: "boolean",
  INT32: "int32",
  "INT32 INT_32": "int32",
  "INT32 DATE": "date",
  INT64: "int64",
  "INT64 INT_64": "int64",
  "INT64 TIMESTAMP_MICROS": "timestamp",
  "INT64 TIMESTAMP_MILLIS": "timestamp",
  "INT64 TIMESTAMP": "timestamp",
  INT96: "timestamp",
  FLOAT: "float",
  DOUBLE: "double",
  BYTE_ARRAY: "binary",
  "BYTE_ARRAY UTF8": "string",
  "BYTE_ARRAY STRING": "string",
};

/** The type to write so that other tools read new parts together with one of this schema. */
export function storedType(node: SchemaTree): Type {
  const { name, type, converted_type, logical_type: logical, precision = 0, scale = 0 } = node.element;
  const annotation = converted_type ?? logical?.type;
  const [entries] = node.children;
  if (isListLike(node)) {
    return { kind: "list", item: storedType(entries.children.length === 1 ? entries.children[0] : entries) };
  }
  if (isMapLike(node))
    return { kind: "map", key: storedType(entries.children[0]), value: storedType(entries.children[1]) };
  if (!type && !annotation) {
    const fields = node.children.filter(({ element }) => element.name !== PLACEHOLDER);
    return { kind: "struct", fields: fields.map((child) => [child.element.name, storedType(child)]) };
  }
  if (annotation === "DECIMAL" && precision <= 38) return { kind: "decimal", precision, scale };
  if (logical?.type === "TIMESTAMP" && logical.unit === "NANOS") return { kind: "timestamp(ns)" };
  const kind = SCALARS[annotation ? `${type} ${annotation}` : `${type}`];
  if (kind) return { kind };
  throw new PermanentError(`Its column "${name}" is of type ${annotation ?? type}, which Hibana does not write.`);
}
