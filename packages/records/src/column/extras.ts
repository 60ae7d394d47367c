import { inspect } from "node:util";
import { runtime } from "@hibana/runtime";
import { isMatch } from "../classes.ts";
import { nanosOf, preciseDate } from "../precise-date.ts";
import { copyTypedArray, typedArrayNames } from "./typed-arrays.ts";

// Extras are what an object's usual form leaves out: holes, named properties of a collection or a date, and fields that
// are not enumerable or whose key is a symbol.

export const ExtraFlag = { hidden: 1, symbol: 2, arrayLength: 4 } as const;

/** A symbol is named by its key in the global registry, and has no name if it is not there. */
export type Extra = readonly [name: string | undefined, flags: number, value: unknown];

let trustsArrays = false;

/**
 * Listing an array's properties costs more than storing it. This says that the code now running is known to give arrays
 * none, until one that has some is rebuilt.
 */
export function trustArrays(isTrusted: boolean): void {
  trustsArrays = isTrusted;
}

const NAMED_ONLY = { maxArrayLength: 0, depth: 0, customInspect: false, colors: false, breakLength: Infinity };

/** Listing a long array's keys makes a string of every index, while `inspect` lists the named ones alone. */
function hasNamedProperties(array: ArrayLike<unknown>): boolean {
  const showHidden = Array.isArray(array);
  if (showHidden && runtime.isBareArray?.(array)) return false;
  if (array.length <= runtime.quicklyListedItems) {
    return Reflect.ownKeys(array).length !== array.length + Number(showHidden);
  }
  return !/more items(, \[length\]: \d+)? \]$/.test(inspect(array, { ...NAMED_ONLY, showHidden }));
}

export function hasHoles(array: readonly unknown[]): boolean {
  if (!array.includes(undefined)) return false;
  for (let i = 0; i < array.length; i++) if (!(i in array)) return true;
  return false;
}

export function arrayHasExtras(array: readonly unknown[]): boolean {
  return (hasHoles(array) || (!trustsArrays && hasNamedProperties(array))) && !isMatch(array);
}

export function objectHasExtras(value: object): boolean {
  return (
    Object.getOwnPropertyNames(value).length !== Object.keys(value).length ||
    Object.getOwnPropertySymbols(value).length > 0
  );
}

const typedArrayHasExtras = (array: Uint8Array): boolean => !trustsArrays && hasNamedProperties(array);
const hasProperties = (value: object): boolean => Reflect.ownKeys(value).length > 0;

/** The test that suits objects of this prototype. */
export function extrasTest(prototype: object | null): (value: never) => boolean {
  if (prototype === Array.prototype) return arrayHasExtras;
  if (prototype === Date.prototype || prototype === Map.prototype || prototype === Set.prototype) return hasProperties;
  return typedArrayNames.has(prototype) ? typedArrayHasExtras : objectHasExtras;
}

/** A shallow copy in the usual form, and the keys that it lacks. An array with holes is all extras. */
function usualForm(value: object): [usual: object, others: (string | symbol)[]] {
  const prototype = Object.getPrototypeOf(value);
  const keys = Reflect.ownKeys(value);
  if (Array.isArray(value)) return hasHoles(value) ? [[], keys] : [value.slice(), keys.slice(value.length + 1)];
  if (value instanceof Date) return [preciseDate(value.getTime(), nanosOf(value)), keys];
  if (value instanceof Map) return [new Map(value), keys];
  if (value instanceof Set) return [new Set(value), keys];
  const typedArray = typedArrayNames.get(prototype);
  if (typedArray) return [copyTypedArray(value as Uint8Array, typedArray), keys.slice((value as Uint8Array).length)];
  const fields = new Map(Object.entries(value));
  const others = keys.filter((key) => !fields.has(key as string));
  return [Object.setPrototypeOf(Object.fromEntries(fields), prototype), others];
}

export function splitExtras(value: object): [usual: object, extras: Extra[], keys: (string | symbol)[]] {
  const [usual, keys] = usualForm(value);
  const extras = keys.map((key): Extra => {
    const field = Reflect.get(value, key);
    if (key === "length" && Array.isArray(value)) return [key, ExtraFlag.arrayLength, field];
    const flags = Object.prototype.propertyIsEnumerable.call(value, key) ? 0 : ExtraFlag.hidden;
    return typeof key === "symbol" ? [Symbol.keyFor(key), flags | ExtraFlag.symbol, field] : [key, flags, field];
  });
  return [usual, extras, keys];
}

export function addExtra(target: object, key: string | symbol, flags: number, value: unknown): void {
  if (Array.isArray(target) || ArrayBuffer.isView(target)) trustsArrays = false;
  const enumerable = !(flags & ExtraFlag.hidden);
  if (flags & ExtraFlag.arrayLength) (target as unknown[]).length = value as number;
  else Object.defineProperty(target, key, { value, enumerable, writable: true, configurable: true });
}

export function withExtras(target: object, extras: readonly Extra[]): object {
  for (const [name, flags, value] of extras as [string, number, unknown][]) {
    addExtra(target, flags & ExtraFlag.symbol ? Symbol.for(name) : name, flags, value);
  }
  return target;
}
