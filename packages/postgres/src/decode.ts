import type { Buffer } from "node:buffer";
import { recordFromCells } from "@hibana/io/fields";
import {
  dateOfNanos,
  decimalNumber,
  decimalText,
  LAST_MILLIS,
  MILLIS_PER_DAY,
  NANOS_PER_DAY,
  textOfNanos,
} from "@hibana/io/parquet/exact";
import { generate, joined, memoized, preciseDate, quotedKey } from "@hibana/records";
import { PermanentError } from "@hibana/task";
import { type Column, type Conversions, EPOCH_DAYS, NUMERIC_NEGATIVE, NUMERIC_SIGNS, type Type } from "./types.ts";

// From PostgreSQL's binary forms to the values that Parquet's reader would give.

class Block {
  readonly bytes: Buffer;
  readonly view: DataView;
  /** The bytes as characters, from which short ASCII strings are cut. */
  latin1: string | undefined;

  constructor(bytes: Buffer) {
    this.bytes = bytes;
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }
}

type Decode = (block: Block, at: number, length: number) => unknown;

const SHORT_TEXT = 48;

const text: Decode = (block, at, length) => {
  const { bytes } = block;
  let bits = length > SHORT_TEXT ? 0x80 : 0;
  for (let i = 0; i < length && bits < 0x80; i++) bits |= bytes[at + i];
  if (bits >= 0x80) return bytes.toString("utf8", at, at + length);
  block.latin1 ??= bytes.toString("latin1");
  return block.latin1.slice(at, at + length);
};

const bigint: Decode = ({ view }, at) => view.getBigInt64(at);

const PLAIN = {
  bool: ({ bytes }, at) => bytes[at] !== 0,
  int2: ({ view }, at) => view.getInt16(at),
  int4: ({ view }, at) => view.getInt32(at),
  int8: bigint,
  float4: ({ view }, at) => view.getFloat32(at),
  float8: ({ view }, at) => view.getFloat64(at),
  text,
  paddedText: text,
  enum: text,
  json: text,
  jsonb: (block, at, length) => text(block, at + 1, length - 1),
  uuid: ({ bytes }, at) => bytes.toString("hex", at, at + 16).replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-"),
  bytea: ({ bytes }, at, length) => new Uint8Array(bytes.subarray(at, at + length)),
  time: bigint,
  interval: ({ view }, at) => ({
    months: view.getInt32(at + 12),
    days: view.getInt32(at + 8),
    milliseconds: Number(view.getBigInt64(at)) / 1000,
  }),
} satisfies Record<string, Decode>;

const GROUP_POWERS = [1, 1e4, 1e8, 1e12, 1e16, 1e20];
const SMALLEST_NORMAL = 2 ** -1022;

/** A numeric is a count, a weight, a sign and a scale, and then groups of four digits. */
function numeric(column: string, asText: boolean): Decode {
  const exactly: Decode = ({ view }, at) => {
    const [count, sign, scale] = [view.getUint16(at), view.getUint16(at + 4), view.getUint16(at + 6)];
    const special = Object.entries(NUMERIC_SIGNS).find(([, bits]) => bits === sign)?.[0];
    if (special) return asText ? special : Number(special);
    let digits = 0n;
    for (let i = 0; i < count; i++) digits = digits * 10_000n + BigInt(view.getUint16(at + 8 + 2 * i));
    const shift = BigInt(4 * (view.getInt16(at + 2) + 1 - count) + scale);
    const size = shift < 0n ? digits / 10n ** -shift : digits * 10n ** shift;
    const unscaled = sign === NUMERIC_NEGATIVE ? -size : size;
    if (asText) return decimalText(unscaled, scale);
    const number = decimalNumber(unscaled, scale, column);
    if (size === 0n || (Number.isFinite(number) && Math.abs(number) >= SMALLEST_NORMAL)) return number;
    throw new PermanentError(
      `The column "${column}" holds a value beyond the range of a number. Read it with \`decimals: "string"\`.`,
    );
  };
  if (asText) return exactly;
  return (block, at, length) => {
    const { view } = block;
    const count = view.getUint16(at);
    const fractions = count - view.getInt16(at + 2) - 1;
    const sign = view.getUint16(at + 4);
    if (count > 4 || fractions < -3 || fractions > 5 || sign > NUMERIC_NEGATIVE) return exactly(block, at, length);
    let digits = 0;
    for (let i = 0; i < count; i++) digits = digits * 10_000 + view.getUint16(at + 8 + 2 * i);
    if (fractions < 0) digits *= GROUP_POWERS[-fractions];
    if (digits >= 1e15) return exactly(block, at, length);
    const size = fractions > 0 ? digits / GROUP_POWERS[fractions] : digits;
    return sign === 0 ? size : -size;
  };
}

const EPOCH_MILLIS = EPOCH_DAYS * MILLIS_PER_DAY;
const LAST_INT64 = 2n ** 63n - 1n;

function date(column: string): Decode {
  return ({ view }, at) => {
    const days = view.getInt32(at);
    const millis = days * MILLIS_PER_DAY + EPOCH_MILLIS;
    if (Math.abs(millis) <= LAST_MILLIS) return new Date(millis);
    if (Math.abs(days) >= 2 ** 31 - 1) return new Date(Math.sign(days) * LAST_MILLIS);
    throw new PermanentError(`The column "${column}" holds a day that no Date can hold. Cast it to text in a query.`);
  };
}

function timestamp(column: string, form: Conversions["timestamps"]): Decode {
  const exactly: Decode = ({ view }, at) => {
    const micros = view.getBigInt64(at);
    const infinity = micros >= LAST_INT64 ? 1 : micros <= -LAST_INT64 ? -1 : 0;
    if (infinity !== 0 && form !== "string") return new Date(infinity * LAST_MILLIS);
    if (infinity !== 0) return infinity > 0 ? "infinity" : "-infinity";
    const nanos = micros * 1000n + BigInt(EPOCH_DAYS) * NANOS_PER_DAY;
    if (form === "string") return textOfNanos(nanos);
    const value = dateOfNanos(nanos);
    if (!Number.isNaN(value.getTime())) return form === "date" ? new Date(value.getTime()) : value;
    throw new PermanentError(
      `The column "${column}" holds ${textOfNanos(nanos)}, which no Date can hold. Read it with \`timestamps: "string"\`.`,
    );
  };
  if (form === "string") return exactly;
  return (block, at, length) => {
    const micros = block.view.getInt32(at) * 2 ** 32 + block.view.getUint32(at + 4);
    // Within this, a division rounds to no other whole number.
    if (Math.abs(micros) > 2 ** 52) return exactly(block, at, length);
    const millis = Math.floor(micros / 1000);
    return preciseDate(millis + EPOCH_MILLIS, form === "date" ? 0 : (micros - millis * 1000) * 1000);
  };
}

/** Reads values that each follow their length, `gap` bytes after the one before. */
function valuesFrom(block: Block, start: number, gap: number): (decode: Decode) => unknown {
  let at = start;
  return (decode) => {
    const length = block.view.getInt32(at + gap);
    at += gap + 4 + Math.max(0, length);
    return length < 0 ? null : decode(block, at - length, length);
  };
}

function array(item: Decode): Decode {
  return (block, at) => {
    const depth = block.view.getInt32(at);
    const next = valuesFrom(block, at + 12 + 8 * depth, 0);
    const level = (index: number): unknown[] =>
      Array.from({ length: block.view.getInt32(at + 12 + 8 * index) }, () =>
        index + 1 < depth ? level(index + 1) : next(item),
      );
    return depth === 0 ? [] : level(0);
  };
}

function decoderOf(type: Type, column: string, conversions: Conversions): Decode {
  switch (type.kind) {
    case "numeric":
      return numeric(column, conversions.decimals === "string");
    case "date":
      return date(column);
    case "timestamp":
    case "timestamptz":
      return timestamp(column, conversions.timestamps);
    case "array":
      return array(decoderOf(type.item, `${column}[]`, conversions));
    case "composite": {
      const fields = type.fields.map((field) => decoderOf(field.type, `${column}.${field.name}`, conversions));
      const build = recordFromCells(type.fields.map(({ name }) => name));
      return (block, at) => build(fields.map(valuesFrom(block, at + 4, 4)));
    }
    default:
      return PLAIN[type.kind];
  }
}

type ReadRows = (block: Block, decoders: readonly Decode[]) => unknown[];

const rowReaders = memoized((source) => generate<ReadRows>("postgres-rows", source));

/** Turns a block of `COPY`'s rows into objects. */
export function rowDecoder(columns: readonly Column[], conversions: Conversions): (rows: Buffer) => unknown[] {
  const decoders = columns.map(({ name, type }) => decoderOf(type, name, conversions));
  // The kinds are in the source so that each call in it sees one function.
  const cell = (index: number): string => `
      length = view.getInt32(at); at += 4;
      let value${index} = null;
      if (length >= 0) { value${index} = decode${index}(block, at, length); at += length; } // ${columns[index].type.kind}`;
  const read = rowReaders(`(block, [${joined(columns.length, (index) => `decode${index}`)}]) => {
    const { view } = block;
    const rows = [];
    for (let at = 0, length = 0, end = view.byteLength; at < end && view.getInt16(at) >= 0; ) {
      at += 2;${joined(columns.length, cell, "")}
      rows.push({ ${joined(columns.length, (index) => `${quotedKey(columns[index].name)}: value${index}`)} });
    }
    return rows;
  }`);
  return (rows) => read(new Block(rows), decoders);
}
