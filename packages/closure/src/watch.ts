import { Buffer } from "node:buffer";
import { NONE, type ObjectKind, plainKind } from "./kinds.ts";

interface Watched {
  readonly object: object;
  readonly kind: ObjectKind;
  readonly variable: string;
  readonly contents: readonly unknown[];
  /** Whether `for…in` lists all of its properties and runs no getter. */
  readonly isSimple: boolean;
}

function contentsOf(object: object, kind: ObjectKind): readonly unknown[] {
  const items = kind.items?.(object as never) ?? NONE;
  const keys = kind.keys?.(object as never) ?? (typeof object === "function" ? Object.keys : Reflect.ownKeys)(object);
  if (keys.length === 0 && !kind.state) return items;
  const contents = kind.state ? [kind.state(object as never)] : [...items];
  for (const key of keys) contents.push(key, Object.getOwnPropertyDescriptor(object, key)?.value);
  return contents;
}

/** Most watched objects are small records, so those are compared without allocating. */
function hasSameFields(object: object, contents: readonly unknown[]): boolean {
  let i = 0;
  for (const key in object) {
    if (key !== contents[i] || !Object.is(object[key as keyof object], contents[i + 1])) return false;
    i += 2;
  }
  return i === contents.length;
}

function hasChanged({ object, kind, contents, isSimple }: Watched): boolean {
  if (isSimple) return !hasSameFields(object, contents);
  const now = contentsOf(object, kind);
  if (now.length !== contents.length) return true;
  const first = now[0];
  const holdsBytes = kind.state !== undefined && first instanceof Uint8Array;
  if (holdsBytes && Buffer.compare(first, contents[0] as Uint8Array) !== 0) return true;
  for (let i = holdsBytes ? 1 : 0; i < now.length; i++) if (!Object.is(now[i], contents[i])) return true;
  return false;
}

/** Finds mutation by comparing objects with shallow copies of them. Freezing them would slow every read. */
export class Watch {
  /** About how many words a check compares. */
  size = 0;
  private readonly watched: Watched[] = [];

  add(object: object, kind: ObjectKind, variable: string, hasAccessors: boolean): void {
    const contents = Array.from(contentsOf(object, kind));
    if (kind.state && contents[0] instanceof Uint8Array) {
      this.size += contents[0].length / 8;
      contents[0] = new Uint8Array(contents[0]);
    }
    this.size += contents.length;
    const isSimple = kind === plainKind && !hasAccessors && inheritsNoFields(object) && hasSameFields(object, contents);
    this.watched.push({ object, kind, variable, contents, isSimple });
  }

  changedVariable(): string | undefined {
    return this.watched.find(hasChanged)?.variable;
  }
}

function inheritsNoFields(object: object): boolean {
  for (const _ in Object.getPrototypeOf(object)) return false;
  return true;
}
