import { Buffer } from "node:buffer";
import { cached } from "@hibana/runtime";
import { classRegistry, defineField, MATCH, prototypeFor } from "../classes.ts";
import { constantAt } from "../constants.ts";
import { digestRows } from "../digest/rows.ts";
import { digestValue } from "../digest/values.ts";
import { preciseDate } from "../precise-date.ts";
import { typeNamed } from "../types/registry.ts";
import { CodedColumn } from "./coded.ts";
import { type Column, Kind } from "./column.ts";
import { type Extra, withExtras } from "./extras.ts";
import { RowCode, vectorLength } from "./row-code.ts";
import { buildInstances } from "./shapes.ts";
import { take } from "./take.ts";
import { toTypedArrays } from "./typed-arrays.ts";

/** Fresh JavaScript values, which share nothing with the column, and only constants with one another. */
export function toValues(column: Column): unknown[] {
  if (column instanceof CodedColumn) return built(column);
  const { length, children } = column;
  switch (column.kind) {
    case Kind.units:
    case Kind.number:
      return toNumbers(column.data as Float64Array, length);
    case Kind.bigint:
      return Array.from(column.data.subarray(0, length) as BigInt64Array);
    case Kind.boolean:
      return toNumbers(column.data as Uint8Array, length).map((flag) => flag === 1);
    case Kind.date:
      return toNumbers(column.data as Float64Array, length).map((time) => new Date(time));
    case Kind.preciseDate:
      return toNumbers(children[0].data as Float64Array, length).map((time, row) =>
        preciseDate(time, children[1].data[row] as number),
      );
    case Kind.typed:
      return toTyped(column);
    case Kind.constant:
      return toConstants(column);
    case Kind.withExtras: {
      const extras = toValues(children[1]) as Extra[][];
      return toValues(children[0]).map((usual, row) => withExtras(usual as object, extras[row]));
    }
    case Kind.undefined:
      return new Array(length).fill(undefined);
    case Kind.null:
      return new Array(length).fill(null);
    case Kind.tuple:
      return built(column);
    case Kind.object:
      if (column.label === "") return built(column);
      return buildInstances(column.label, column.fields, children.map(toValues), length);
    case Kind.hugeBigint:
      return toStrings(children[0]).map(BigInt);
    case Kind.symbol:
      return toStrings(children[0]).map(Symbol.for);
    case Kind.string:
      return toStrings(column);
    case Kind.list:
      return vectorLength(column) === undefined ? toLists(column) : built(column);
    case Kind.typedArray:
      return toTypedArrays(column);
    case Kind.set:
      return toLists(column).map((items) => new Set(items));
    case Kind.map:
      return toLists(column).map((entries) => new Map(entries as [unknown, unknown][]));
    case Kind.dictionary:
      return toDictionaries(column);
    case Kind.union:
      return toMixed(column);
  }
}

function built(column: Column): unknown[] {
  const code = new RowCode();
  return code.build(code.of(column), column.length);
}

function toNumbers(data: ArrayLike<number>, length: number): number[] {
  const values = new Array<number>(length);
  for (let row = 0; row < length; row++) values[row] = data[row];
  return values;
}

const asciiDecoder = new TextDecoder();

function toStrings(column: Column): string[] {
  const { length, indexes } = column;
  const units = column.children[0].data;
  const total = indexes[length];
  const text =
    units instanceof Uint8Array
      ? asciiDecoder.decode(units.subarray(0, total))
      : Buffer.from(units.buffer, units.byteOffset, total * 2).toString("utf16le");
  const values = new Array<string>(length);
  for (let row = 0; row < length; row++) values[row] = text.slice(indexes[row], indexes[row + 1]);
  return values;
}

function toLists(column: Column): unknown[][] {
  const { length, indexes } = column;
  const items = toValues(column.children[0]);
  if (length === 1) return [items];
  const lists = new Array<unknown[]>(length);
  for (let row = 0; row < length; row++) lists[row] = items.slice(indexes[row], indexes[row + 1]);
  return lists;
}

function toDictionaries(column: Column): object[] {
  const prototype = column.label === MATCH ? Array.prototype : prototypeFor(column.label);
  return toLists(column).map((entries) => {
    const value = prototype === Object.prototype ? {} : prototype === Array.prototype ? [] : Object.create(prototype);
    for (const [name, field] of entries as [string, unknown][]) defineField(value, name, field);
    return value;
  });
}

function toTyped({ fields, label, children }: Column): object[] {
  const { type, home } = typeNamed(fields, label);
  const details = toValues(children[1]);
  return toValues(children[0]).map((identity, row) => type.join(identity, details[row], home));
}

/** If the version of its class is gone, a constant that has been dropped or changed since is read as the value that it had. */
function toConstants({ label, children: [paths, values] }: Column): unknown[] {
  const found = new Map<string, ReturnType<typeof find>>();
  const find = (path: string): { exact?: object; constant?: object | undefined } => {
    if (!label) return {};
    const exact = classRegistry.memberOf(label, path);
    return exact ? { exact } : { constant: constantAt(label, path) };
  };
  const checked = new Map<string, boolean>();
  let digests: Int32Array | undefined;
  const stored = (row: number): unknown => toValues(take(values, Int32Array.of(row)))[0];
  return toStrings(paths).map((path, row) => {
    const { exact, constant } = cached(found, path, find);
    if (exact) return exact;
    if (constant && values) {
      digests ??= digestRows(values);
      if (cached(checked, `${digests[row]}${path}`, () => digestValue(stored(row)) === digestValue(constant)))
        return constant;
    }
    if (values) return stored(row);
    if (constant) return constant;
    throw new Error(`A record holds the static member ${JSON.parse(path).join(".")} of a class that no longer has it`);
  });
}

function toMixed(column: Column): unknown[] {
  const { length, indexes } = column;
  const groups = column.children.map(toValues);
  const values = new Array<unknown>(length);
  for (let row = 0; row < length; row++) values[row] = groups[indexes[row * 2]][indexes[row * 2 + 1]];
  return values;
}
