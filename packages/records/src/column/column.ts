import type { NumericArray } from "../buffers.ts";

/**
 * Many values of one shape, held in typed arrays. The kind says what the values mean; only conversion from and to
 * JavaScript, and keys, care about that. Everything else works on four layouts:
 *
 * - fixed: `data` has one element for each row.
 * - struct: each child has one row for each row.
 * - ragged: row `i` owns rows `data[i]` to `data[i + 1]` of the only child.
 * - union: row `i` is row `data[2 * i + 1]` of child `data[2 * i]`.
 */
export class Column {
  readonly kind: Kind;
  length: number;
  data: NumericArray;
  readonly children: Column[];
  /** An object's class id, or a typed array's type. */
  readonly label: string;
  /** An object's field names, as JSON. */
  readonly fields: string;

  constructor(kind: Kind, length: number, data: NumericArray, children: Column[] = [], label = "", fields = "") {
    this.kind = kind;
    this.length = length;
    this.data = data;
    this.children = children;
    this.label = label;
    this.fields = fields;
  }

  /** The `data` of a ragged or union column. */
  get indexes(): Int32Array {
    return this.data as Int32Array;
  }

  /** A column of the same shape with other rows. */
  withRows(length: number, data: NumericArray, children: Column[]): Column {
    return new Column(this.kind, length, data, children, this.label, this.fields);
  }
}

/** These numbers are stored in files. The high four bits are the layout. */
export const Kind = {
  /** Bytes or UTF-16 units, under a string or a typed array. */
  units: 0x00,
  number: 0x01,
  boolean: 0x02,
  bigint: 0x03,
  date: 0x04,
  undefined: 0x10,
  null: 0x11,
  tuple: 0x12,
  object: 0x13,
  /** A bigint beyond 64 bits, as its digits. */
  hugeBigint: 0x14,
  /** A value of a library's or a registered class: what decides its equality, and the rest. `fields` names its type. */
  typed: 0x15,
  /** Dates, and the nanoseconds past each. */
  preciseDate: 0x16,
  /** An object that the class in `label` holds: its path there, and its value unless it is opaque. */
  constant: 0x17,
  /** An object in its usual form, and a list of its extras. */
  withExtras: 0x18,
  /** A symbol of the global registry, as its key. */
  symbol: 0x19,
  string: 0x20,
  list: 0x21,
  typedArray: 0x22,
  set: 0x23,
  map: 0x24,
  /** Objects whose field names vary from row to row, as lists of entries. */
  dictionary: 0x25,
  union: 0x30,
} as const;
export type Kind = (typeof Kind)[keyof typeof Kind];

export const Layout = { fixed: 0, struct: 1, ragged: 2, union: 3 } as const;
export type Layout = (typeof Layout)[keyof typeof Layout];

export function layoutOf(column: Column): Layout {
  return (column.kind >> 4) as Layout;
}

export const NO_DATA: Uint8Array = new Uint8Array(0);

/** How many elements of `data` are in use; a growing column has spare ones. */
export function dataLength(column: Column): number {
  switch (layoutOf(column)) {
    case Layout.fixed:
      return column.length;
    case Layout.struct:
      return 0;
    case Layout.ragged:
      return column.length + 1;
    case Layout.union:
      return column.length * 2;
  }
}

export function columnBytes(column: Column): number {
  let bytes = dataLength(column) * column.data.BYTES_PER_ELEMENT;
  for (const child of column.children) bytes += columnBytes(child);
  return bytes;
}

export function tupleColumn(length: number, children: Column[]): Column {
  return new Column(Kind.tuple, length, NO_DATA, children);
}

export function undefinedColumn(length: number): Column {
  return new Column(Kind.undefined, length, NO_DATA);
}
