import { Buffer } from "node:buffer";
import { copyBytes, viewOf } from "../buffers.ts";
import { classNameOf, classRegistry, isUserClass, MATCH } from "../classes.ts";
import { type Column, Kind } from "../column/column.ts";
import { fromValues } from "../column/from-values.ts";
import { take } from "../column/take.ts";
import { toValues } from "../column/to-values.ts";
import { memoized } from "../generate.ts";
import { valueTypeOf } from "../types/registry.ts";

/** The first byte of each value. Short ASCII strings use `shortString + length`. */
export const KeyTag = {
  int32: 1,
  float64: 2,
  bigint: 3,
  asciiString: 4,
  wideString: 5,
  undefined: 6,
  null: 7,
  false: 8,
  true: 9,
  date: 10,
  array: 11,
  object: 12,
  set: 13,
  map: 14,
  typedArray: 15,
  end: 16,
  hugeBigint: 17,
  typed: 18,
  preciseDate: 19,
  constant: 20,
  withExtras: 21,
  symbol: 22,
  shortString: 0x80,
} as const;

const SHORT_STRING_LIMIT = 0x7f;

/** Writes one row of the column that it was made for. */
type WriteRow = (row: number) => void;

/**
 * Writes keys as bytes that are equal exactly when the keys are, however their columns happen to hold them. Hashes are
 * taken over these bytes, so changing them moves keys between partitions.
 */
export class CanonicalWriter {
  bytes: Uint8Array = new Uint8Array(1 << 12);
  view: DataView = viewOf(this.bytes);
  position = 0;

  /** Leaves slack beyond `count`, for tags and padding. */
  reserve(count: number): void {
    if (this.position + count + 32 <= this.bytes.length) return;
    const larger = new Uint8Array(2 ** Math.ceil(Math.log2(this.position + count + 32)));
    larger.set(this.bytes);
    this.bytes = larger;
    this.view = viewOf(larger);
  }

  writerFor(column: Column): WriteRow {
    const data = column.data as Float64Array;
    if (hasGainedType(column)) return this.writerFor(fromValues(toValues(column)));
    switch (column.kind) {
      case Kind.units:
      case Kind.number:
        return (row) => this.number(data[row]);
      case Kind.date:
        return (row) => {
          this.tag(KeyTag.date);
          this.number(data[row]);
        };
      case Kind.preciseDate:
        return this.preciseDateWriter(column);
      case Kind.typed:
        return this.prefixed(KeyTag.typed, column.fields || classNameOf(column.label), column.children[0]);
      case Kind.constant:
        return column.children.length > 1
          ? this.writerFor(column.children[1])
          : this.prefixed(KeyTag.constant, classNameOf(column.label), column.children[0]);
      case Kind.withExtras: {
        const writeUsual = this.prefixed(KeyTag.withExtras, "", column.children[0]);
        const writeExtras = this.itemsWriter(column.children[1], Uint8Array.of(KeyTag.set), true);
        return (row) => {
          writeUsual(row);
          writeExtras(row);
        };
      }
      case Kind.symbol:
        return this.prefixed(KeyTag.symbol, "", column.children[0]);
      case Kind.bigint:
        return (row) => this.bigint(column.data[row] as bigint);
      case Kind.hugeBigint:
        return (row) => this.bigint(toValues(take(column, Int32Array.of(row)))[0] as bigint);
      case Kind.boolean:
        return (row) => this.tag(data[row] ? KeyTag.true : KeyTag.false);
      case Kind.undefined:
        return () => this.tag(KeyTag.undefined);
      case Kind.null:
        return () => this.tag(KeyTag.null);
      case Kind.string:
        return this.stringWriter(column);
      case Kind.typedArray:
        return this.typedArrayWriter(column);
      case Kind.tuple:
        return this.tupleWriter(column);
      case Kind.object:
        return this.objectWriter(column);
      case Kind.list:
        return this.itemsWriter(column, Uint8Array.of(KeyTag.array), false);
      case Kind.set:
        return this.itemsWriter(column, Uint8Array.of(KeyTag.set), true);
      case Kind.map:
        return this.itemsWriter(column, Uint8Array.of(KeyTag.map), true);
      case Kind.dictionary:
        // As a key, a match is just its items.
        if (column.label === MATCH)
          return this.writerFor(fromValues((toValues(column) as unknown[][]).map((match) => [...match])));
        return this.itemsWriter(column, objectPrefix(column.label), true);
      case Kind.union: {
        const writers = column.children.map((child) => this.writerFor(child));
        return (row) => writers[data[row * 2]](data[row * 2 + 1]);
      }
    }
  }

  private tag(tag: number): void {
    this.reserve(1);
    this.bytes[this.position++] = tag;
  }

  private tagged(tag: number, word: number): void {
    this.tag(tag);
    this.view.setInt32(this.position, word, true);
    this.position += 4;
  }

  private raw(bytes: Uint8Array): void {
    this.reserve(bytes.length);
    for (let i = 0; i < bytes.length; i++) this.bytes[this.position++] = bytes[i];
  }

  private range(source: DataView, from: number, count: number): void {
    this.reserve(count);
    copyBytes(source, from, this.view, this.position, count);
    this.position += count;
  }

  private number(value: number): void {
    if ((value | 0) === value) {
      this.tagged(KeyTag.int32, value);
      return;
    }
    this.tag(KeyTag.float64);
    if (Number.isNaN(value)) this.bytes.fill(0xff, this.position, this.position + 8);
    else this.view.setFloat64(this.position, value, true);
    this.position += 8;
  }

  private bigint(value: bigint): void {
    const number = Number(value);
    if (Number.isSafeInteger(number) || (Number.isFinite(number) && BigInt(number) === value)) {
      this.number(number);
    } else if (BigInt.asIntN(64, value) === value) {
      this.tag(KeyTag.bigint);
      this.view.setBigInt64(this.position, value, true);
      this.position += 8;
    } else {
      this.tag(KeyTag.hugeBigint);
      this.raw(textBytes(value.toString(32)));
    }
  }

  private prefixed(tag: number, name: string, column: Column): WriteRow {
    const prefix = Uint8Array.of(tag, ...textBytes(name));
    const write = this.writerFor(column);
    return (row) => {
      this.raw(prefix);
      write(row);
    };
  }

  private preciseDateWriter({ children: [dates, { data: nanos }] }: Column): WriteRow {
    const write = this.writerFor(dates);
    return (row) => {
      if (nanos[row] !== 0) this.tagged(KeyTag.preciseDate, nanos[row] as number);
      write(row);
    };
  }

  private asciiHeader(length: number): void {
    if (length < SHORT_STRING_LIMIT) this.tag(KeyTag.shortString + length);
    else this.tagged(KeyTag.asciiString, length);
  }

  private stringWriter({ indexes, children }: Column): WriteRow {
    const units = children[0].data;
    const source = viewOf(units);
    if (units instanceof Uint8Array) {
      return (row) => {
        const length = indexes[row + 1] - indexes[row];
        this.asciiHeader(length);
        this.range(source, indexes[row], length);
      };
    }
    const wide = units as Uint16Array;
    return (row) => {
      const from = indexes[row];
      const length = indexes[row + 1] - from;
      let seen = 0;
      for (let i = 0; i < length && seen < 0x80; i++) seen |= wide[from + i];
      if (seen >= 0x80) {
        this.tagged(KeyTag.wideString, length);
        this.range(source, from * 2, length * 2);
        return;
      }
      this.asciiHeader(length);
      this.reserve(length);
      const { bytes, position } = this;
      for (let i = 0; i < length; i++) bytes[position + i] = wide[from + i];
      this.position += length;
    };
  }

  private typedArrayWriter({ indexes, children, label }: Column): WriteRow {
    const type = textBytes(label === "Buffer" ? "Uint8Array" : label);
    const source = viewOf(children[0].data);
    return (row) => {
      this.tagged(KeyTag.typedArray, indexes[row + 1] - indexes[row]);
      this.raw(type);
      this.range(source, indexes[row], indexes[row + 1] - indexes[row]);
    };
  }

  private tupleWriter(column: Column): WriteRow {
    const writers = column.children.map((child) => this.writerFor(child));
    return (row) => {
      this.tag(KeyTag.array);
      for (let i = 0; i < writers.length; i++) writers[i](row);
      this.tag(KeyTag.end);
    };
  }

  /** Gives the bytes that a dictionary would: its `[name, value]` entries, in the order of their bytes. */
  private objectWriter(column: Column): WriteRow {
    const prefix = objectPrefix(column.label);
    const fields = sortedFields(column.fields).map(({ name, index }) => ({
      name,
      write: this.writerFor(column.children[index]),
    }));
    return (row) => {
      this.raw(prefix);
      for (let i = 0; i < fields.length; i++) {
        this.tag(KeyTag.array);
        this.raw(fields[i].name);
        fields[i].write(row);
        this.tag(KeyTag.end);
      }
      this.tag(KeyTag.end);
    };
  }

  private itemsWriter({ indexes, children }: Column, prefix: Uint8Array, unordered: boolean): WriteRow {
    const write = this.writerFor(children[0]);
    return (row) => {
      this.raw(prefix);
      const start = this.position;
      const items: Uint8Array[] = [];
      for (let item = indexes[row]; item < indexes[row + 1]; item++) {
        write(item);
        if (!unordered) continue;
        items.push(this.bytes.slice(start, this.position));
        this.position = start;
      }
      for (const item of items.sort(Buffer.compare)) this.raw(item);
      this.tag(KeyTag.end);
    };
  }
}

/** Whether it holds objects by their fields, from a file or a cache that is older than their class's type. */
function hasGainedType({ kind, label }: Column): boolean {
  const isByFields = (kind === Kind.object || kind === Kind.dictionary) && isUserClass(label);
  return isByFields && valueTypeOf(classRegistry.prototypeOf(label)) !== undefined;
}

/** The canonical bytes of one value. */
export function canonicalBytes(value: unknown): Uint8Array {
  const writer = new CanonicalWriter();
  writer.writerFor(fromValues([value], "key"))(0);
  return writer.bytes.slice(0, writer.position);
}

const textBytes = memoized(canonicalBytes);

const objectPrefix = memoized((classId) => Uint8Array.of(KeyTag.object, ...textBytes(classNameOf(classId))));

const sortedFields = memoized((fields) =>
  (JSON.parse(fields) as string[])
    .map((name, index) => ({ name: textBytes(name), index }))
    .sort((a, b) => Buffer.compare(a.name, b.name)),
);
