import { Buffer } from "node:buffer";
import type { Kind } from "./kinds.ts";

interface Watched {
  readonly object: object;
  readonly kind: Kind;
  readonly variable: string;
  readonly contents: readonly unknown[];
}

function contentsOf(object: object, kind: Kind): readonly unknown[] {
  const items = kind.items?.(object as never) ?? [];
  const keys = kind.keys?.(object as never) ?? (typeof object === "function" ? Object.keys : Reflect.ownKeys)(object);
  if (keys.length === 0 && !kind.state) return items;
  const contents = [...items, kind.state?.(object as never)];
  for (const key of keys) contents.push(key, Object.getOwnPropertyDescriptor(object, key)?.value);
  return contents;
}

function hasChanged({ object, kind, contents }: Watched): boolean {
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
  private readonly watched: Watched[] = [];

  add(object: object, kind: Kind, variable: string): void {
    const contents = Array.from(contentsOf(object, kind));
    if (kind.state && contents[0] instanceof Uint8Array) contents[0] = new Uint8Array(contents[0]);
    this.watched.push({ object, kind, variable, contents });
  }

  changedVariable(): string | undefined {
    return this.watched.find(hasChanged)?.variable;
  }
}
