/** Names the user's classes, so that their instances can be rebuilt in another thread. */
export interface ClassRegistry {
  /** Throws for a class whose instances cannot be rebuilt from their own fields. */
  idOf(prototype: object): string;
  prototypeOf(id: string): object;
}

const PLAIN = "";
const BARE = "null";
/** An array with named fields as well, as the match of a regular expression has. */
export const MATCH = "match";

function unregistered(): never {
  throw new Error("no class registry is installed");
}

let registry: ClassRegistry = { idOf: unregistered, prototypeOf: unregistered };

export function useClassRegistry(classes: ClassRegistry): void {
  registry = classes;
}

export function isUserClass(id: string): boolean {
  return id !== PLAIN && id !== BARE && id !== MATCH;
}

export function isMatch(array: readonly unknown[]): boolean {
  return (array as RegExpMatchArray).input !== undefined;
}

export function classIdFor(prototype: object | null): string {
  if (prototype === Object.prototype) return PLAIN;
  return prototype === null ? BARE : registry.idOf(prototype);
}

export function prototypeFor(id: string): object | null {
  if (id === PLAIN) return Object.prototype;
  return id === BARE ? null : registry.prototypeOf(id);
}

/** Sets an own field without running a setter such as `__proto__`. */
export function defineField(target: object, name: string, value: unknown): void {
  if (name in target)
    Object.defineProperty(target, name, { value, writable: true, enumerable: true, configurable: true });
  else (target as Record<string, unknown>)[name] = value;
}
