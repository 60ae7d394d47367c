import { isAscii, isUtf8 } from "node:buffer";
import type { ParquetOptions } from "@hibana/core";
import type { ArrayType, Memory } from "@hibana/records";
import { Column, fromValues, Kind, toValues } from "@hibana/records";
import type { ValueType } from "@hibana/task";
import { decimalNumber, decimalText, MAX_EXACT_SCALE, SHORT_DECIMAL } from "./exact.ts";
import type { Stored } from "./pages.ts";
import type { Leaf } from "./schema.ts";
import { type FileMetaData, textOf } from "./thrift.ts";
import { timeConverter } from "./times.ts";
import { familyOf, type Type, valueTypeOf } from "./types.ts";

/** Makes a column of some of a page's values. It may view the page's bytes. */
export type Convert = (stored: Stored, from: number, to: number, memory: Memory) => Column;

export interface Reading extends Pick<ParquetOptions, "decimals" | "timestamps"> {
  readonly metadata: FileMetaData;
}

/** What a program gets for a column of this type. */
export function typeRead(type: Type, { decimals, timestamps }: Omit<Reading, "metadata">): ValueType | undefined {
  const family = familyOf(type);
  const form = family === "decimal" ? decimals : family === "timestamp" ? timestamps : undefined;
  return form === "string" ? "string" : valueTypeOf(type);
}

/** Views the values, which are copied first if they are not aligned. */
export function typed<Values>(
  type: ArrayType<Values>,
  { bytes }: Stored,
  from: number,
  to: number,
  memory: Memory,
): Values {
  const width = type.BYTES_PER_ELEMENT;
  if (bytes.byteOffset % width === 0) return new type(bytes.buffer, bytes.byteOffset + from * width, to - from);
  const copy = memory.array(Uint8Array, (to - from) * width);
  copy.set(bytes.subarray(from * width, to * width));
  return new type(copy.buffer, copy.byteOffset, to - from);
}

const numbers = (data: Int32Array | Float64Array): Column => new Column(Kind.number, data.length, data);

function asFloats(type: ArrayType<ArrayLike<number>>): Convert {
  return (stored, from, to, memory) => {
    const floats = memory.array(Float64Array, to - from);
    floats.set(typed(type, stored, from, to, memory));
    return numbers(floats);
  };
}

/** The values' bytes, and where each starts among them. */
function spansOf(
  { bytes, offsets }: Stored,
  from: number,
  to: number,
  memory: Memory,
  width: number,
): [Uint8Array, Int32Array] {
  const first = offsets ? offsets[from] : from * width;
  const starts = memory.array(Int32Array, to - from + 1);
  for (let i = 0; i < starts.length; i++) starts[i] = offsets ? offsets[from + i] - first : i * width;
  return [bytes.subarray(first, first + starts[to - from]), starts];
}

function ragged(kind: Kind, units: Uint8Array | Uint16Array, offsets: Int32Array, label = ""): Column {
  return new Column(kind, offsets.length - 1, offsets, [new Column(Kind.units, units.length, units)], label);
}

function strings(bytes: Uint8Array, offsets: Int32Array, memory: Memory, path: string): Column {
  if (isAscii(bytes)) return ragged(Kind.string, bytes, offsets);
  let isValid = isUtf8(bytes);
  let count = 0;
  for (let row = 1, at = 0; row < offsets.length; row++) {
    const end = offsets[row];
    if (at < end && bytes[at] >> 6 === 2) isValid = false;
    // A first byte starts one unit, or two from 0xf0 on.
    for (; at < end; at++) count += (0x95_00_55_55 >> ((bytes[at] >> 4) << 1)) & 3;
    offsets[row] = count;
  }
  if (!isValid) throw new Error(`the text of "${path}" is not UTF-8`);
  const units = memory.array(Uint16Array, count);
  Buffer.from(units.buffer, units.byteOffset, units.byteLength).write(textOf(bytes), "utf16le");
  return ragged(Kind.string, units, offsets);
}

function eachValue(width: number, convert: (bytes: Buffer) => unknown): Convert {
  return (stored, from, to, memory) => {
    const [{ buffer, byteOffset }, starts] = spansOf(stored, from, to, memory, width);
    const valueAt = (i: number): Buffer => Buffer.from(buffer, byteOffset + starts[i], starts[i + 1] - starts[i]);
    return fromValues(Array.from({ length: to - from }, (_, i) => convert(valueAt(i))));
  };
}

export function uuidText(bytes: Buffer): string {
  return bytes.toString("hex").replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

function integerAt({ stored: { physical, width }, type }: Leaf): (stored: Stored, index: number) => bigint {
  const isUnsigned = type.kind.startsWith("uint");
  if (physical === "INT32") return ({ view }, i) => BigInt(view[isUnsigned ? "getUint32" : "getInt32"](i * 4, true));
  if (physical === "INT64") return ({ view }, i) => view[isUnsigned ? "getBigUint64" : "getBigInt64"](i * 8, true);
  return ({ view, offsets }, i) => {
    const end = offsets ? offsets[i + 1] : (i + 1) * width;
    let at = offsets ? offsets[i] : i * width;
    let value = at < end ? BigInt(view.getInt8(at++)) : 0n;
    for (; (end - at) % 4 > 0; at++) value = (value << 8n) | BigInt(view.getUint8(at));
    for (; at < end; at += 4) value = (value << 32n) | BigInt(view.getUint32(at));
    return value;
  };
}

/** Each of these divides stored integers into `out`, and says whether all were short enough for that to be exact. */
type Divide = (
  stored: Stored,
  from: number,
  width: number,
  divisor: number,
  out: Float64Array,
  memory: Memory,
) => boolean;

const divideInt32: Divide = (stored, from, _, divisor, out, memory) => {
  const words = typed(Int32Array, stored, from, from + out.length, memory);
  for (let i = 0; i < out.length; i++) out[i] = words[i] / divisor;
  return true;
};

/** Most amounts fit in their low word, and a loop with no other case is twice as fast. */
function divideLowWords(words: Int32Array, divisor: number, out: Float64Array): boolean {
  let high = 0;
  for (let i = 0; i < out.length; i++) {
    out[i] = words[i << 1] / divisor;
    high |= words[(i << 1) | 1] ^ (words[i << 1] >> 31);
  }
  return high === 0;
}

const divideInt64: Divide = (stored, from, _, divisor, out, memory) => {
  const words = typed(Int32Array, stored, from * 2, (from + out.length) * 2, memory);
  if (divideLowWords(words, divisor, out)) return true;
  let large = 0;
  for (let i = 0; i < out.length; i++) {
    const high = words[i * 2 + 1];
    large |= high ^ (high >> 31);
    out[i] = (high * 2 ** 32 + (words[i * 2] >>> 0)) / divisor;
  }
  // Below 2 ** 49, which has 15 digits.
  return large < 1 << 17;
};

const divideBytes: Divide = ({ bytes, offsets }, from, width, divisor, out) => {
  let isShort = true;
  for (let i = 0; i < out.length; i++) {
    const end = offsets ? offsets[from + i + 1] : (from + i + 1) * width;
    let at = offsets ? offsets[from + i] : (from + i) * width;
    let value = at < end ? (bytes[at++] << 24) >> 24 : 0;
    while (at < end) value = value * 256 + bytes[at++];
    if (!(Math.abs(value) < SHORT_DECIMAL)) isShort = false;
    out[i] = value / divisor;
  }
  return isShort;
};

/** For a decimal, or for an integer that other files store as a decimal or a double. */
function decimalConverter(leaf: Leaf, wanted: Type, asText: boolean, path: string): Convert {
  const { type, stored: layout } = leaf;
  const scale = type.kind === "decimal" ? type.scale : 0;
  const unscaledAt = integerAt(leaf);
  if (asText) {
    const shown = wanted.kind === "decimal" ? wanted.scale : scale;
    const factor = 10n ** BigInt(shown - scale);
    return (stored, from, to) =>
      fromValues(
        Array.from({ length: to - from }, (_, i) => decimalText(unscaledAt(stored, from + i) * factor, shown)),
      );
  }
  const divide = { INT32: divideInt32, INT64: divideInt64 }[layout.physical as string] ?? divideBytes;
  const divides = scale <= MAX_EXACT_SCALE && !type.kind.startsWith("uint");
  const divisor = Number(`1e${scale}`);
  const remedy = wanted.kind === "decimal" ? undefined : "Other files store it as a float: read them apart.";
  return (stored, from, to, memory) => {
    const out = memory.array(Float64Array, to - from);
    if (divides && divide(stored, from, layout.width, divisor, out, memory)) return numbers(out);
    for (let i = 0; i < out.length; i++) out[i] = decimalNumber(unscaledAt(stored, from + i), scale, path, remedy);
    return numbers(out);
  };
}

function ownConverter({ type, stored: { physical, width } }: Leaf, path: string): Convert {
  switch (type.kind) {
    case "uint32":
      return asFloats(Uint32Array);
    case "uint64":
      return (...range) => fromValues(Array.from(typed(BigUint64Array, ...range)));
    case "float16":
      return asFloats(Float16Array);
    case "uuid":
      return eachValue(width, uuidText);
    case "interval":
      return eachValue(width, (bytes) => {
        const [months, days, milliseconds] = [0, 4, 8].map((at) => bytes.readUInt32LE(at));
        return { months, days, milliseconds };
      });
  }
  switch (physical) {
    case "BOOLEAN":
      return ({ bytes }, from, to) => new Column(Kind.boolean, to - from, bytes.subarray(from, to));
    case "INT32":
      return (stored, from, to, memory) => numbers(typed(Int32Array, stored, from, to, memory));
    case "INT64":
      return (stored, from, to, memory) =>
        new Column(Kind.bigint, to - from, typed(BigInt64Array, stored, from, to, memory));
    case "FLOAT":
      return asFloats(Float32Array);
    case "DOUBLE":
      return (stored, from, to, memory) => numbers(typed(Float64Array, stored, from, to, memory));
  }
  if (familyOf(type) === "text") return (...range) => strings(...spansOf(...range, width), range[3], path);
  return (...range) => ragged(Kind.typedArray, ...spansOf(...range, width), "Uint8Array");
}

/** Reads a leaf as `wanted`, which is its own type or a wider one. */
export function converterOf(leaf: Leaf, wanted: Type, reading: Reading, path: string): Convert {
  const [family, own, read] = [familyOf(leaf.type), valueTypeOf(leaf.type), typeRead(wanted, reading)];
  if (own === "date") return timeConverter(leaf, wanted, read === "string", reading, path);
  const isScaled = family === "integer" && (read === "string" || (own === "bigint" && read === "number"));
  if (family === "decimal" || isScaled) return decimalConverter(leaf, wanted, read === "string", path);
  const convert = ownConverter(leaf, path);
  if (family !== "integer" || own !== "number" || read !== "bigint") return convert;
  return (...range) => {
    const words = BigInt64Array.from(toValues(convert(...range)) as number[], BigInt);
    return new Column(Kind.bigint, words.length, words);
  };
}
