import { cached } from "@hibana/runtime";
import { classRegistry } from "../classes.ts";
import { typedArrayNames } from "../column/typed-arrays.ts";
import { DATE_TYPES } from "./dates.ts";
import { DECIMAL_TYPES } from "./decimals.ts";
import { STANDARD_TYPES } from "./standard.ts";
import type { Foreign, LibraryType, ValueType } from "./value-type.ts";

/** How a class's instances become data that a record may hold, and back. */
export interface TypeCodec<Value, Data> {
  /** Values whose data is equal are one key. */
  encode(value: Value): Data;
  decode(data: Data): Value;
  /** A sort key that stands for the value. */
  order?(value: Value): unknown;
}

type AnyCodec = TypeCodec<object, unknown>;

/** The codec is kept on the prototype, so that it travels wherever a class of the user's does. */
const CODEC = Symbol.for("hibana.type");
const NATIVE: readonly unknown[] = [Object, Array, Date, Map, Set].map((type) => type.prototype);

/** Whether columns hold such objects with no help from a class. */
export function isNative(prototype: object | null): boolean {
  return NATIVE.includes(prototype) || typedArrayNames.has(prototype);
}

/**
 * Lets a class's instances be records, keys and captures.
 * @example registerType(Money, { encode: (money) => money.cents, decode: (cents) => new Money(cents) })
 */
export function registerType<Value extends object, Data>(
  type: { readonly prototype: Value; readonly name: string },
  codec: TypeCodec<Value, Data>,
): void {
  const { encode, decode, order = encode } = codec ?? {};
  if (typeof type !== "function" || !(type as { prototype: unknown }).prototype) {
    throw new TypeError("registerType needs a class as its first argument");
  }
  const { name, prototype } = type as { name: string; prototype: object };
  if (![encode, decode, order].every((part) => typeof part === "function")) {
    throw new TypeError(`registerType(${name}) needs the functions { encode, decode }, and optionally order`);
  }
  if (isNative(prototype)) {
    throw new TypeError(`registerType cannot change how ${name} is stored. Register a class that extends it.`);
  }
  Object.defineProperty(prototype, CODEC, { value: codec, configurable: true });
}

/** What `registerType` was given for this very class, in this thread. */
export function ownCodec(prototype: object): AnyCodec | undefined {
  return Object.hasOwn(prototype, CODEC) ? Reflect.get(prototype, CODEC) : undefined;
}

const registeredTypes = new WeakMap<object, ValueType>();

function registeredType(codec: AnyCodec): ValueType {
  return {
    name: "",
    isImmutable: false,
    split(value) {
      const data = codec.encode(value);
      if (data === value) throw new TypeError("The encode of its registerType must give other data than the value.");
      return [data];
    },
    join: (data) => codec.decode(data),
    order: codec.order && ((value) => codec.order?.(value)),
  };
}

/** Refuses a value with a field that it would lack once rebuilt, as a `currency` added to a decimal. */
function losingNothing(type: LibraryType): LibraryType {
  const keptFields = new Set<string>();
  const isLost = (field: string): boolean => !keptFields.has(field);
  function split(value: Foreign, home: Foreign): ReturnType<ValueType["split"]> {
    const parts = type.split(value, home);
    const fields = Object.keys(value);
    if (!fields.some(isLost)) return parts;
    for (const field of Object.keys(type.join(parts[0], parts[1], home))) keptFields.add(field);
    const lost = fields.find(isLost);
    if (lost === undefined) return parts;
    throw new TypeError(`Its added field \`${lost}\` would be lost. Keep that beside it, as in { value, ${lost} }.`);
  }
  return { ...type, split };
}

const LIBRARY_TYPES = [...DECIMAL_TYPES, ...DATE_TYPES, ...STANDARD_TYPES].map((type) =>
  type.keepsFields ? type : losingNothing(type),
);
const libraries = new WeakMap<object, { readonly type: LibraryType | undefined }>();
const recognize = (prototype: object) => ({ type: LIBRARY_TYPES.find((type) => type.recognizes(prototype)) });

/** Nothing for a class whose instances are rebuilt from their own fields. */
export function valueTypeOf(prototype: object | null): ValueType | undefined {
  if (prototype === null || isNative(prototype)) return undefined;
  const codec = ownCodec(prototype) ?? (classRegistry.codecOf(prototype) as AnyCodec | undefined);
  return codec
    ? cached(registeredTypes, codec, () => registeredType(codec))
    : cached(libraries, prototype, recognize).type;
}

/** A library's value as a column of a file holds it: a `Date` or exact text. Any other value is given back. */
export function scalarOf(value: Foreign): unknown {
  if (typeof value !== "object" || value === null || value instanceof Date || Symbol.iterator in value) return value;
  const type = valueTypeOf(Object.getPrototypeOf(value)) as LibraryType | undefined;
  return type?.name ? (type.scalar?.(value) ?? value.toJSON?.() ?? value.toISO?.() ?? String(value)) : value;
}

/** A type, with the class that makes its values in this thread and that class's id. */
export interface BoundType {
  readonly type: ValueType;
  readonly classId: string;
  readonly home: Foreign;
}

const boundLibraries = new WeakMap<object, BoundType>();

function bindLibrary(type: LibraryType, prototype: object): BoundType {
  const builtIn = type.builtIn?.();
  if (builtIn?.prototype === prototype) return { type, classId: "", home: builtIn };
  const classId =
    classRegistry.exportId((exported) => exported.prototype === prototype) ??
    (type.canMake && classRegistry.exportId(type.canMake));
  if (classId) return { type, classId, home: classRegistry.prototypeOf(classId) };
  throw new Error(`It comes from a copy of ${type.name} that the program does not import. Turn it into text first.`);
}

/** Throws if no other thread could find the class. */
export function bindType(type: ValueType, prototype: object): BoundType {
  if (type.name === "") return { type, classId: classRegistry.nameOf(prototype), home: undefined };
  return cached(boundLibraries, prototype, () => bindLibrary(type as LibraryType, prototype));
}

/** Whether a package's export makes the values of the library's type of this name. */
export function isHomeOf(name: string, exported: Foreign): boolean {
  const type = LIBRARY_TYPES.find((each) => each.name === name);
  return !!exported.prototype && (type?.recognizes(exported.prototype) || type?.canMake?.(exported)) === true;
}

/** The reverse of `bindType`. */
export function typeNamed(name: string, classId: string): BoundType {
  const library = LIBRARY_TYPES.find((type) => type.name === name);
  const home: Foreign = classId === "" ? library?.builtIn?.() : classRegistry.prototypeOf(classId);
  const type = name === "" ? valueTypeOf(home) : library;
  if (type && home) return { type, classId, home };
  if (name !== "") throw new Error(`A record holds a ${name}, which this runtime does not have`);
  throw new Error(
    `A record holds a ${home.constructor.name} that was stored through registerType. Register it here too.`,
  );
}

/** A value of a package's or the runtime's class that has a type, as a label and plain data. */
export function packValue(value: object): [label: string, data: unknown] {
  const prototype = Object.getPrototypeOf(value);
  const { type, classId, home } = bindType(valueTypeOf(prototype) as ValueType, prototype);
  return [JSON.stringify([type.name, classId]), type.split(value, home)];
}

/** For a clone of a library's constructor, a value whose `constructor` is the like of it wherever it is unpacked. */
export function sampleOfClone(type: Foreign): object | undefined {
  const library = typeof type.prototype === "object" ? (valueTypeOf(type.prototype) as LibraryType) : undefined;
  const sample = library?.hasClones ? new type("0") : undefined;
  return sample?.constructor === type ? sample : undefined;
}

export function unpackValue(label: string, data: unknown): object {
  const { type, home } = typeNamed(...(JSON.parse(label) as [string, string]));
  const [identity, detail] = data as unknown[];
  return type.join(identity, detail, home);
}
