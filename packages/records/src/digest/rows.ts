import { viewOf } from "../buffers.ts";
import { classNameOf } from "../classes.ts";
import { type Column, Kind } from "../column/column.ts";
import { fromValues } from "../column/from-values.ts";
import { toValues } from "../column/to-values.ts";
import { memoized } from "../generate.ts";
import { absorb, digestInteger, digestNumber } from "./mix.ts";
import { digestValue } from "./values.ts";

/**
 * 32 bits for each row that depend on all of its value, and not on how the column happens to hold it. Unlike a key's
 * hash they tell `1n` from `1` and one order of fields from another, and they take no copy of the bytes.
 */
export function digestRows(column: Column): Int32Array {
  const { kind, length, data, children } = column;
  switch (kind) {
    case Kind.units:
    case Kind.number:
      return digestNumbers(data as Float64Array, length);
    case Kind.boolean:
      return digestStruct(kind, length, [digestNumbers(data as Uint8Array, length)]);
    case Kind.date:
      return digestStruct(kind, length, [digestNumbers(data as Float64Array, length), zeros(length)]);
    case Kind.preciseDate:
      return digestStruct(Kind.date, length, [
        digestNumbers(children[0].data as Float64Array, length),
        digestRows(children[1]),
      ]);
    case Kind.bigint:
      return digestBigints(data as BigInt64Array, length);
    case Kind.hugeBigint:
      return Int32Array.from(toValues(column) as bigint[], (value) =>
        BigInt.asIntN(64, value) === value ? digestBigints(BigInt64Array.of(value), 1)[0] : digestValue(value),
      );
    case Kind.string:
      return children[0].data instanceof Uint8Array ? digestBytes(column, kind) : digestWideText(column);
    case Kind.typedArray:
      return digestBytes(column, digestValue(column.label));
    case Kind.tuple:
      return digestStruct(Kind.list, length, children.map(digestRows));
    case Kind.object:
      return digestStruct(classSeed(column), length, entriesOf(column));
    case Kind.dictionary:
      return digestRagged(classSeed(column), column);
    case Kind.list:
    case Kind.set:
    case Kind.map:
      return digestRagged(kind, column);
    case Kind.undefined:
    case Kind.null:
    case Kind.symbol:
    case Kind.typed:
    case Kind.constant:
    case Kind.withExtras:
      return digestStruct(kind, length, children.map(digestRows));
    case Kind.union:
      return digestUnion(column);
  }
}

function zeros(length: number): Int32Array {
  return new Int32Array(length).fill(digestInteger(0));
}

function classSeed({ label }: Column): number {
  return digestValue(classNameOf(label));
}

function digestNumbers(data: Float64Array | Int32Array | Uint8Array, length: number): Int32Array {
  const digests = new Int32Array(length);
  if (data instanceof Int32Array) for (let row = 0; row < length; row++) digests[row] = digestInteger(data[row]);
  else for (let row = 0; row < length; row++) digests[row] = digestNumber(data[row]);
  return digests;
}

function digestBigints(data: BigInt64Array, length: number): Int32Array {
  const words = new Int32Array(data.buffer, data.byteOffset, length * 2);
  const digests = new Int32Array(length);
  for (let row = 0; row < length; row++) digests[row] = absorb(absorb(Kind.bigint, words[row * 2]), words[row * 2 + 1]);
  return digests;
}

/** Two words at a time, in chains of their own, so that their multiplications overlap. */
function digestBytes({ length, indexes, children }: Column, seed: number): Int32Array {
  const view = viewOf(children[0].data);
  const digests = new Int32Array(length);
  for (let row = 0; row < length; row++) {
    const end = indexes[row + 1];
    let at = indexes[row];
    let even = seed;
    let odd = end - at;
    for (; at + 8 <= end; at += 8) {
      even = absorb(even, view.getInt32(at, true));
      odd = absorb(odd, view.getInt32(at + 4, true));
    }
    if (at + 4 <= end) {
      even = absorb(even, view.getInt32(at, true));
      at += 4;
    }
    let rest = 0;
    for (; at < end; at++) rest = (rest << 8) | view.getUint8(at);
    digests[row] = absorb(absorb(absorb(0, odd), rest), even);
  }
  return digests;
}

/** ASCII in a wide column must give what it gives in a narrow one, so high bytes count apart, where there are any. */
function digestWideText(column: Column): Int32Array {
  const { length, indexes, children } = column;
  const units = children[0].data.subarray(0, indexes[length]) as Uint16Array;
  const lowBytes = children[0].withRows(units.length, new Uint8Array(units), []);
  const digests = digestBytes(column.withRows(length, indexes, [lowBytes]), Kind.string);
  for (let row = 0; row < length; row++) {
    for (let start = indexes[row], at = start; at < indexes[row + 1]; at++) {
      if (units[at] > 0xff) digests[row] = absorb(digests[row], (units[at] >> 8) | ((at - start) << 8));
    }
  }
  return digests;
}

function digestStruct(seed: number, length: number, parts: readonly Int32Array[]): Int32Array {
  const digests = new Int32Array(length).fill(absorb(absorb(0, seed), parts.length));
  for (const part of parts) for (let row = 0; row < length; row++) digests[row] = absorb(digests[row], part[row]);
  return digests;
}

function digestRagged(seed: number, { length, indexes, children }: Column): Int32Array {
  const items = digestRows(children[0]);
  const digests = new Int32Array(length);
  const start = absorb(0, seed);
  for (let row = 0; row < length; row++) {
    let digest = absorb(start, indexes[row + 1] - indexes[row]);
    for (let at = indexes[row]; at < indexes[row + 1]; at++) digest = absorb(digest, items[at]);
    digests[row] = digest;
  }
  return digests;
}

/** For each field, the digest of a `[name, value]` entry that has yet to take in its value. */
const entryStarts = memoized((fields) =>
  digestRows(fromValues(JSON.parse(fields))).map((name) => absorb(absorb(absorb(0, Kind.list), 2), name)),
);

/** Each field as the entry that a dictionary would hold. */
function entriesOf({ fields, children }: Column): Int32Array[] {
  const starts = entryStarts(fields);
  return children.map((child, i) => {
    const digests = digestRows(child);
    for (let row = 0; row < digests.length; row++) digests[row] = absorb(starts[i], digests[row]);
    return digests;
  });
}

function digestUnion({ length, indexes, children }: Column): Int32Array {
  const groups = children.map(digestRows);
  const digests = new Int32Array(length);
  for (let row = 0; row < length; row++) digests[row] = groups[indexes[row * 2]][indexes[row * 2 + 1]];
  return digests;
}
