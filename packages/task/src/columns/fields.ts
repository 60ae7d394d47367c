import { CodedColumn, Column, Kind, type Memory } from "@hibana/records";
import { namesOf } from "../keyed/prune.ts";
import type { FieldPath } from "../plan/demand.ts";

// Finds a record's parts among a batch's columns.

/** The code of a row in which the field's parent is `null`, so that the field is `undefined`. */
export const ORPHAN_CODE = -2;

/** What a batch has at a path. */
export interface Field {
  /** Its values, or the dictionary of them. */
  readonly values: Column;
  /** Those of the field and its parents, outermost first. */
  readonly codes: readonly Int32Array[];
  readonly isCoded: boolean;
  /** Whether the last codes are its own, and not a parent's. */
  readonly ownsCodes: boolean;
  /** Whether the same dictionary serves many batches. */
  readonly isShared: boolean;
  readonly mayBeNull: boolean;
  readonly mayBeOrphan: boolean;
}

export const isIndex = (name: string): boolean => /^(0|[1-9]\d*)$/.test(name);

export const isPlainObject = ({ kind, label }: Column): boolean => kind === Kind.object && label === "";

export function childOf(holder: Column, name: string): Column | undefined {
  if (holder.kind === Kind.tuple) return isIndex(name) ? holder.children[Number(name)] : undefined;
  return isPlainObject(holder) ? holder.children[namesOf(holder.fields).indexOf(name)] : undefined;
}

/** The path must lead through tuples and plain objects that have its names. */
export function fieldAt(root: Column, path: FieldPath): Field {
  const codes: Int32Array[] = [];
  let column = root;
  let isShared = false;
  let mayBeOrphan = false;
  for (let depth = 0; ; depth++) {
    const coded = column instanceof CodedColumn ? column : undefined;
    const mayBeNull = coded?.isNullable ?? false;
    if (coded) codes.push(coded.codes);
    isShared ||= coded?.isShared ?? false;
    const values = coded?.dictionary ?? column;
    if (depth === path.length)
      return { values, codes, isCoded: codes.length > 0, ownsCodes: !!coded, isShared, mayBeNull, mayBeOrphan };
    mayBeOrphan ||= mayBeNull;
    column = childOf(values, path[depth]) as Column;
  }
}

/** Nulls come at random, so there is no branch on them. */
function compose(outer: Int32Array, inner: Int32Array, codes: Int32Array): void {
  for (let row = 0; row < codes.length; row++) {
    const missing = outer[row] >> 31;
    codes[row] = (inner[outer[row] & ~missing] & ~missing) | (missing << 1);
  }
}

/** Each row's place among a coded field's values, `NULL_CODE` or `ORPHAN_CODE`. */
export function codesOf(field: Field, memory: Memory): Int32Array {
  const codes = field.codes.reduce((outer, inner) => {
    const both = memory.array(Int32Array, outer.length);
    if (inner.length === 0) both.fill(ORPHAN_CODE);
    else compose(outer, inner, both);
    return both;
  });
  if (field.ownsCodes || !field.mayBeOrphan) return codes;
  const own = memory.array(Int32Array, codes.length);
  for (let row = 0; row < own.length; row++) own[row] = codes[row] & ~(codes[row] >>> 31);
  return own;
}

/** Batches with equal signatures have the same fields, of the same types. */
export function signatureOf(column: Column): string {
  if (column instanceof CodedColumn)
    return `${column.isShared ? "#" : "&"}${column.isNullable ? "?" : ""}${signatureOf(column.dictionary)}`;
  if (column.kind !== Kind.tuple && !isPlainObject(column)) return String(column.kind);
  return `${column.kind}${column.fields}(${column.children.map(signatureOf)})`;
}

export function structColumn(length: number, children: Column[], names: readonly string[] | undefined): Column {
  const fields = names ? JSON.stringify(names) : "";
  return new Column(names ? Kind.object : Kind.tuple, length, new Uint8Array(0), children, "", fields);
}
