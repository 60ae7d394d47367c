/** A map that forgets a value once nothing else holds it. */
export class WeakValues<Value extends WeakKey> {
  private readonly refs = new Map<string, WeakRef<Value>>();
  private readonly registry = new FinalizationRegistry<string>((key) => this.get(key) ?? this.refs.delete(key));

  get(key: string): Value | undefined {
    return this.refs.get(key)?.deref();
  }

  set(key: string, value: Value): void {
    this.refs.set(key, new WeakRef(value));
    this.registry.register(value, key);
  }
}
