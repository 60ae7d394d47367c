const CACHE_LIMIT = 2000;

/** Remembers recent results. The limit keeps data-dependent keys from growing it for ever. */
export function memoized<Value>(make: (key: string) => Value): (key: string) => Value {
  const cache = new Map<string, Value>();
  return (key) => {
    let value = cache.get(key);
    if (value === undefined) {
      if (cache.size >= CACHE_LIMIT) cache.clear();
      value = make(key);
      cache.set(key, value);
    }
    return value;
  };
}

let generated = 0;

/** Compiles a function of its own, whose call sites the JIT profiles apart from every other copy's. */
export function generate<Compiled>(source: string): Compiled {
  return new Function(`"use strict"; /* ${generated++} */ return ${source}`)() as Compiled;
}

export function joined(count: number, piece: (index: number) => string, separator = ", "): string {
  return Array.from({ length: count }, (_, index) => piece(index)).join(separator);
}
