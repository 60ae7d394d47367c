import { preview } from "@hibana/records";
import { PermanentError } from "@hibana/task";
import type { SchemaElement } from "hyparquet";
import { type Fields, fieldOf, hasFields, recordFromCells } from "../fields.ts";
import { assertEncodable } from "../write/lines.ts";
import { NANOS_PER_DAY, nanosOf, unscaledDecimal } from "./exact.ts";
import { isList, PLACEHOLDER, pathTo, type Scalar, type Struct, type Type, typeName } from "./types.ts";

/** Gives what the writer stores, or `undefined` for a value that does not fit. */
type ToStored = (value: unknown) => unknown;

function inRange(value: unknown, bits: number): bigint | undefined {
  const whole = typeof value === "bigint" ? value : Number.isSafeInteger(value) ? BigInt(value as number) : undefined;
  return whole !== undefined && BigInt.asIntN(bits, whole) === whole ? whole : undefined;
}

function ticks(value: unknown, nanosPerTick: bigint): bigint | undefined {
  const nanos = nanosOf(value);
  return nanos === undefined || nanos % nanosPerTick !== 0n ? undefined : inRange(nanos / nanosPerTick, 64);
}

const storeMicros: ToStored = (value) =>
  value instanceof Date && !Number.isNaN(value.getTime()) ? BigInt(value.getTime()) * 1000n : ticks(value, 1000n);

const asNumber = (whole: bigint | undefined): number | undefined => (whole === undefined ? undefined : Number(whole));

const storeNumber: ToStored = (value) => {
  if (typeof value === "number") return value;
  return typeof value === "bigint" && Number.isSafeInteger(Number(value)) ? Number(value) : undefined;
};

const storeText: ToStored = (value) => {
  if (typeof value !== "string") return value instanceof Date ? (value.toJSON() ?? undefined) : undefined;
  assertEncodable(value);
  return value;
};

const text = { type: "BYTE_ARRAY", converted_type: "UTF8", logical_type: { type: "STRING" } } as const;

function timestamp(unit: "MICROS" | "NANOS"): Omit<SchemaElement, "name"> {
  return { type: "INT64", logical_type: { type: "TIMESTAMP", isAdjustedToUTC: true, unit } };
}

const scalars: Readonly<Record<Scalar, readonly [Omit<SchemaElement, "name">, ToStored]>> = {
  null: [text, () => undefined],
  string: [text, storeText],
  boolean: [{ type: "BOOLEAN" }, (value) => (typeof value === "boolean" ? value : undefined)],
  int32: [{ type: "INT32" }, (value) => (value === (Number(value) | 0) ? value : asNumber(inRange(value, 32)))],
  int64: [{ type: "INT64" }, (value) => inRange(value, 64)],
  float: [{ type: "FLOAT" }, (value) => (typeof value === "number" ? Math.fround(value) : undefined)],
  double: [{ type: "DOUBLE" }, storeNumber],
  whole: [{ type: "DOUBLE" }, storeNumber],
  binary: [{ type: "BYTE_ARRAY" }, (value) => (value instanceof Uint8Array ? value : undefined)],
  date: [{ type: "INT32", converted_type: "DATE" }, (value) => asNumber(ticks(value, NANOS_PER_DAY))],
  timestamp: [{ ...timestamp("MICROS"), converted_type: "TIMESTAMP_MICROS" }, storeMicros],
  "timestamp(ns)": [timestamp("NANOS"), (value) => ticks(value, 1n)],
};

export function storedFields({ fields }: Struct): Struct["fields"] {
  return fields.length > 0 ? fields : [[PLACEHOLDER, { kind: "null" }]];
}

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
    case "decimal": {
      const { precision, scale } = type;
      const stored =
        precision > 18 ? ({ type: "FIXED_LEN_BYTE_ARRAY", type_length: 16 } as const) : ({ type: "INT64" } as const);
      return [{ ...own, ...stored, converted_type: "DECIMAL", precision, scale }];
    }
    default:
      return [{ ...own, ...scalars[type.kind][0] }];
  }
}

/** Refuses a field that the type lacks, which would otherwise be lost. */
export function fieldChecker({ fields }: Struct, path: string): (record: Fields) => void {
  const names = new Set(fields.map(([name]) => name));
  return (record) => {
    const extra = Object.keys(record).find((name) => !names.has(name) && record[name] !== undefined);
    if (extra !== undefined)
      throw new PermanentError(`A record has the field "${pathTo(path, extra)}", which the "schema" lacks.`);
  };
}

function unchecked(type: Type, path: string, isFixed: boolean): ToStored {
  switch (type.kind) {
    case "struct": {
      const fields = storedFields(type).map(([name, child]) => ({
        name,
        store: storer(child, pathTo(path, name), isFixed),
      }));
      const build = recordFromCells(fields.map(({ name }) => name));
      const check = fieldChecker(type, path);
      return (value) => {
        if (!hasFields(value)) return undefined;
        if (isFixed) check(value);
        return build(fields.map(({ name, store }) => store(fieldOf(value, name))));
      };
    }
    case "list": {
      const store = storer(type.item, `${path}[]`, isFixed);
      return (value) => (isList(value) ? Array.from(value, store) : undefined);
    }
    case "map": {
      const [storeKey, storeValue] = [
        storer(type.key, `${path}[key]`, isFixed),
        storer(type.value, `${path}[]`, isFixed),
      ];
      return (value) => {
        const entries = value instanceof Map ? [...value] : hasFields(value) ? Object.entries(value) : undefined;
        const stored = entries?.map(([key, item]) => ({ key: storeKey(key), value: storeValue(item) }));
        return stored?.some(({ key }) => key === null) ? undefined : stored;
      };
    }
    case "decimal":
      return (value) =>
        typeof value === "object" ? undefined : unscaledDecimal(String(value), type.precision, type.scale);
    default:
      return scalars[type.kind][1];
  }
}

/** Turns a column's values into what the writer stores. It never rounds or wraps, except for `float`. */
export function storer(type: Type, path: string, isFixed: boolean): ToStored {
  const store = unchecked(type, path, isFixed);
  return (value) => {
    if (value === null || value === undefined) return null;
    const stored = store(value);
    if (stored !== undefined) return stored;
    throw new PermanentError(
      `The Parquet column "${path}" is of type ${typeName(type)}, which cannot hold ${preview(value)} exactly.`,
    );
  };
}
