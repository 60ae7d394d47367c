/** A map that forgets the key that was added first once it holds too many. */
export class BoundedMap<Key, Value> extends Map<Key, Value> {
  readonly #capacity: number;
  readonly #onEvict: ((key: Key) => void) | undefined;

  constructor(capacity: number, onEvict?: (key: Key) => void) {
    super();
    this.#capacity = capacity;
    this.#onEvict = onEvict;
  }

  override set(key: Key, value: Value): this {
    if (super.set(key, value).size <= this.#capacity) return this;
    const [oldest] = this.keys();
    this.delete(oldest);
    this.#onEvict?.(oldest);
    return this;
  }
}

/** The key's value, which is made and stored if it has none. */
export function cached<Key, Value>(
  map: { get(key: Key): Value | undefined; set(key: Key, value: Value): unknown },
  key: Key,
  make: (key: Key) => Value,
): Value {
  const known = map.get(key);
  if (known !== undefined) return known;
  const value = make(key);
  map.set(key, value);
  return value;
}
