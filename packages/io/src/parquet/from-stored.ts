import type { ParquetOptions } from "@hibana/core";
import type { SchemaElement, SchemaTree } from "hyparquet";
import { isListLike, isMapLike } from "hyparquet/src/schema.js";
import { type Fields, setField } from "../fields.ts";
import { decimalText, timestampValue } from "./exact.ts";
import { PLACEHOLDER } from "./types.ts";

// hyparquet would round decimals and timestamps, turn a map's keys into text, and share one object among equal rows.
// So those annotations are taken off the schema that it is given, and the raw values are converted here.

/** `undefined` where values are right as they are. */
export type Convert = ((value: unknown) => unknown) | undefined;

type Timestamps = NonNullable<ParquetOptions["timestamps"]>;

const NANOS_PER_TICK = { MILLIS: 1_000_000n, MICROS: 1000n, NANOS: 1n };
const MILLIS_PER_DAY = 86_400_000;
const JULIAN_DAY_OF_EPOCH = 2_440_588n;

function retype<Raw>(element: SchemaElement, convert: (value: Raw) => unknown): Convert {
  element.converted_type = element.type === "INT96" ? "INT_64" : undefined;
  element.logical_type = undefined;
  return convert as Convert;
}

function signedInteger(raw: number | bigint | Uint8Array): bigint {
  if (typeof raw !== "object") return BigInt(raw);
  return BigInt.asIntN(raw.length * 8, BigInt(`0x0${Buffer.from(raw).toString("hex")}`));
}

function leafConverter(element: SchemaElement, timestamps: Timestamps): Convert {
  const { type, logical_type: logical, converted_type: converted } = element;
  const annotation = logical?.type ?? converted;
  if (annotation === "DECIMAL") {
    const scale = logical?.type === "DECIMAL" ? logical.scale : (element.scale ?? 0);
    return retype(element, (raw: bigint) => decimalText(signedInteger(raw), scale));
  }
  if (annotation?.startsWith("TIMESTAMP")) {
    const unit = logical?.type === "TIMESTAMP" ? logical.unit : converted === "TIMESTAMP_MILLIS" ? "MILLIS" : "MICROS";
    return retype(element, (raw: bigint) => timestampValue(raw * NANOS_PER_TICK[unit], timestamps));
  }
  if (type === "INT96") {
    const nanosOf = (raw: bigint): bigint =>
      ((raw >> 64n) - JULIAN_DAY_OF_EPOCH) * 86_400_000_000_000n + BigInt.asUintN(64, raw);
    return retype(element, (raw: bigint) => timestampValue(nanosOf(raw), timestamps));
  }
  if (annotation === "DATE") return retype(element, (days: number) => new Date(days * MILLIS_PER_DAY));
  if (converted === "INTERVAL") {
    return retype(element, (raw: Uint8Array) => {
      const [months, days, milliseconds] = new Uint32Array(new Uint8Array(raw).buffer);
      return { months, days, milliseconds };
    });
  }
  if (annotation === "JSON" || annotation === "ENUM") element.converted_type = "UTF8";
  const isBytes = type?.endsWith("BYTE_ARRAY") && (annotation === undefined || annotation === "BSON");
  return isBytes ? retype(element, (raw: Uint8Array) => new Uint8Array(raw)) : undefined;
}

export function apply(convert: Convert, value: unknown): unknown {
  return convert && value !== null && value !== undefined ? convert(value) : value;
}

function structConverter(node: SchemaTree, timestamps: Timestamps): Convert {
  if (node.children[0].element.name === PLACEHOLDER) return () => ({});
  const fields = node.children.flatMap((child) => {
    const convert = converterOf(child, timestamps);
    return convert ? [{ name: child.element.name, convert }] : [];
  });
  if (fields.length === 0) return undefined;
  return (struct) => {
    for (const { name, convert } of fields) setField(struct as Fields, name, apply(convert, (struct as Fields)[name]));
    return struct;
  };
}

function elementConverter(node: SchemaTree, timestamps: Timestamps, isListEntry: boolean): Convert {
  const { element, children } = node;
  if (children.length === 0) return leafConverter(element, timestamps);
  if (element.logical_type?.type === "VARIANT") return undefined;
  if (isListEntry && children.length === 1) return converterOf(children[0], timestamps);
  if (isListLike(node)) return converterOf(children[0], timestamps, true);
  if (!isMapLike(node)) return structConverter(node, timestamps);
  const [entries] = children;
  const convert = converterOf(entries, timestamps);
  const [key, value] = entries.children.map((child) => child.element.name);
  return retype(element, (map: Fields) => {
    const pairs = apply(convert, map[entries.element.name]) as Fields[];
    return new Map(pairs.map((pair) => [pair[key], pair[value]]));
  });
}

/** Changes the node's annotations, and gives what finishes its values. */
export function converterOf(node: SchemaTree, timestamps: Timestamps, isListEntry = false): Convert {
  const convert = elementConverter(node, timestamps, isListEntry);
  if (!convert || node.element.repetition_type !== "REPEATED") return convert;
  return (list) => (list as unknown[]).map((item) => apply(convert, item));
}
