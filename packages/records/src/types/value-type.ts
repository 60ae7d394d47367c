/** A library's constructor, as it exports it. */
// biome-ignore lint/suspicious/noExplicitAny: libraries are known by their shape, with no dependency on their types
export type Foreign = any;

/** How the instances of a class are stored, when their own fields will not do. */
export interface ValueType {
  /** Stored in files. It is empty for a class that the user registered. */
  readonly name: string;
  /** Whether nothing can change an instance, so that it needs no copy. */
  readonly isImmutable: boolean;
  /** What decides whether two values are one key, and whatever else it takes to rebuild this one. */
  split(value: Foreign, home: Foreign): readonly [identity: unknown, detail?: unknown];
  join(identity: Foreign, detail: Foreign, home: Foreign): object;
  /** A sort key that stands for the value. */
  readonly order?: ((value: Foreign) => unknown) | undefined;
}

export interface LibraryType extends ValueType {
  /** Whether its constructor has clones with settings of their own, which their values carry along. */
  readonly hasClones?: boolean;
  /** What a file's column holds for the value, if that is not its text in JSON. */
  scalar?(value: Foreign): string | Date;
  recognizes(prototype: Foreign): boolean;
  /** Whether it stores every field that a value has. */
  readonly keepsFields?: boolean;
  /** The runtime's own class, if it may have one. */
  builtIn?(): Foreign;
  /** For a prototype that no export bears: whether this export can make its instances. */
  canMake?(exported: Foreign): boolean;
}

export function hasOwn(prototype: object, ...names: string[]): boolean {
  return names.every((name) => Object.hasOwn(prototype, name));
}
