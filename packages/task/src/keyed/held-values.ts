import { CodedColumn, type Column, HEAP, KeyTable, Kind, sequence, take } from "@hibana/records";
import { codesOf, fieldAt, isPlainObject } from "../columns/fields.ts";

const ROWS_AT_ONCE = 1024;

/** Nothing if the strings seldom repeat. */
function codedStrings(strings: Column): CodedColumn | undefined {
  const table = new KeyTable();
  const codes = new Int32Array(strings.length);
  let from = 0;
  for (; from < strings.length && table.size <= Math.max(0.9 * ROWS_AT_ONCE, from / 8); from += ROWS_AT_ONCE)
    codes.set(table.intern(take(strings, sequence(from, Math.min(strings.length, from + ROWS_AT_ONCE)))), from);
  const coded = from < strings.length ? undefined : new CodedColumn(table.keys.take(sequence(0, table.size)), codes);
  table.clear();
  return coded;
}

/** The same values, with a dictionary for each field of text that repeats. A join then copies and hashes only codes. */
export function withDictionaries(column: Column): Column {
  if (column.kind === Kind.tuple || isPlainObject(column))
    return column.withRows(column.length, column.data, column.children.map(withDictionaries));
  const { values, layers, mayBeUndefined } = fieldAt(column, []);
  const isText = values.kind === Kind.string && layers.length <= 1 && !mayBeUndefined;
  const coded = isText && values.length > 0 ? codedStrings(values) : undefined;
  if (!coded || values === column) return coded ?? column;
  const withNulls = column.withRows(
    column.length,
    column.data,
    column.children.map((child) => (child === values ? coded : child)),
  );
  return new CodedColumn(coded.dictionary, codesOf(fieldAt(withNulls, []), HEAP), true);
}
