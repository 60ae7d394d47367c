import { types } from "node:util";
import { cached, orElse } from "@hibana/runtime";
import { classRegistry } from "./classes.ts";
import { assertSupported } from "./column/unsupported.ts";
import { digestValue } from "./digest/values.ts";

/** An object that a class of the user's holds in a static field, as `Color.Red` is. Records keep its identity. */
export interface Constant {
  /** The prototype of that class. */
  readonly holder: object;
  readonly path: string;
  /** Whether it is known by its path alone: its fields cannot be stored, or another constant has the same. */
  readonly isOpaque: () => boolean;
}

const MAX_DEPTH = 3;
const constants = new WeakMap<object, Constant>();
const byHolder = new WeakMap<object, Map<string, object>>();
const prototypes = new WeakSet<object>();
const BARE = {};
let hasAny = false;

function isPlain(value: object): boolean {
  const prototype = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null;
}

function fieldsOf(value: object): [string, unknown][] {
  return Object.keys(value).map((name) => [name, Object.getOwnPropertyDescriptor(value, name)?.value]);
}

/** Breadth first, so that each has its shortest path. Plain objects in a collection are taken for rows of data. */
function findConstants(type: object): Map<object, { path: string; isListed: boolean }> {
  const found = new Map<object, { path: string; isListed: boolean }>();
  const queue = fieldsOf(type).map(([name, value]) => ({ value, path: [name], isListed: false }));
  for (const { value, path, isListed } of queue) {
    if (typeof value !== "object" || value === null || types.isProxy(value) || found.has(value)) continue;
    const isCollection = Array.isArray(value) || value instanceof Map || value instanceof Set;
    if (ArrayBuffer.isView(value) || (isListed && isPlain(value))) continue;
    if (!isCollection) found.set(value, { path: JSON.stringify(path), isListed });
    if (path.length === MAX_DEPTH || !(isCollection || isPlain(value))) continue;
    const members = isCollection ? Array.from(value instanceof Map ? value : value.values()) : [];
    const parts = isCollection ? (value instanceof Map ? members.flat() : members).entries() : fieldsOf(value);
    for (const [name, part] of parts) {
      if (typeof part === "object")
        queue.push({ value: part, path: [...path, `${name}`], isListed: isListed || isCollection });
    }
  }
  return found;
}

function ownInstances(prototype: object): Map<object, { path: string; isListed: boolean }> {
  const type = Object.getOwnPropertyDescriptor(prototype, "constructor")?.value;
  const members = (typeof type === "function" ? fieldsOf(type) : []).filter(
    ([, value]) => typeof value === "object" && Object.prototype.isPrototypeOf.call(prototype, value as object),
  );
  return new Map(members.map(([name, value]) => [value as object, { path: JSON.stringify([name]), isListed: false }]));
}

const isPackagesEnum = new WeakMap<object, boolean>();

/** A package's class is never sent, so its enum, such as `DayOfWeek.FRIDAY`, is noted when an instance is first met. */
function meet(prototype: object | null): void {
  if (prototype === Object.prototype || prototype === null || isPackagesEnum.has(prototype)) return;
  const isEnum = ownInstances(prototype).size > 0 && classRegistry.isExported(prototype);
  isPackagesEnum.set(prototype, isEnum);
  if (isEnum) holdConstants(prototype);
}

function once<Value>(make: () => Value): () => Value {
  let made: [Value] | undefined;
  return () => {
    made ??= [make()];
    return made[0];
  };
}

/** Notes what a class holds now. It is called whenever the class is sent or arrives. */
export function holdConstants(holder: object): void {
  const type = Object.getOwnPropertyDescriptor(holder, "constructor")?.value;
  if (typeof type !== "function") return;
  const found = isPackagesEnum.get(holder) ? ownInstances(holder) : findConstants(type);
  const twins = once(() => {
    const named = [...found].flatMap(([value, { isListed }]) => (isListed ? [] : [value]));
    const alike = Map.groupBy(named, (value) => orElse(() => digestValue(value)));
    return new Set([...alike.values()].flatMap((values) => values.slice(1)));
  });
  const byPath = new Map<string, object>();
  for (const [value, { path }] of found) {
    byPath.set(path, value);
    const known = constantOf(value);
    // An alias in another class, as in `static Default = Color.Red`, leaves it with the class that it is an instance of.
    if (known && known.holder !== holder && !Object.prototype.isPrototypeOf.call(holder, value)) continue;
    const isStorable = (): boolean => orElse(() => assertSupported([value], "", false) ?? true) === true;
    constants.set(value, { holder, path, isOpaque: once(() => !isStorable() || twins().has(value)) });
    prototypes.add(Object.getPrototypeOf(value) ?? BARE);
    hasAny = true;
  }
  byHolder.set(holder, byPath);
}

export function mayBeConstant(prototype: object | null): boolean {
  meet(prototype);
  return hasAny && prototypes.has(prototype ?? BARE);
}

export function constantOf(value: object): Constant | undefined {
  const constant = hasAny ? constants.get(value) : undefined;
  return constant && byHolder.get(constant.holder)?.get(constant.path) === value ? constant : undefined;
}

export function isConstant(value: object): boolean {
  return constantOf(value) !== undefined;
}

/** By path, what a class held when it was last noted. */
export function heldConstants(holder: object): ReadonlyMap<string, object> {
  if (!byHolder.has(holder)) meet(holder);
  if (!byHolder.has(holder)) holdConstants(holder);
  return byHolder.get(holder) ?? new Map();
}

/** Nothing if the class no longer holds it. */
export function constantAt(classId: string, path: string): object | undefined {
  const constant = heldConstants(classRegistry.prototypeOf(classId)).get(path);
  return constant && classRegistry.memberInUse(constant);
}

/** Gives each holder's id, or nothing for a class that cannot travel. */
export function holderIds(): (holder: object) => string | undefined {
  const ids = new Map<object, { id: string | undefined }>();
  return (holder) => cached(ids, holder, () => ({ id: orElse(() => classRegistry.nameOf(holder)) })).id;
}
