import type { ParquetOptions } from "@hibana/core";
import type { FileMetaData, SchemaElement, SchemaTree } from "hyparquet";
import { isListLike, isMapLike } from "hyparquet/src/schema.js";
import { type Fields, recordFromCells } from "../fields.ts";
import { decimalText, MILLIS_PER_DAY, NANOS_PER_DAY, timestampValue } from "./exact.ts";
import { rebaseDays, rebaseNanos } from "./julian.ts";
import { PLACEHOLDER } from "./types.ts";

// hyparquet would round decimals and timestamps, turn a map's keys into text, and share one object among equal rows.
// So those annotations are taken off the schema that it is given, and the raw values are converted here.

/** `undefined` where values are right as they are. */
export type Convert = ((value: unknown) => unknown) | undefined;

export interface ReadAs {
  readonly timestamps: NonNullable<ParquetOptions["timestamps"]>;
  /** Whether days before 15 October 1582 are counted in the Julian calendar. */
  readonly isJulian: (type: SchemaElement["type"]) => boolean;
}

const NANOS_PER_TICK = { MILLIS: 1_000_000n, MICROS: 1000n, NANOS: 1n };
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

function leafConverter(element: SchemaElement, reading: ReadAs): Convert {
  const { type, logical_type: logical, converted_type: converted } = element;
  const annotation = logical?.type ?? converted;
  const isJulian = reading.isJulian(type);
  const timeOf = (nanos: bigint): unknown => timestampValue(isJulian ? rebaseNanos(nanos) : nanos, reading.timestamps);
  if (annotation === "DECIMAL") {
    const scale = logical?.type === "DECIMAL" ? logical.scale : (element.scale ?? 0);
    return retype(element, (raw: bigint) => decimalText(signedInteger(raw), scale));
  }
  if (annotation?.startsWith("TIMESTAMP")) {
    const unit = logical?.type === "TIMESTAMP" ? logical.unit : converted === "TIMESTAMP_MILLIS" ? "MILLIS" : "MICROS";
    return retype(element, (raw: bigint) => timeOf(raw * NANOS_PER_TICK[unit]));
  }
  if (type === "INT96") {
    const nanosOf = (raw: bigint): bigint =>
      ((raw >> 64n) - JULIAN_DAY_OF_EPOCH) * NANOS_PER_DAY + BigInt.asUintN(64, raw);
    return retype(element, (raw: bigint) => timeOf(nanosOf(raw)));
  }
  if (annotation === "DATE")
    return retype(element, (days: number) => new Date((isJulian ? rebaseDays(days) : days) * MILLIS_PER_DAY));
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

const ALIAS = "\0";

function aliasOf(name: string): string {
  return /^__proto__$|[.\0]/.test(name) ? ALIAS + Buffer.from(name).toString("hex") : name;
}

function nameBehind(alias: string): string {
  return alias.startsWith(ALIAS) ? Buffer.from(alias.slice(1), "hex").toString() : alias;
}

/** hyparquet would lose a nested field called `__proto__`, and confuse `a.b` with the `b` in `a`. */
export function aliasNestedNames(metadata: FileMetaData, columns: readonly SchemaTree[]): void {
  const rename = ({ element, children }: SchemaTree): void => {
    element.name = aliasOf(element.name);
    children.forEach(rename);
  };
  for (const column of columns) column.children.forEach(rename);
  for (const { meta_data: chunk } of metadata.row_groups.flatMap((group) => group.columns)) {
    if (chunk) chunk.path_in_schema = chunk.path_in_schema.map((name, depth) => (depth > 0 ? aliasOf(name) : name));
  }
}

export function apply(convert: Convert, value: unknown): unknown {
  return convert && value !== null && value !== undefined ? convert(value) : value;
}

function structConverter(node: SchemaTree, reading: ReadAs): Convert {
  if (node.children[0].element.name === PLACEHOLDER) return () => ({});
  const names = node.children.map(({ element }) => element.name);
  const converters = node.children.map((child) => converterOf(child, reading));
  if (!converters.some(Boolean) && !names.some((name) => name.startsWith(ALIAS))) return undefined;
  const build = recordFromCells(names.map(nameBehind));
  return (struct) => build(names.map((name, index) => apply(converters[index], (struct as Fields)[name])));
}

function elementConverter(node: SchemaTree, reading: ReadAs, isListEntry: boolean): Convert {
  const { element, children } = node;
  if (children.length === 0) return leafConverter(element, reading);
  if (element.logical_type?.type === "VARIANT") return undefined;
  if (isListEntry && children.length === 1) return converterOf(children[0], reading);
  if (isListLike(node)) return converterOf(children[0], reading, true);
  if (!isMapLike(node)) return structConverter(node, reading);
  const [entries] = children;
  const convert = converterOf(entries, reading);
  const [key, value] = entries.children.map((child) => child.element.name);
  return retype(element, (map: Fields) => {
    const pairs = apply(convert, map[entries.element.name]) as Fields[];
    return new Map(pairs.map((pair) => [pair[key], pair[value]]));
  });
}

/** Changes the node's annotations, and gives what finishes its values. */
export function converterOf(node: SchemaTree, reading: ReadAs, isListEntry = false): Convert {
  const convert = elementConverter(node, reading, isListEntry);
  if (!convert || node.element.repetition_type !== "REPEATED") return convert;
  return (list) => (list as unknown[]).map((item) => apply(convert, item));
}
