import { types } from "node:util";
import { constantOf, isConstant } from "@hibana/records";
import { changedCapture, Refusal, refusedCapture, UnshippableError } from "./errors.ts";
import { type Closure, helperClosures } from "./functions.ts";
import { refuseIdentityTests } from "./identity.ts";
import { PROXY } from "./instances.ts";
import { Bytes, NONE, SpecialKind } from "./kinds.ts";
import { SERIAL_PIN } from "./members.ts";
import { isObject, knownOrigin, ownConstructor } from "./origins.ts";
import { type Parts, Prototype } from "./parts.ts";
import { symbolId } from "./symbols.ts";
import { CONSTANTS, PropertyFlag, TAG_BITS, WireTag, Writer } from "./wire.ts";

/** An object's place among those that one version of a class reaches. A thread keeps a single copy of each. */
export type Pin = readonly [classId: string, index: number];

export interface PartsSource {
  partsOf(value: object, isPrototype: boolean): Parts;
  pinsOf(value: object, parts: Parts): readonly Pin[] | undefined;
}

interface EncodedObject {
  readonly object: object;
  parts: Parts | undefined;
  readonly holder: EncodedObject | undefined;
  /** Whether a function reaches it. Other data is the caller's to change, so the two never share an object. */
  readonly isCaptured: boolean;
  /** Whether a record that holds it holds a copy, once it has been stored. */
  readonly isCopied: boolean;
}

const INTEGER_LIMIT = 2 ** (31 - TAG_BITS);

/** In a large table, a row is written where it is met, so that neither side keeps notes on it. */
const MANY_OBJECTS = 1000;
const MAX_LEAF_SIZE = 64;
const LEAF: EncodedObject = { object: {}, parts: undefined, holder: undefined, isCaptured: false, isCopied: true };

function isSmallLeaf(object: object, { kind, head, items, keys, classPrototype }: Parts): boolean {
  if (kind >= SpecialKind.function || classPrototype || items.length + keys.length > MAX_LEAF_SIZE) return false;
  const isPrimitiveAt = (key: string | symbol): boolean => {
    const property = Object.getOwnPropertyDescriptor(object, key) as PropertyDescriptor;
    return "value" in property && !isObject(property.value);
  };
  return !head.some(isObject) && !items.some(isObject) && keys.every(isPrimitiveAt);
}

/** Writes an object graph breadth first, so that depth costs no stack. `Decoder` mirrors it step for step. */
export class Encoder {
  readonly captured = new Map<object, number>();
  private readonly data = new Map<object, number>();
  private readonly entries: EncodedObject[] = [];
  /** The functions that the engine calls, as opposed to their helpers. */
  private readonly callbacks: Closure[] = [];
  /** A static member brings its class, which a plain object does not lead to. */
  private readonly holders = new Set<object>();
  private drained = 0;
  private readonly out = new Writer();
  private readonly source: PartsSource;
  private holder: EncodedObject | undefined;

  constructor(source: PartsSource) {
    this.source = source;
  }

  encode(root: unknown): Uint8Array {
    this.value(root, false);
    this.drain();
    for (const holder of this.holders) {
      if (this.captured.has(holder)) continue;
      this.out.word(1);
      this.object(holder, true, true);
      this.drain();
    }
    this.out.word(0);
    const entryOf = (value: unknown): EncodedObject | undefined =>
      this.entries[this.captured.get(value as object) ?? -1];
    // A class travels whole, so its methods have no entries.
    const methodClosure = helperClosures();
    const copies = {
      isCopied: (value: unknown) => entryOf(value)?.isCopied === true,
      closureOf: (fn: unknown) => entryOf(fn)?.parts?.closure ?? methodClosure(fn),
    };
    for (const callback of this.callbacks) refuseIdentityTests(callback, copies);
    return this.out.finish();
  }

  private drain(): void {
    for (; this.drained < this.entries.length; this.drained++) {
      if (this.entries[this.drained] !== LEAF) this.contents(this.entries[this.drained]);
    }
  }

  private tag(tag: number, payload = 0): void {
    this.out.word((payload << TAG_BITS) | tag);
  }

  private value(value: unknown, isCaptured: boolean): void {
    if (typeof value === "string") {
      this.tag(WireTag.string);
      this.out.string(value);
    } else if (typeof value === "number") {
      const isSmall = Number.isInteger(value) && Math.abs(value) < INTEGER_LIMIT && !Object.is(value, -0);
      this.tag(isSmall ? WireTag.integer : WireTag.double, isSmall ? value : 0);
      if (!isSmall) this.out.double(value);
    } else if (isObject(value)) {
      const prototype = Prototype.within(value);
      if (prototype) this.object(prototype, true, true);
      else this.object(value, isCaptured || typeof value === "function" || isConstant(value), false);
    } else if (typeof value === "bigint" || typeof value === "symbol") {
      this.tag(typeof value === "bigint" ? WireTag.bigint : WireTag.symbol);
      this.out.string(typeof value === "bigint" ? String(value) : symbolId(value));
    } else {
      this.tag(WireTag.constant, CONSTANTS.indexOf(value));
    }
  }

  /** Keys and heads, whose strings recur. */
  private headValue(value: unknown, isCaptured: boolean): void {
    if (typeof value === "string") {
      this.tag(WireTag.name);
      this.out.name(value);
    } else if (!types.isProxy(value) && value instanceof Bytes) {
      this.tag(WireTag.blob);
      this.out.blob(value.bytes);
    } else {
      this.value(value, isCaptured);
    }
  }

  private object(object: object, isCaptured: boolean, isPrototype: boolean): void {
    const seen = isCaptured ? this.captured : this.data;
    const number = seen.get(object);
    if (number !== undefined) {
      this.tag(WireTag.seen, number);
      return;
    }
    const parts = this.partsOf(object, isPrototype);
    const pins = (isCaptured && this.source.pinsOf(object, parts)) || NONE;
    const isData = parts.kind < SpecialKind.function || parts.kind >= SpecialKind.libraryValue;
    const constant = pins.at(-1)?.[0] === SERIAL_PIN ? constantOf(object) : undefined;
    if (constant) this.holders.add(constant.holder);
    const isCopied = isData && !parts.classPrototype && !constant;
    const entry: EncodedObject = { object, parts, holder: this.holder, isCaptured, isCopied };
    const isInline = this.entries.length > MANY_OBJECTS && pins.length === 0 && isSmallLeaf(object, parts);
    this.holder = entry;
    this.tag(isInline ? WireTag.leaf : WireTag.object, (parts.kind << 1) | Number(isCaptured));
    if (parts.prototype) this.object(parts.prototype, true, true);
    else this.value(parts.prototype, true);
    this.out.word(parts.head.length);
    for (const value of parts.head) this.headValue(value, isCaptured);
    this.out.word(pins.length);
    for (const [classId, index] of pins) {
      this.out.name(classId);
      this.out.word(index);
    }
    seen.set(object, this.entries.length);
    if (isInline) this.contents(entry);
    this.entries.push(isInline ? LEAF : entry);
    this.holder = entry.holder;
  }

  private partsOf(object: object, isPrototype: boolean): Parts {
    try {
      if (types.isProxy(object) && !knownOrigin(object)) throw new Refusal(...PROXY);
      const parts = this.source.partsOf(object, isPrototype);
      const portable = parts.closure?.portable;
      // A helper may assign on a path that no task takes, so helpers are stopped only when they do.
      if (portable?.assigns && !this.holder?.isCaptured && !parts.classPrototype) {
        throw changedCapture(portable.assigns, `The function at ${portable.place} assigns to`);
      }
      return parts;
    } catch (error) {
      throw error instanceof Refusal ? explain(error, object, this.holder) : error;
    }
  }

  private contents(entry: EncodedObject): void {
    const { object, isCaptured } = entry;
    const { items, keys, closure } = entry.parts as Parts;
    this.holder = entry;
    this.out.word(items.length);
    for (let i = 0; i < items.length; i++) this.value(items[i], isCaptured);
    this.out.word(keys.length);
    for (const key of keys) {
      const property = Object.getOwnPropertyDescriptor(object, key) as PropertyDescriptor;
      const isAccessor = !("value" in property);
      this.out.word((property.enumerable ? 0 : PropertyFlag.hidden) | (isAccessor ? PropertyFlag.accessor : 0));
      this.headValue(key, isCaptured);
      this.value(isAccessor ? property.get : property.value, isCaptured);
      if (isAccessor) this.value(property.set, isCaptured);
    }
    if (!closure) entry.parts = undefined;
    else if (!entry.holder?.isCaptured && !closure.portable.testsInstance) this.callbacks.push(closure);
  }
}

function stepTo(child: object, holder: object): string {
  if (holder instanceof Map || holder instanceof Set) return "[…]";
  const key = Reflect.ownKeys(holder).find((key) => Object.getOwnPropertyDescriptor(holder, key)?.value === child);
  if (key === undefined) return "";
  return typeof key === "string" && /^[A-Za-z_$][\w$]*$/.test(key) ? `.${key}` : `[${String(key)}]`;
}

function nameOf(root: object): string | undefined {
  if (types.isProxy(root)) return undefined;
  return typeof root === "function" ? root.name : ownConstructor(root)?.name;
}

/** Works out the way from the nearest captured variable to a refused object. */
function explain(refusal: Refusal, object: object, nearest: EncodedObject | undefined): UnshippableError {
  let path = "";
  let child = object;
  for (let entry = nearest; entry; child = entry.object, entry = entry.holder) {
    const closure = entry.parts?.closure;
    const variable = closure?.portable.code.variables[closure.values.indexOf(child)];
    if (closure && variable) return refusedCapture(closure.portable.place, variable, refusal, variable + path);
    path = stepTo(child, entry.object) + path;
  }
  if (refusal.alone) return refusal.alone;
  const variable = (nameOf(child) || "value") + path;
  const reason = `\`${variable}\` is ${refusal.what} and cannot be sent to a task`;
  return new UnshippableError({ variable, reason, remedy: refusal.remedy });
}
