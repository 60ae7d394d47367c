import { nanosOf, scalarOf } from "@hibana/records";
import { type Fields, hasFields, setField } from "../fields.ts";
import { decimalNumber, decimalText, epochNanos, MILLIS_PER_DAY, textOfNanos } from "./exact.ts";
import { type Reading, uuidText } from "./from-stored.ts";
import type { Field } from "./schema.ts";
import { checkedDate } from "./times.ts";

// The binary form of a VARIANT. hyparquet's own code rounds decimals and timestamps, and loses some keys.

const [PRIMITIVE, SHORT_STRING, OBJECT, ARRAY] = [0, 1, 2, 3];

const bufferOf = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

/** The keys of a value's objects. */
function keysOf(metadata: Buffer): (id: number) => string {
  if ((metadata[0] & 15) !== 1) throw new Error(`a variant is of version ${metadata[0] & 15}`);
  const width = (metadata[0] >> 6) + 1;
  const numberAt = (index: number): number => metadata.readUIntLE(1 + index * width, width);
  const start = 1 + (numberAt(0) + 2) * width;
  return (id) => metadata.toString("utf8", start + numberAt(id + 1), start + numberAt(id + 2));
}

function primitive(id: number, bytes: Buffer, at: number, { decimals, timestamps }: Reading, path: string): unknown {
  const sized = (): Buffer => bytes.subarray(at + 4, at + 4 + bytes.readUInt32LE(at));
  if (id <= 2) return [null, true, false][id];
  if (id <= 5) return bytes.readIntLE(at, 1 << (id - 3));
  if (id === 6 || id === 17) return bytes.readBigInt64LE(at);
  if (id === 7) return bytes.readDoubleLE(at);
  if (id <= 10) {
    const digits = Buffer.from(bytes.subarray(at + 1, at + 1 + (4 << (id - 8)))).reverse();
    const unscaled = BigInt.asIntN(32 << (id - 8), BigInt(`0x${digits.toString("hex")}`));
    return decimals === "string" ? decimalText(unscaled, bytes[at]) : decimalNumber(unscaled, bytes[at], path);
  }
  if (id === 11) return new Date(bytes.readInt32LE(at) * MILLIS_PER_DAY);
  if (id === 14) return bytes.readFloatLE(at);
  if (id === 15) return new Uint8Array(sized());
  if (id === 16) return sized().toString();
  if (id === 20) return uuidText(bytes.subarray(at, at + 16));
  if (id > 20) throw new Error(`a variant has a value of type ${id}`);
  const nanos = bytes.readBigInt64LE(at) * (id <= 13 ? 1000n : 1n);
  if (timestamps === "string") return textOfNanos(nanos);
  return timestamps === "date" ? new Date(checkedDate(nanos, path).getTime()) : checkedDate(nanos, path);
}

/** Gives a variant's value from its group's fields, of which some may be shredded into columns of their own. */
export function variantReader(variant: Field, reading: Reading, path: string): (group: unknown) => unknown {
  let keyOf: (id: number) => string;

  function decode(bytes: Buffer, at: number): unknown {
    const [basic, header] = [bytes.readUInt8(at) & 3, bytes[at] >> 2];
    if (basic === PRIMITIVE) return primitive(header, bytes, at + 1, reading, path);
    if (basic === SHORT_STRING) return bytes.toString("utf8", at + 1, at + 1 + header);
    const [offsetWidth, idWidth] = [(header & 3) + 1, basic === OBJECT ? ((header >> 2) & 3) + 1 : 0];
    const countWidth = header & (basic === OBJECT ? 16 : 4) ? 4 : 1;
    const count = bytes.readUIntLE(at + 1, countWidth);
    const ids = at + 1 + countWidth;
    const offsets = ids + count * idWidth;
    const start = offsets + (count + 1) * offsetWidth;
    if (start > bytes.length) throw new Error("a variant ends too soon");
    const itemAt = (i: number): unknown =>
      decode(bytes, start + bytes.readUIntLE(offsets + i * offsetWidth, offsetWidth));
    if (basic === ARRAY) return Array.from({ length: count }, (_, i) => itemAt(i));
    const object: Fields = {};
    for (let i = 0; i < count; i++) setField(object, keyOf(bytes.readUIntLE(ids + i * idWidth, idWidth)), itemAt(i));
    return object;
  }

  /** Gives `undefined` for a field that this object lacks. */
  function join(field: Field, group: Fields | null): unknown {
    const { value, typed_value: typed = null } = group ?? {};
    const rest = value ? decode(bufferOf(value as Uint8Array), 0) : undefined;
    if (typed === null) return rest;
    const { type, children } = field.children.find(({ name }) => name === "typed_value") as Field;
    if (type.kind === "list") return (typed as Fields[]).map((item) => join(children[0], item) ?? null);
    if (type.kind !== "struct") return typed;
    const object = hasFields(rest) ? rest : {};
    for (const child of children) {
      const item = join(child, (typed as Fields)[child.name] as Fields);
      if (item !== undefined) setField(object, child.name, item);
    }
    return object;
  }

  return (group) => {
    keyOf = keysOf(bufferOf((group as Fields).metadata as Uint8Array));
    return join(variant, group as Fields) ?? null;
  };
}

const wordsOf = (numbers: readonly number[]): Uint8Array => new Uint8Array(Uint32Array.from(numbers).buffer);

function offsetsOf(parts: readonly Uint8Array[]): number[] {
  const offsets = [0];
  for (const { length } of parts) offsets.push(offsets[offsets.length - 1] + length);
  return offsets;
}

const tagged = (header: number, basic: number, ...parts: ArrayBufferView[]): Uint8Array =>
  Buffer.concat([
    Uint8Array.of((header << 2) | basic),
    ...parts.map((part) => bufferOf(new Uint8Array(part.buffer, part.byteOffset, part.byteLength))),
  ]);

function encodePrimitive(value: unknown): Uint8Array | undefined {
  const long = (id: number, whole: bigint | undefined): Uint8Array | undefined =>
    whole !== undefined && BigInt.asIntN(64, whole) === whole
      ? tagged(id, PRIMITIVE, BigInt64Array.of(whole))
      : undefined;
  if (value === null || value === undefined || typeof value === "boolean")
    return tagged(value ? 1 : value === false ? 2 : 0, PRIMITIVE);
  if (typeof value === "number")
    return Object.is(value | 0, value)
      ? tagged(5, PRIMITIVE, Int32Array.of(value))
      : tagged(7, PRIMITIVE, Float64Array.of(value));
  if (typeof value === "bigint") return long(6, value);
  if (value instanceof Date) {
    const nanos = epochNanos(value);
    return nanosOf(value) % 1000 === 0 ? long(12, nanos && nanos / 1000n) : long(18, nanos);
  }
  if (value instanceof Uint8Array) return tagged(15, PRIMITIVE, wordsOf([value.length]), value);
  if (typeof value !== "string" || !value.isWellFormed()) return undefined;
  const text = Buffer.from(value);
  return text.length < 64
    ? tagged(text.length, SHORT_STRING, text)
    : tagged(16, PRIMITIVE, wordsOf([text.length]), text);
}

/** Gives `undefined` for what a variant cannot hold. Counts and offsets always take 4 bytes, which compress well. */
export function encodeVariant(root: unknown): { metadata: Uint8Array; value: Uint8Array } | undefined {
  const ids = new Map<string, number>();
  function encode(given: unknown, depth: number): Uint8Array | undefined {
    const value = scalarOf(given);
    if (depth > 100 || (!Array.isArray(value) && !hasFields(value))) return encodePrimitive(value);
    const keys = Array.isArray(value) ? undefined : Object.keys(value).filter((key) => value[key] !== undefined);
    keys?.sort((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b)));
    const items = Array.from(keys?.map((key) => (value as Fields)[key]) ?? (value as unknown[]), (item) =>
      encode(item, depth + 1),
    );
    if (!items.every((item) => item !== undefined) || keys?.some((key) => !key.isWellFormed())) return undefined;
    const keyIds = keys?.map((key) => ids.get(key) ?? ids.set(key, ids.size).size - 1) ?? [];
    const head = wordsOf([items.length, ...keyIds, ...offsetsOf(items)]);
    return tagged(keys ? 0b11111 : 0b111, keys ? OBJECT : ARRAY, head, Buffer.concat(items));
  }
  const value = encode(root, 0);
  const keys = Array.from(ids.keys(), (key) => Buffer.from(key));
  const metadata = Buffer.concat([Uint8Array.of(0b1100_0001), wordsOf([keys.length, ...offsetsOf(keys)]), ...keys]);
  return value && { metadata, value };
}
