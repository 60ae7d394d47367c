import { types } from "node:util";
import {
  constantOf,
  encodeValue,
  heldConstants,
  holdConstants,
  isConstant,
  mayBeConstant,
  ownCodec,
  packValue,
  sampleOfClone,
  unpackValue,
  valueTypeOf,
} from "@hibana/records";
import { orElse } from "@hibana/runtime";
import type { Callable } from "./code.ts";
import { holdEnums } from "./enums.ts";
import { Refusal } from "./errors.ts";
import { type Closure, closureOf, helperClosures, isClass, isUserCode } from "./functions.ts";
import { type Copies, comparesAny, futileTestIn, ownTests } from "./identity.ts";
import { kindOfInstances, prototypeOrigin } from "./instances.ts";
import { instrumentation, textOf } from "./instrumentation.ts";
import {
  BUILT_IN_KINDS,
  Bytes,
  KINDS_BY_PROTOTYPE,
  NONE,
  type ObjectKind,
  plainKind,
  refineKind,
  SpecialKind,
} from "./kinds.ts";
import { isMock, MOCK } from "./mocks.ts";
import type { ModuleRef } from "./modules.ts";
import { isNamespace } from "./modules.ts";
import { driverOnly, knownOrigin, Origin, ownConstructor, searchOrigin } from "./origins.ts";
import { epochOf, packageFolderOf } from "./setup/journal.ts";

/** An object, taken apart for the encoder. */
export interface Parts {
  readonly kind: number;
  /** Given if it is not the kind's own. */
  readonly prototype?: object | null;
  readonly head: readonly unknown[];
  readonly items: readonly unknown[];
  readonly keys: readonly (string | symbol)[];
  readonly closure?: Closure;
  /** The prototype that names the user's class, if this is one or is its constructor. */
  readonly classPrototype?: object;
  readonly ref?: ModuleRef;
}

const FUNCTION_KEYS = new Set<string | symbol>(["name", "length", "prototype", "arguments", "caller"]);
const KIND_NUMBERS = new Map(BUILT_IN_KINDS.map((kind, number) => [kind, number]));

function referenceParts(origin: Origin): Parts {
  const head = [JSON.stringify(origin), packageFolderOf(origin.ref?.module), epochOf(origin.ref?.module)];
  return { kind: SpecialKind.reference, head, items: NONE, keys: NONE, ref: origin.ref };
}

/** The properties that evaluating the class's text would not create. */
function addedKeys(holder: object, type: Callable): (string | symbol)[] {
  const classText = isClass(type) ? textOf(type) : "";
  return Reflect.ownKeys(holder).filter((key) => {
    const { value, get, set, enumerable } = Object.getOwnPropertyDescriptor(holder, key) as PropertyDescriptor;
    if (enumerable) return true;
    if (holder === type ? FUNCTION_KEYS.has(key) : key === "constructor") return false;
    const method = value ?? get ?? set;
    if (typeof method !== "function" || !classText.includes(textOf(method))) return true;
    return typeof key === "string" && !method.name.endsWith(key);
  });
}

/** Data may hold a static member of a class that nothing else brings along. */
export function holdDeclaredConstants(): void {
  holdEnums();
  for (const type of instrumentation.declared.values()) holdConstants(Reflect.get(type, "prototype"));
}

/** The same for those classes that have never been looked at. */
export function holdNewConstants(): void {
  holdEnums();
  for (const type of instrumentation.declared.values()) heldConstants(Reflect.get(type, "prototype"));
}

/** Picks out the user's objects that are static members, or those that are not. */
function objectsThatAre(constant: boolean): Copies {
  let isHeld = false;
  return {
    isCopied(value) {
      if (typeof value !== "object" || value === null || knownOrigin(value)) return false;
      if (!types.isProxy(value) && enumMemberOrigin(value)) return false;
      if (!isHeld && !isConstant(value)) holdDeclaredConstants();
      isHeld ||= !isConstant(value);
      return isConstant(value) === constant;
    },
    closureOf: helperClosures(),
  };
}

/** Notes whether the class tests its instances against an object that is no static member. */
function noteOwnTest(type: Callable, closure: Closure): string | undefined {
  const copies = objectsThatAre(false);
  const assigned = Object.keys(type.prototype).flatMap((key) => {
    const method = Object.getOwnPropertyDescriptor(type.prototype, key)?.value;
    return (method !== type && copies.closureOf(method)) || [];
  });
  const methods = closure.portable.code.isClass ? [closure, ...assigned] : assigned;
  const test = methods
    .map((method) => (method.portable.testsInstance ? futileTestIn(method, copies) : undefined))
    .find(Boolean);
  if (test) ownTests.set(type.prototype, test);
  else ownTests.delete(type.prototype);
  return test && JSON.stringify(test);
}

function userFunctionParts(fn: Callable): Parts {
  const closure = closureOf(fn);
  const { code, json, mayConstruct, seemsToConstruct } = closure.portable;

  const prototype: object | undefined = mayConstruct ? fn.prototype : undefined;
  const isConstructor =
    prototype &&
    (seemsToConstruct ||
      ownConstructor(prototype) !== fn ||
      Reflect.ownKeys(prototype).length > 1 ||
      Object.getPrototypeOf(prototype) !== Object.prototype);
  const parent = Object.getPrototypeOf(fn);
  const name = Object.getOwnPropertyDescriptor(fn, "name")?.value;
  return {
    kind: SpecialKind.function,
    head: [
      json,
      typeof name === "string" ? name : undefined,
      typeof parent === "function" && parent !== Function.prototype ? parent : undefined,
      isConstructor ? new Prototype(prototype) : undefined,
      closure.addedGlobals?.length ? JSON.stringify(closure.addedGlobals) : undefined,
      code.isClass || isConstructor ? noteOwnTest(fn, closure) : undefined,
      comparesAny(fn, closure, objectsThatAre(true)),
      ...closure.keys,
    ],
    items: code.isClass ? [...closure.values, new Prototype(fn.prototype)] : closure.values,
    keys: addedKeys(fn, fn),
    closure,
    classPrototype: code.isClass || isConstructor ? fn.prototype : undefined,
  };
}

function functionParts(fn: Callable): Parts {
  if (isUserCode(fn)) return userFunctionParts(fn);
  if (isMock(fn)) throw MOCK;
  const binding = instrumentation.bindings.get(fn);
  if (binding) {
    return {
      kind: SpecialKind.boundFunction,
      head: [binding.target, ...binding.args],
      items: NONE,
      keys: Reflect.ownKeys(fn).filter((key) => !FUNCTION_KEYS.has(key)),
    };
  }
  const origin = knownOrigin(fn) ?? searchOrigin(fn);
  if (origin) return referenceParts(origin);
  if (driverOnly.has(fn)) {
    throw new Refusal(
      `Hibana's ${driverOnly.get(fn)}, which works on the driver only,`,
      "Use it outside the callback.",
    );
  }
  const sample = sampleOfClone(fn);
  if (!sample) return userFunctionParts(fn);
  const lost = Object.keys(fn).find((key) => !(key in (unpackValue(...packValue(sample)).constructor as object)));
  if (lost) throw new Refusal(`a clone whose added field \`${lost}\` would be lost,`, "Keep that beside it.");
  return libraryParts(sample, true);
}

function libraryParts(value: object, isConstructor: boolean): Parts {
  const [label, data] = packValue(value);
  const head = [label, new Bytes(encodeValue(data)), isConstructor];
  return { kind: SpecialKind.libraryValue, head, items: NONE, keys: NONE };
}

/** Marks an object as one that others inherit from. */
export class Prototype {
  readonly #prototype: object;

  constructor(prototype: object) {
    this.#prototype = prototype;
  }

  /** Unlike `instanceof`, this runs no trap of a proxy. */
  static within(value: object): object | undefined {
    return #prototype in value ? value.#prototype : undefined;
  }
}

function dataParts(value: object, kind: ObjectKind, prototype: object | null, classPrototype?: object): Parts {
  return {
    kind: KIND_NUMBERS.get(kind) as number,
    prototype: prototype === kind.prototype ? undefined : prototype,
    head: kind.head?.(value as never) ?? NONE,
    items: kind.items?.(value as never) ?? NONE,
    keys: (kind.keys ?? Reflect.ownKeys)(value as never),
    classPrototype,
  };
}

export function prototypeParts(prototype: object): Parts {
  const origin = prototypeOrigin(prototype);
  if (origin) return referenceParts(origin);
  const type = ownConstructor(prototype);
  if (!type || !isClass(type)) return dataParts(prototype, plainKind, Object.getPrototypeOf(prototype), prototype);
  const keys = addedKeys(prototype, type);
  return { kind: SpecialKind.classPrototype, head: [type], items: NONE, keys, classPrototype: prototype };
}

/** For a library's value, or an instance of a registered class. */
function typedParts(value: object, prototype: object | null): Parts | undefined {
  const codec = prototype && ownCodec(prototype);
  if (codec) {
    // Its `decode` may well look such a value up among the statics.
    if (isConstant(value) && orElse(() => kindOfInstances(prototype)) === plainKind) return undefined;
    return {
      kind: SpecialKind.registeredValue,
      prototype,
      head: NONE,
      items: [codec, codec.encode(value)],
      keys: NONE,
    };
  }
  // A library's value is not watched for changes, and a map must be.
  if (!valueTypeOf(prototype)?.name || value instanceof Map) return undefined;
  try {
    return libraryParts(value, false);
  } catch (error) {
    throw new Refusal("a library's value that cannot be rebuilt,", (error as Error).message);
  }
}

/** For a member of a package's enum. */
function enumMemberOrigin(value: object): Origin | undefined {
  const constant = mayBeConstant(Object.getPrototypeOf(value)) ? constantOf(value) : undefined;
  const isOwn = constant && constant.holder === Object.getPrototypeOf(value);
  return isOwn
    ? prototypeOrigin(constant.holder)?.member("constructor").member(JSON.parse(constant.path)[0])
    : undefined;
}

export function partsOf(value: object): Parts {
  if (typeof value === "function") return functionParts(value);
  const origin = value instanceof Origin ? value : (knownOrigin(value) ?? enumMemberOrigin(value));
  if (origin) return referenceParts(origin);
  if (Object.hasOwn(value, "constructor") && ownConstructor(value)) return prototypeParts(value);
  const prototype = Object.getPrototypeOf(value);
  if (prototype !== Object.prototype && isNamespace(value)) {
    return { ...dataParts(value, plainKind, null), keys: Object.keys(value) };
  }
  const typed = KINDS_BY_PROTOTYPE.has(prototype) ? undefined : typedParts(value, prototype);
  return typed ?? dataParts(value, refineKind(kindOfInstances(prototype), value), prototype);
}
