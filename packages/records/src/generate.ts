import { BoundedMap, cached } from "@hibana/runtime";

const CACHE_LIMIT = 2000;

/** Remembers recent results. The limit keeps data-dependent keys from growing it for ever. */
export function memoized<Value>(make: (key: string) => Value): (key: string) => Value {
  const cache = new BoundedMap<string, Value>(CACHE_LIMIT);
  return (key) => cached(cache, key, make);
}

let generated = 0;

/**
 * Compiles a function of its own, whose call sites the JIT profiles apart from every other copy's. Stacks and profiles
 * show it under `name`, in a URL that cannot be taken for one of the user's files.
 */
export function generate<Compiled>(name: string, source: string): Compiled {
  const url = `hibana:generated/${name}-${generated++}.js`;
  return new Function(`"use strict"; return ${source}\n//# sourceURL=${url}`)() as Compiled;
}

/** Field names are user data, so they only ever appear quoted. A plain `"__proto__":` would set the prototype. */
export function quotedKey(name: string): string {
  return name === "__proto__" ? `["__proto__"]` : JSON.stringify(name);
}

export function joined(count: number, piece: (index: number) => string, separator = ", "): string {
  return Array.from({ length: count }, (_, index) => piece(index)).join(separator);
}
