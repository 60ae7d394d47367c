/** Names the user's classes, so that their instances can be rebuilt in another thread. */
export interface ClassRegistry {
  /** Throws for a class whose instances cannot be rebuilt from their own fields. */
  idOf(prototype: object): string;
  /** The same id, for a class whose instances need not be rebuilt that way. */
  nameOf(prototype: object): string;
  /** Whether its instances can be rebuilt from their own fields, in this thread at least. */
  isByFields(prototype: object): boolean;
  /** Whether it is a package's class, which each thread loads for itself. */
  isExported(prototype: object): boolean;
  /** The id of the first function that a loaded package exports and that passes the test. */
  exportId(test: (exported: { readonly prototype?: unknown }) => boolean): string | undefined;
  /** The prototype or the export. */
  prototypeOf(id: string): object;
  /** The same, for instances that are about to be made. */
  instancePrototypeOf(id: string): object;
  /** A static member of the very version of a class that has this id, if that is at hand. */
  memberOf(id: string, path: string): object | undefined;
  /** The copy of a static member that the running task's functions have. */
  memberInUse(member: object): object;
  /** What the driver registered for a class that this thread has loaded by itself. */
  codecOf(prototype: object): object | undefined;
}

const PLAIN = "";
const BARE = "null";
/** An array with named fields as well, as the match of a regular expression has. */
export const MATCH = "match";

function unregistered(): never {
  throw new Error("no class registry is installed");
}

export let classRegistry: ClassRegistry = {
  idOf: unregistered,
  nameOf: unregistered,
  isByFields: () => false,
  isExported: () => false,
  exportId: unregistered,
  prototypeOf: unregistered,
  instancePrototypeOf: unregistered,
  memberOf: unregistered,
  memberInUse: unregistered,
  codecOf: () => undefined,
};

export function useClassRegistry(classes: ClassRegistry): void {
  classRegistry = classes;
}

export function isUserClass(id: string): boolean {
  return id !== PLAIN && id !== BARE && id !== MATCH;
}

export function isMatch(array: readonly unknown[]): boolean {
  return (array as RegExpMatchArray).input !== undefined;
}

export function classIdFor(prototype: object | null): string {
  if (prototype === Object.prototype) return PLAIN;
  return prototype === null ? BARE : classRegistry.idOf(prototype);
}

export function prototypeFor(id: string): object | null {
  if (id === PLAIN) return Object.prototype;
  return id === BARE ? null : classRegistry.instancePrototypeOf(id);
}

/** A class counts by name in keys and digests, since its id differs between applications. */
export function classNameOf(id: string): string {
  return isUserClass(id) ? `class ${classRegistry.prototypeOf(id).constructor?.name}` : "";
}

/** Sets an own field without running a setter such as `__proto__`. */
export function defineField(target: object, name: string, value: unknown): void {
  if (name in target)
    Object.defineProperty(target, name, { value, writable: true, enumerable: true, configurable: true });
  else (target as Record<string, unknown>)[name] = value;
}
