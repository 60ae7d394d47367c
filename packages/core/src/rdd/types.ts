import type { Dataset } from "../lineage/dataset.ts";

/** Accepts any type. As a constraint, it makes `[a, b]` infer as a pair and not as an array. */
// biome-ignore lint/suspicious/noConfusingVoidType: a callback may return nothing
export type Inferred = [Inferred, Inferred] | NonNullable<unknown> | null | undefined | void;

/** Just `U`, but `[0, 0]` infers as a pair. A constraint of `Inferred` would also make `0` infer as the literal. */
export type Total<U> = U | (U & [Inferred, Inferred]);

/** An RDD whose records are at least `T`. Operators that need pairs or numbers ask for one as `this`. */
export interface Of<out T> {
  /** Never set: it only carries the type. */
  readonly record?: readonly [T];
  readonly dataset: Dataset;
}

export type Pairs<K, V> = Of<readonly [K, V]>;

/** What a partition function may return. */
export type Produced<T> = Iterable<T> | AsyncIterable<T> | Promise<Iterable<T>>;

/** The records that a partition function is handed. It can be read once, and has the iterator helpers. */
export type Records<T> = IteratorObject<T, undefined, unknown>;

/** What has an order of its own. */
type SortKey = string | number | bigint | boolean | null | undefined | Date | ArrayBufferView | readonly SortKey[];

type MethodsOf<K> = {
  [Name in keyof K]-?: NonNullable<K[Name]> extends (...args: never[]) => unknown ? Name : never;
}[keyof K];

/** An instance with methods or private members may have a numeric `valueOf` or a registered order. Plain data has none. */
type Unordered<K> = K extends string | number | bigint | boolean | null | undefined
  ? never
  : K extends readonly (infer Item)[]
    ? Item extends K | readonly SortKey[]
      ? never
      : Unordered<Item>
    : K extends ReadonlyMap<unknown, unknown> | ReadonlySet<unknown> | PromiseLike<unknown>
      ? K
      : [MethodsOf<K>] extends [never]
        ? { [Name in keyof K]: K[Name] } extends K
          ? K
          : never
        : never;

interface HasNoOrder {
  readonly "An object is no sort key. Give an array of its parts, the most significant first": never;
}

/** Accepts `K` unless it is, or holds, an object that can have no order. */
export type Ordered<K> =
  SortKey | (unknown extends K ? unknown : [Unordered<K>] extends [never] ? unknown : HasNoOrder);
