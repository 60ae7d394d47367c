import { CodedColumn, Column, Kind, type Memory, NULL_CODE } from "@hibana/records";
import { namesOf } from "../keyed/prune.ts";
import type { FieldPath } from "../plan/demand.ts";
import { daysOf } from "./days.ts";

// Finds a record's parts among a batch's columns.

/** The code of a row that is `undefined`, as a field is whose parent is missing. */
export const UNDEFINED_CODE = -2;

/** What a batch has at a path. */
export interface Field {
  /** The column itself. It has the batch's rows unless a parent is coded. */
  readonly column: Column;
  /** Its values, or the dictionary of them. */
  readonly values: Column;
  /** Those among it and its parents that have codes, outermost first. */
  readonly layers: readonly Column[];
  readonly isCoded: boolean;
  /** Whether the same dictionary serves many batches. */
  readonly isShared: boolean;
  readonly mayBeNull: boolean;
  readonly mayBeUndefined: boolean;
}

const isMissing = ({ kind }: Column): boolean => kind === Kind.null || kind === Kind.undefined;

/** The dictionary of a coded column, or the one variant of a union whose other rows are `null` or `undefined`. */
function dictionaryOf(column: Column): Column | undefined {
  if (column instanceof CodedColumn) return column.dictionary;
  if (column.kind !== Kind.union) return undefined;
  const present = column.children.filter((child) => child instanceof CodedColumn || !isMissing(child));
  return present.length === 1 ? present[0] : undefined;
}

function mayHave(layer: Column, kind: Kind): boolean {
  if (layer instanceof CodedColumn) return layer.isNullable && kind === Kind.null;
  return layer.children.some((child) => !(child instanceof CodedColumn) && child.kind === kind);
}

export const isIndex = (name: string): boolean => /^(0|[1-9]\d*)$/.test(name);

export const isPlainObject = ({ kind, label }: Column): boolean => kind === Kind.object && label === "";

export function childOf(holder: Column, name: string): Column | undefined {
  if (holder.kind === Kind.tuple) return isIndex(name) ? holder.children[Number(name)] : undefined;
  return isPlainObject(holder) ? holder.children[namesOf(holder.fields).indexOf(name)] : undefined;
}

/** The path must lead through tuples and plain objects that have its names, and may end in a date's `DAY`. */
export function fieldAt(root: Column, path: FieldPath): Field {
  const layers: Column[] = [];
  let column = root;
  let isShared = false;
  let mayBeUndefined = false;
  for (let depth = 0; ; depth++) {
    let values = column;
    let mayBeNull = false;
    for (let inner = dictionaryOf(values); inner; values = inner, inner = dictionaryOf(values)) {
      layers.push(values);
      isShared ||= values instanceof CodedColumn && values.isShared;
      mayBeNull ||= mayHave(values, Kind.null);
      mayBeUndefined ||= mayHave(values, Kind.undefined);
    }
    if (depth === path.length)
      return { column, values, layers, isCoded: layers.length > 0, isShared, mayBeNull, mayBeUndefined };
    mayBeUndefined ||= mayBeNull;
    column = childOf(values, path[depth]) ?? daysOf(values);
  }
}

// Nulls come at random, so these loops have no branch on them.

function codesIn(layer: Column, memory: Memory): Int32Array {
  if (layer instanceof CodedColumn) return layer.codes;
  const { indexes, children, length } = layer;
  const codeOf = (child: Column): number =>
    child instanceof CodedColumn || !isMissing(child) ? 0 : child.kind === Kind.null ? NULL_CODE : UNDEFINED_CODE;
  const byTag = Int32Array.from(children, codeOf);
  const codes = memory.array(Int32Array, length);
  for (let row = 0; row < length; row++) {
    const missing = byTag[indexes[2 * row]];
    codes[row] = missing | (indexes[2 * row + 1] & ~(missing >> 31));
  }
  return codes;
}

/** With `isParent`, a row that is `null` in the outer codes becomes `undefined`. */
function compose(outer: Int32Array, inner: Int32Array, isParent: boolean, memory: Memory): Int32Array {
  const codes = memory.array(Int32Array, outer.length);
  const kept = isParent ? UNDEFINED_CODE : NULL_CODE;
  for (let row = 0; row < codes.length; row++) {
    const missing = outer[row] >> 31;
    codes[row] = (inner[outer[row] & ~missing] & ~missing) | (outer[row] & missing & kept);
  }
  return codes;
}

/** Each row's place among a coded field's values, `NULL_CODE` or `UNDEFINED_CODE`. */
export function codesOf({ column, layers, mayBeUndefined }: Field, memory: Memory): Int32Array {
  const own = layers.includes(column) ? layers.indexOf(column) : layers.length;
  let codes = codesIn(layers[0], memory);
  for (let index = 1; index < layers.length; index++)
    codes = compose(codes, codesIn(layers[index], memory), index <= own, memory);
  if (own < layers.length || !mayBeUndefined) return codes;
  const orphaned = memory.array(Int32Array, codes.length);
  for (let row = 0; row < codes.length; row++) orphaned[row] = codes[row] & ~(codes[row] >>> 31);
  return orphaned;
}

/** Batches with equal signatures have the same fields, of the same types. */
export function signatureOf(column: Column): string {
  if (column instanceof CodedColumn)
    return `${column.isShared ? "#" : "&"}${column.isNullable ? "?" : ""}${signatureOf(column.dictionary)}`;
  if (column.kind !== Kind.tuple && !isPlainObject(column) && !dictionaryOf(column)) return String(column.kind);
  return `${column.kind}${column.fields}(${column.children.map(signatureOf)})`;
}

export function structColumn(length: number, children: Column[], names: readonly string[] | undefined): Column {
  const fields = names ? JSON.stringify(names) : "";
  return new Column(names ? Kind.object : Kind.tuple, length, new Uint8Array(0), children, "", fields);
}
