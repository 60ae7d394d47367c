import type { SchemaElement } from "hyparquet";
import { familyOf, PLACEHOLDER, type Struct, type Type, unitOf } from "./types.ts";

type Element = Omit<SchemaElement, "name">;

const text = { type: "BYTE_ARRAY", converted_type: "UTF8", logical_type: { type: "STRING" } } as const;

const fixed = (type_length: number): Element => ({ type: "FIXED_LEN_BYTE_ARRAY", type_length });

const ELEMENTS: Partial<Record<Type["kind"], Element>> = {
  null: text,
  unknown: { type: "INT32", logical_type: { type: "NULL" } },
  string: text,
  json: { type: "BYTE_ARRAY", converted_type: "JSON", logical_type: { type: "JSON" } },
  enum: { type: "BYTE_ARRAY", converted_type: "ENUM", logical_type: { type: "ENUM" } },
  bson: { type: "BYTE_ARRAY", converted_type: "BSON", logical_type: { type: "BSON" } },
  uuid: { ...fixed(16), logical_type: { type: "UUID" } },
  binary: { type: "BYTE_ARRAY" },
  boolean: { type: "BOOLEAN" },
  int32: { type: "INT32" },
  int64: { type: "INT64" },
  float16: { ...fixed(2), logical_type: { type: "FLOAT16" } },
  float: { type: "FLOAT" },
  double: { type: "DOUBLE" },
  whole: { type: "DOUBLE" },
  date: { type: "INT32", converted_type: "DATE" },
  "timestamp(int96)": { type: "INT96" },
  interval: { ...fixed(12), converted_type: "INTERVAL" },
};

function scalarElement(type: Type): Element {
  if (type.kind === "fixed") return fixed(type.length);
  if (type.kind === "decimal") {
    const { precision, scale } = type;
    const stored = precision > 18 ? fixed(precision > 38 ? 32 : 16) : ({ type: "INT64" } as const);
    return { ...stored, converted_type: "DECIMAL", precision, scale };
  }
  if (type.kind === "geometry" || type.kind === "geography") {
    const logical = { type: type.kind.toUpperCase(), crs: type.crs, algorithm: type.edges };
    return { type: "BYTE_ARRAY", logical_type: logical as never };
  }
  const known = ELEMENTS[type.kind];
  if (known) return known;
  if (familyOf(type) === "integer") {
    const [, unsigned, bits] = /^(u?)int(\d+)$/.exec(type.kind) as string[];
    // hyparquet-writer gives a logical type's bit width the wrong Thrift type, which other readers refuse.
    return {
      type: bits === "64" ? "INT64" : "INT32",
      converted_type: `${unsigned.toUpperCase()}INT_${bits}` as "INT_8",
    };
  }
  const [name, unit] = [familyOf(type) === "time" ? "TIME" : "TIMESTAMP", unitOf(type)] as const;
  return {
    type: name === "TIME" && unit === "MILLIS" ? "INT32" : "INT64",
    ...(unit !== "NANOS" && { converted_type: `${name}_${unit}` as const }),
    ...(!type.kind.includes("_legacy") && {
      logical_type: { type: name, isAdjustedToUTC: !type.kind.includes("_ntz"), unit },
    }),
  };
}

export function storedFields({ fields }: Struct): Struct["fields"] {
  return fields.length > 0 ? fields : [[PLACEHOLDER, { kind: "null" }]];
}

/** A type as a file's footer lists it. */
export function elementsOf(
  name: string,
  type: Type,
  repetition_type: "OPTIONAL" | "REQUIRED" = "OPTIONAL",
): SchemaElement[] {
  const own = { name, repetition_type };
  switch (type.kind) {
    case "struct": {
      const fields = storedFields(type);
      return [{ ...own, num_children: fields.length }, ...fields.flatMap(([field, child]) => elementsOf(field, child))];
    }
    case "list":
      return [
        { ...own, converted_type: "LIST", num_children: 1 },
        { name: "list", repetition_type: "REPEATED", num_children: 1 },
        ...elementsOf("element", type.item),
      ];
    case "map":
      return [
        { ...own, converted_type: "MAP", num_children: 1 },
        { name: "key_value", repetition_type: "REPEATED", num_children: 2 },
        ...elementsOf("key", type.key, "REQUIRED"),
        ...elementsOf("value", type.value),
      ];
    case "variant":
      return [
        { ...own, logical_type: { type: "VARIANT" }, num_children: 2 },
        ...["metadata", "value"].flatMap((part) => elementsOf(part, { kind: "binary" }, "REQUIRED")),
      ];
    default:
      return [{ ...own, ...scalarElement(type) }];
  }
}
