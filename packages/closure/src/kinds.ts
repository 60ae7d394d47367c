import { Buffer } from "node:buffer";
import { inspect, types } from "node:util";
import { KeyMap, nanosOf, preciseDate } from "@hibana/records";
import { FORMATTER_KINDS } from "./formatters.ts";
import { bytesOf } from "./wire.ts";

/** Bytes in a head. */
export class Bytes {
  readonly bytes: Uint8Array;

  constructor(bytes: Uint8Array) {
    this.bytes = bytes;
  }
}

/**
 * How one kind of built-in object is taken apart and rebuilt. The head is what it takes to create the object. Items
 * and properties are filled in afterwards, so they may form cycles.
 */
export interface ObjectKind {
  readonly prototype: object;
  readonly head?: (value: never) => readonly unknown[];
  readonly create: (...head: never[]) => object;
  readonly items?: (value: never) => readonly unknown[];
  readonly fill?: (shell: never, items: unknown[]) => void;
  /** Which own properties travel, if not all. */
  readonly keys?: (value: never) => readonly (string | symbol)[];
  /** What a task could change, beside items and properties. */
  readonly state?: (value: never) => unknown;
}

export const NONE: readonly never[] = [];

const noKeys = (): readonly never[] => NONE;

function keysExcept(...own: readonly (string | symbol)[]): (value: object) => (string | symbol)[] {
  return (value) => Reflect.ownKeys(value).filter((key) => !own.includes(key));
}

const STANDARD_KEYS =
  /\[(BYTES_PER_ELEMENT|length|byteLength|byteOffset|offset|parent|Symbol\(Symbol.toStringTag\))\]:|\[buffer\]: \w+ \{[^}]*\}/g;

/** Listing a long array's keys makes a string of every index. This looks at the others alone. */
function hasNamedKeys(list: ArrayLike<unknown>): boolean {
  const text = inspect(list, { maxArrayLength: 0, depth: 0, customInspect: false, colors: false, showHidden: true });
  return text.replace(STANDARD_KEYS, "").includes(":");
}

function namedKeys(view: ArrayLike<unknown>): readonly (string | symbol)[] {
  const length = view.length ?? 0;
  if (length >= LONG_ARRAY && !hasNamedKeys(view)) return NONE;
  return Reflect.ownKeys(view).slice(length);
}

export const plainKind: ObjectKind = { prototype: Object.prototype, create: () => ({}) };

const LONG_ARRAY = 256;

function isDense(array: readonly unknown[]): boolean {
  for (let i = 0; i < array.length; i++) if (!(i in array)) return false;
  return array.length < LONG_ARRAY ? Reflect.ownKeys(array).length === array.length + 1 : !hasNamedKeys(array);
}

/** An array with holes or named properties, such as a regular expression's match, travels as its properties. */
export const irregularArrayKind: ObjectKind = {
  prototype: Array.prototype,
  head: (array: unknown[]) => [array.length],
  create: (length: number) => new Array(length),
  keys: keysExcept("length"),
  state: (array: unknown[]) => array.length,
};

const arrayKind: ObjectKind = {
  prototype: Array.prototype,
  // V8 boxes an array's numbers if it comes from a literal, or meets a store, that has also served other values.
  create: () => Array.of(),
  items: (array: unknown[]) => array,
  fill(array: unknown[], items) {
    const { push } = Array.prototype;
    if (items.every((item) => typeof item === "number")) for (const item of items) push.call(array, item);
    else for (let i = 0; i < items.length; i++) array[i] = items[i];
  },
  keys: noKeys,
};

const mapKind: ObjectKind = {
  prototype: Map.prototype,
  create: () => new Map(),
  items(map: Map<unknown, unknown>) {
    const items = new Array<unknown>(2 * Reflect.get(Map.prototype, "size", map));
    let at = 0;
    Map.prototype.forEach.call(map, (value, key) => {
      items[at++] = key;
      items[at++] = value;
    });
    return items;
  },
  fill(map: Map<unknown, unknown>, items) {
    for (let i = 0; i < items.length; i += 2) Map.prototype.set.call(map, items[i], items[i + 1]);
  },
};

const setKind: ObjectKind = {
  prototype: Set.prototype,
  create: () => new Set(),
  items: (set: Set<unknown>) => [...Set.prototype.values.call(set)],
  fill(set: Set<unknown>, items) {
    for (const item of items) Set.prototype.add.call(set, item);
  },
};

/** Views of a buffer this small may be meant to alias, as when a float's bits are read as an integer. */
const ALIASED_BUFFER_BYTES = 16;

type ViewConstructor = new (buffer: ArrayBuffer, offset?: number, length?: number) => object;

function viewKind(
  prototype: object,
  make: (buffer: ArrayBuffer, offset?: number, length?: number) => object,
): ObjectKind {
  return {
    prototype,
    head: (view: Uint8Array) =>
      view.buffer.byteLength <= ALIASED_BUFFER_BYTES || types.isSharedArrayBuffer(view.buffer)
        ? [view.buffer, view.byteOffset, view.length ?? view.byteLength]
        : [new Bytes(bytesOf(view))],
    create: (source: ArrayBuffer | Uint8Array, offset?: number, length?: number) =>
      source instanceof Uint8Array ? make(new Uint8Array(source).buffer) : make(source, offset, length),
    keys: namedKeys,
    state: bytesOf,
  };
}

const VIEWS: readonly ViewConstructor[] = [
  ...[Int8Array, Uint8Array, Uint8ClampedArray, Int16Array, Uint16Array, Int32Array, Uint32Array],
  ...[Float16Array, Float32Array, Float64Array, BigInt64Array, BigUint64Array, DataView],
];

/** An object that its text describes in full. */
function textKind(type: new (text: string) => object): ObjectKind {
  return {
    prototype: type.prototype,
    head: (value) => [String(value)],
    create: (text) => new type(text),
    keys: Object.keys,
    state: String,
  };
}

export const errorKind: ObjectKind = {
  prototype: Error.prototype,
  head: (error: Error) => [String(error.stack)],
  create: (stack: string) => Object.assign(new Error(), { stack }),
  keys: keysExcept("stack"),
};

/** A kind's position here is its number in a shipment. */
export const BUILT_IN_KINDS: readonly ObjectKind[] = [
  plainKind,
  irregularArrayKind,
  arrayKind,
  mapKind,
  { ...mapKind, prototype: KeyMap.prototype, create: () => new KeyMap() },
  setKind,
  errorKind,
  {
    prototype: Date.prototype,
    head: (date: Date) => [date.getTime(), nanosOf(date)],
    create: (time: number, nanos: number) => (nanos ? preciseDate(time, nanos) : new Date(time)),
    state: (date: Date) => date.getTime(),
  },
  {
    prototype: RegExp.prototype,
    head: (pattern: RegExp) => [pattern.source, pattern.flags, pattern.lastIndex],
    create: (source: string, flags: string, lastIndex: number) =>
      Object.assign(new RegExp(source, flags), { lastIndex }),
    keys: keysExcept("lastIndex"),
  },
  {
    prototype: ArrayBuffer.prototype,
    head: (buffer: ArrayBuffer) => [new Bytes(new Uint8Array(buffer))],
    create: (bytes: Uint8Array) => new Uint8Array(bytes).buffer,
    state: (buffer: ArrayBuffer) => new Uint8Array(buffer),
  },
  ...VIEWS.map((type) => viewKind(type.prototype, (...args) => new type(...args))),
  viewKind(Buffer.prototype, (...args) => Buffer.from(...args)),
  textKind(URL),
  textKind(URLSearchParams),
  { prototype: TextEncoder.prototype, create: () => new TextEncoder(), keys: noKeys },
  {
    prototype: TextDecoder.prototype,
    head: (decoder: TextDecoder) => [decoder.encoding, decoder.fatal, decoder.ignoreBOM],
    create: (encoding: "utf-8", fatal: boolean, ignoreBOM: boolean) => new TextDecoder(encoding, { fatal, ignoreBOM }),
    keys: noKeys,
  },
  textKind(Intl.Locale),
  ...FORMATTER_KINDS,
];

export const KINDS_BY_PROTOTYPE = new Map(BUILT_IN_KINDS.map((kind) => [kind.prototype, kind]));

/** The kind of one object, given the kind that its prototype suggests. */
export function refineKind(kind: ObjectKind, value: object): ObjectKind {
  if (kind === arrayKind && !Array.isArray(value)) return plainKind;
  if (kind === arrayKind) return isDense(value as unknown[]) ? kind : irregularArrayKind;
  return kind === errorKind && !types.isNativeError(value) ? plainKind : kind;
}

/** The kinds of object that are not built-in data. They are numbered after those. */
export const SpecialKind = {
  function: BUILT_IN_KINDS.length,
  classPrototype: BUILT_IN_KINDS.length + 1,
  boundFunction: BUILT_IN_KINDS.length + 2,
  reference: BUILT_IN_KINDS.length + 3,
  handle: BUILT_IN_KINDS.length + 4,
  libraryValue: BUILT_IN_KINDS.length + 5,
  registeredValue: BUILT_IN_KINDS.length + 6,
} as const;
