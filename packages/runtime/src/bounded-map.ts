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
