import { orElse } from "@hibana/runtime";
import { fromValues } from "../column/from-values.ts";
import { KeyTable } from "./key-table.ts";

const KEYS_AT_ONCE = 960;

interface Index<K> {
  readonly table: KeyTable;
  /** By id, the object that the map itself knows each key by. */
  readonly keys: K[];
}

/** A `Map` whose keys are equal by structure, as those of datasets are, so that `get(["a", 1])` finds its entry. */
export class KeyMap<K, V> extends Map<K, V> {
  /** Made on first use, since a captured map gets its keys before those get their fields. */
  #index: Index<K> | undefined;

  constructor(entries?: Iterable<readonly [K, V]>) {
    super();
    const all = [...(entries ?? [])];
    if (all.length === 0) return;
    const keys = this.#intern(all.map(([key]) => key));
    for (const [row, [, value]] of all.entries()) super.set(keys[row], value);
  }

  get #known(): Index<K> {
    if (!this.#index) {
      this.#index = { table: new KeyTable(false), keys: [] };
      this.#intern([...super.keys()]);
    }
    return this.#index as Index<K>;
  }

  /** For each key, the first that was equal to it. */
  #intern(given: readonly K[]): K[] {
    const { table, keys } = this.#known;
    const firsts: K[] = [];
    for (let from = 0; from < given.length; from += KEYS_AT_ONCE) {
      for (const id of table.intern(fromValues(given.slice(from, from + KEYS_AT_ONCE), "key"))) {
        if (id === keys.length) keys.push(given[firsts.length]);
        firsts.push(keys[id]);
      }
    }
    return firsts;
  }

  #own(key: K): K {
    if (super.has(key)) return key;
    const { table, keys } = this.#known;
    const id = orElse(() => table.find(fromValues([key], "key"))[0], -1);
    return id < 0 ? key : keys[id];
  }

  override get(key: K): V | undefined {
    return super.get(this.#own(key));
  }

  override has(key: K): boolean {
    return super.has(this.#own(key));
  }

  override set(key: K, value: V): this {
    return super.set(this.#intern([key])[0], value);
  }

  override getOrInsert(key: K, value: V): V {
    return this.getOrInsertComputed(key, () => value);
  }

  override getOrInsertComputed(key: K, compute: (key: K) => V): V {
    if (!this.has(key)) this.set(key, compute(key));
    return this.get(key) as V;
  }

  override delete(key: K): boolean {
    return super.delete(this.#own(key));
  }

  override clear(): void {
    super.clear();
    this.#index = undefined;
  }
}
