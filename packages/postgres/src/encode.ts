import { Buffer } from "node:buffer";
import { fieldOf, hasFields } from "@hibana/io/fields";
import { epochNanos, LAST_MILLIS, MILLIS_PER_DAY, NANOS_PER_DAY } from "@hibana/io/parquet/exact";
import { nanosOf } from "@hibana/records";
import { toJson, toText } from "@hibana/task";
import { encodeNumeric } from "./encode-numeric.ts";
import type { Output } from "./output.ts";
import { EPOCH_DAYS, type Type, type TypeOfKind } from "./types.ts";

// From values to PostgreSQL's binary forms. As for Parquet, nothing is rounded or cut, but for a float.

/** Writes a value that is not null, after its length. It gives `false` for one that does not fit. */
export type Encode = (out: Output, value: unknown) => boolean;

function bool(out: Output, value: unknown): boolean {
  const at = out.field(1);
  out.bytes[at] = value ? 1 : 0;
  return typeof value === "boolean";
}

function int64(out: Output, value: unknown): boolean {
  if (typeof value === "bigint" ? BigInt.asIntN(64, value) !== value : !Number.isSafeInteger(value)) return false;
  out.setInt64(out.field(8), value as number | bigint);
  return true;
}

function integer(bytes: 2 | 4): Encode {
  const spare = 32 - 8 * bytes;
  return (out, given) => {
    const value = typeof given === "bigint" ? Number(given) : given;
    if (typeof value !== "number" || (value << spare) >> spare !== value) return false;
    const at = out.field(bytes);
    if (bytes === 4) out.view.setInt32(at, value);
    else out.view.setInt16(at, value);
    return true;
  };
}

function float(bytes: 4 | 8): Encode {
  return (out, given) => {
    const value = typeof given === "bigint" && Number.isSafeInteger(Number(given)) ? Number(given) : given;
    if (typeof value !== "number") return false;
    const at = out.field(bytes);
    if (bytes === 8) out.view.setFloat64(at, value);
    else out.view.setFloat32(at, value);
    return bytes === 8 || Number.isFinite(value) === Number.isFinite(Math.fround(value));
  };
}

function text(maxLength = Infinity): Encode {
  return (out, given) => {
    const value = given instanceof Date && !Number.isNaN(given.getTime()) ? toText(given) : given;
    return (
      typeof value === "string" && (value.length <= maxLength || [...value].length <= maxLength) && out.text(value)
    );
  };
}

/** A string is the JSON itself, as a read gives it. */
function json(version: string): Encode {
  return (out, value) => out.text(version + (typeof value === "string" ? value : toJson(value)));
}

function bytes(out: Output, value: unknown): boolean {
  if (!(value instanceof Uint8Array)) return false;
  const at = out.field(value.length);
  out.bytes.set(value, at);
  return true;
}

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

/** 1 or -1 for what an infinity is read as, and otherwise 0. */
function infinitySign(value: unknown): number {
  if (value instanceof Date) return Math.trunc(value.getTime() / LAST_MILLIS) || 0;
  return value === "infinity" ? 1 : value === "-infinity" ? -1 : 0;
}

const EPOCH_MILLIS = EPOCH_DAYS * MILLIS_PER_DAY;

/** A date or a timestamp: ticks since the epoch, which must be a multiple of `step`. */
function instant(size: 4 | 8, nanosPerTick: bigint, step: number): Encode {
  const write = size === 8 ? int64 : integer(size);
  const end = 2n ** BigInt(8 * size - 1);
  const microsPerTick = Number(nanosPerTick) / 1000;
  const millisPerStep = Math.max(1, (microsPerTick * step) / 1000);
  return (out, value) => {
    const millis = value instanceof Date && nanosOf(value) === 0 ? value.getTime() - EPOCH_MILLIS : Number.NaN;
    if (Number.isSafeInteger(millis * 1000)) {
      return Number.isInteger(millis / millisPerStep) && write(out, (millis * 1000) / microsPerTick);
    }
    const sign = infinitySign(value);
    if (sign !== 0) return write(out, sign > 0 ? end - 1n : -end);
    const nanos = epochNanos(value);
    if (nanos === undefined || nanos % (nanosPerTick * BigInt(step)) !== 0n) return false;
    return write(out, (nanos - BigInt(EPOCH_DAYS) * NANOS_PER_DAY) / nanosPerTick);
  };
}

function time(step: number): Encode {
  return (out, value) => int64(out, value) && Number(value) % step === 0;
}

function interval(step: number): Encode {
  return (out, value) => {
    if (!hasFields(value) || Object.keys(value).length !== 3) return false;
    const { months, days, milliseconds } = value as Record<string, number>;
    if (![months, days, milliseconds].every((part) => typeof part === "number")) return false;
    const micros = Math.round(milliseconds * 1000);
    const isExact = Number.isSafeInteger(micros) && micros / 1000 === milliseconds && micros % step === 0;
    if (!isExact || (months | 0) !== months || (days | 0) !== days) return false;
    const at = out.field(16);
    out.setInt64(at, micros);
    out.view.setInt32(at + 8, days);
    out.view.setInt32(at + 12, months);
    return true;
  };
}

/** Writes any value, null included. */
export function encodeNullable(out: Output, encode: Encode, value: unknown): boolean {
  if (value !== null && value !== undefined) return encode(out, value);
  out.int32(-1);
  return true;
}

/** Nested arrays are further dimensions, so they must be equally long, unless they are items of JSON. */
function array({ item }: TypeOfKind<"array">): Encode {
  const encode = encoderOf(item);
  return (out, value) => {
    const isList =
      Array.isArray(value) || value instanceof Set || (ArrayBuffer.isView(value) && Symbol.iterator in value);
    if (!isList) return false;
    let items = Array.from(value as Iterable<unknown>);
    const sizes = [items.length];
    while (Array.isArray(items[0]) && !item.kind.startsWith("json")) {
      const { length } = items[0];
      if (length === 0 || !items.every((row) => Array.isArray(row) && row.length === length)) return false;
      sizes.push(length);
      items = items.flatMap((row) => Array.from(row as unknown[]));
    }
    return out.nested(() => {
      for (const word of [sizes.length, 1, item.oid, ...sizes.flatMap((size) => [size, 1])]) out.int32(word);
      return items.every((each) => encodeNullable(out, encode, each));
    });
  };
}

function composite({ fields }: TypeOfKind<"composite">): Encode {
  const encoders = fields.map(({ type }) => encoderOf(type));
  const names = new Set(fields.map(({ name }) => name));
  return (out, value) =>
    hasFields(value) &&
    Object.keys(value).every((name) => names.has(name)) &&
    out.nested(() => {
      out.int32(fields.length);
      return fields.every(({ name, type }, index) => {
        out.int32(type.oid);
        return encodeNullable(out, encoders[index], fieldOf(value, name));
      });
    });
}

export function encoderOf(type: Type): Encode {
  const step = "digits" in type ? 10 ** (6 - type.digits) : 1;
  switch (type.kind) {
    case "bool":
      return bool;
    case "int2":
      return integer(2);
    case "int4":
      return integer(4);
    case "int8":
      return int64;
    case "float4":
      return float(4);
    case "float8":
      return float(8);
    case "numeric":
      return encodeNumeric(type.limits);
    case "text":
    case "paddedText":
      return text(type.maxLength);
    case "enum":
      return text();
    case "json":
      return json("");
    case "jsonb":
      return json("\x01");
    case "uuid":
      return (out, value) =>
        typeof value === "string" && UUID.test(value) && bytes(out, Buffer.from(value.replaceAll("-", ""), "hex"));
    case "bytea":
      return bytes;
    case "date":
      return instant(4, NANOS_PER_DAY, 1);
    case "timestamp":
    case "timestamptz":
      return instant(8, 1000n, step);
    case "time":
      return time(step);
    case "interval":
      return interval(step);
    case "array":
      return array(type);
    case "composite":
      return composite(type);
  }
}
