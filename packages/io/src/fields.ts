import { Column, generate, Kind, memoized, quotedKey } from "@hibana/records";

export type Fields = Record<string, unknown>;

/** Whether a value is an object whose content is its own fields. */
export function hasFields(value: unknown): value is Fields {
  if (typeof value !== "object" || value === null) return false;
  if (Object.getPrototypeOf(value) === Object.prototype) return true;
  return !(Symbol.iterator in value || value instanceof Date);
}

/** A field that the record lacks is `undefined`, even if it is called `constructor`. */
export function fieldOf(record: Fields, name: string): unknown {
  return Object.hasOwn(record, name) ? record[name] : undefined;
}

/** Sets an own field, even if it is called `__proto__`. */
export function setField(record: Fields, name: string, value: unknown): void {
  if (name !== "__proto__") record[name] = value;
  else Object.defineProperty(record, name, { value, writable: true, enumerable: true, configurable: true });
}

/** Plain objects, with a column for each field. */
export function objectColumn(length: number, names: readonly string[], children: Column[]): Column {
  return new Column(Kind.object, length, new Uint8Array(0), children, "", JSON.stringify(names));
}

/** For each list of names, a function that makes a record with one object literal. */
function recordBuilders<Build>(
  parameters: string,
  item: (index: number) => string,
): (names: readonly string[]) => Build {
  const builders = memoized((key) => {
    const fields = (JSON.parse(key) as string[]).map((name, index) => `${quotedKey(name)}: ${item(index)}`);
    return generate<Build>("build-record", `(${parameters}) => ({ ${fields.join(", ")} })`);
  });
  return (names) => builders(JSON.stringify(names));
}

type FromCells = (cells: readonly unknown[]) => Fields;
type FromColumns = (columns: ReadonlyArray<ArrayLike<unknown>>, row: number) => Fields;

export const recordFromCells = recordBuilders<FromCells>("cells", (index) => `cells[${index}]`);
export const recordFromColumns = recordBuilders<FromColumns>("columns, row", (index) => `columns[${index}][row]`);
