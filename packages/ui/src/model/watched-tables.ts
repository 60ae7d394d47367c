import { BoundedMap } from "@hibana/runtime";
import { type Entries, emptyTables, type Kind, type Tables } from "./run.ts";

/** An entry's new value, or `null` if it has been dropped. */
export type Change = { [Name in Kind]: readonly [kind: Name, key: string, value: Entries[Name] | null] }[Kind];

/** A run's tables, which remember what has changed in them since that was last asked. */
export class WatchedTables {
  readonly current: Tables = emptyTables();
  private readonly changed = new Map<Kind, Set<string>>();
  /** Whether anything will ask. */
  isWatched = true;

  set<Name extends Kind>(kind: Name, key: string, value: Entries[Name]): void {
    this.current[kind].set(key, value);
    this.touch(kind, key);
  }

  drop(kind: Kind, key: string): void {
    if (this.current[kind].delete(key)) this.touch(kind, key);
  }

  /** Notes that an entry was changed in place. */
  touch(kind: Kind, key: string): void {
    if (this.isWatched) this.changed.set(kind, (this.changed.get(kind) ?? new Set<string>()).add(key));
  }

  takeChanges(): Change[] {
    const changes = [...this.changed].flatMap(([kind, keys]) =>
      Array.from(keys, (key) => [kind, key, this.current[kind].get(key) ?? null] as Change),
    );
    this.changed.clear();
    return changes;
  }
}

/** Keeps the latest `limit` keys, and hands older ones to `drop`. */
export function keepLatest(limit: number, drop: (key: string) => void): (key: string) => void {
  const keys = new BoundedMap<string, true>(limit, drop);
  return (key) => void keys.set(key, true);
}
