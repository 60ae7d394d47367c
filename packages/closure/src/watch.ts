import { crc32 } from "node:zlib";
import { NONE, type ObjectKind, plainKind } from "./kinds.ts";

interface Watched {
  readonly object: object;
  readonly kind: ObjectKind;
  readonly variable: string;
  readonly contents: readonly unknown[];
}

/** Records with the same keys, for which `for…in` lists every property and runs no getter. */
interface Records {
  readonly variable: string;
  readonly keys: readonly string[];
  /** Each record, followed by its values. */
  readonly cells: unknown[];
}

const MAX_CELLS = 1 << 16;

/** Bytes are known by their checksum, as a copy would double them. */
function contentsOf(object: object, kind: ObjectKind): readonly unknown[] {
  const items = kind.items?.(object as never) ?? NONE;
  const keys = kind.keys?.(object as never) ?? (typeof object === "function" ? Object.keys : Reflect.ownKeys)(object);
  if (keys.length === 0 && !kind.state) return items;
  const state = kind.state?.(object as never);
  const contents = kind.state ? [state instanceof Uint8Array ? crc32(state) : state] : [...items];
  for (const key of keys) contents.push(key, Object.getOwnPropertyDescriptor(object, key)?.value);
  return contents;
}

function hasChanged({ object, kind, contents }: Watched): boolean {
  const now = contentsOf(object, kind);
  if (now.length !== contents.length) return true;
  for (let i = 0; i < now.length; i++) if (!Object.is(now[i], contents[i])) return true;
  return false;
}

/** Most watched objects are small records, so those are compared without allocating. */
function hasChangedRecord({ keys, cells }: Records): boolean {
  for (let cell = 0; cell < cells.length; ) {
    const record = cells[cell++] as Record<string, unknown>;
    let count = 0;
    for (const key in record) if (key !== keys[count++] || !Object.is(record[key], cells[cell++])) return true;
    if (count !== keys.length) return true;
  }
  return false;
}

function listedKeys(object: object): string[] | undefined {
  for (const _ in Object.getPrototypeOf(object)) return undefined;
  const keys = Object.keys(object);
  return keys.length === Reflect.ownKeys(object).length ? keys : undefined;
}

/** Finds mutation by comparing objects with shallow copies of them. Freezing them would slow every read. */
export class Watch {
  /** About how many words a check compares. */
  size = 0;
  private readonly watched: Watched[] = [];
  private readonly records: Records[] = [];

  add(object: object, kind: ObjectKind, variable: string, hasAccessors: boolean): void {
    const keys = kind === plainKind && !hasAccessors ? listedKeys(object) : undefined;
    if (keys) {
      const { cells } = this.recordsFor(variable, keys);
      cells.push(object);
      for (const key of keys) cells.push(object[key as keyof object]);
      this.size += 2 * keys.length;
    } else {
      const contents = contentsOf(object, kind);
      this.size +=
        contents.length + (ArrayBuffer.isView(object) || object instanceof ArrayBuffer ? object.byteLength / 8 : 0);
      this.watched.push({ object, kind, variable, contents: contents === object ? Array.from(contents) : contents });
    }
  }

  private recordsFor(variable: string, keys: readonly string[]): Records {
    const last = this.records.at(-1);
    const fits = last?.variable === variable && last.cells.length < MAX_CELLS && last.keys.length === keys.length;
    if (!fits || keys.some((key, i) => key !== last.keys[i])) this.records.push({ variable, keys, cells: [] });
    return this.records[this.records.length - 1];
  }

  changedVariable(): string | undefined {
    return (this.watched.find(hasChanged) ?? this.records.find(hasChangedRecord))?.variable;
  }
}
