import { generate, joined, memoized } from "@hibana/records";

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

function literal(key: string, item: (index: number) => string): string {
  const names: string[] = JSON.parse(key);
  const quoted = (name: string): string => (name === "__proto__" ? '["__proto__"]' : JSON.stringify(name));
  return `({ ${joined(names.length, (index) => `${quoted(names[index])}: ${item(index)}`)} })`;
}

type FromCells = (cells: readonly unknown[]) => Fields;
type FromColumns = (columns: ReadonlyArray<ArrayLike<unknown>>, row: number) => Fields;

const fromCells = memoized((key) => generate<FromCells>(`(cells) => ${literal(key, (i) => `cells[${i}]`)}`));
const fromColumns = memoized((key) =>
  generate<FromColumns>(`(columns, row) => ${literal(key, (i) => `columns[${i}][row]`)}`),
);

export function recordFromCells(names: readonly string[]): FromCells {
  return fromCells(JSON.stringify(names));
}

export function recordFromColumns(names: readonly string[]): FromColumns {
  return fromColumns(JSON.stringify(names));
}
