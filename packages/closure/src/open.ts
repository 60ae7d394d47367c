import { decodeValue, unpackValue } from "@hibana/records";
import { CapturedState, ClassCopy, intactCopy, keepCopy, recordClasses, sealedPrototypes } from "./class-copies.ts";
import { originalOf } from "./class-versions.ts";
import { type Callable, type Code, compile, type Support } from "./code.ts";
import { changedCapture, type UnshippableError } from "./errors.ts";
import { environment, requireGlobals } from "./globals.ts";
import { ownTests } from "./identity.ts";
import { Inspected } from "./inspection.ts";
import { BUILT_IN_KINDS, irregularArrayKind, type ObjectKind, plainKind, SpecialKind } from "./kinds.ts";
import { LateValue } from "./late-values.ts";
import { comparingCode, copiedSerials, isMemberOrComparing, SERIAL_PIN, useMembers } from "./members.ts";
import { ownConstructor, valueAt } from "./origins.ts";
import { openedFunctions, Reach } from "./refilling.ts";
import { assertCurrent } from "./setup/currency.ts";
import { guardSettings, settingsAmong } from "./setup/guard.ts";
import type { Shipment } from "./shipment.ts";
import { symbolOf } from "./symbols.ts";
import { CONSTANTS, PropertyFlag, Reader, TAG_BITS, WireTag } from "./wire.ts";

export interface Opened {
  readonly value: unknown;
  /** False only if none of its arrays has a named property, and its code is proven to give none to any. */
  readonly mayExtendArrays: boolean;
  /** False only if its code is proven to change no object. */
  readonly mayChangeObjects: boolean;
  /** Says that the running task uses it. Throws `UnshippableError` if its static members clash with others. */
  enter(): void;
  /** Throws `UnshippableError` if anything that was captured has changed. `isExposed` says that other code may have done it. */
  assertUnchanged(isExposed?: boolean): void;
}

interface DecodedObject {
  object: object;
  /** Absent if it is not ours to fill or to watch. */
  kind: ObjectKind | undefined;
  code?: Code;
  /** The captured variable that leads to it. */
  variable: string | undefined;
  /** No code can change it, though it may change what it holds. */
  isReadOnly: boolean;
  hasAccessors: boolean;
  /** Whose state it is: the shipment's, or that of the classes which reach it. */
  owners: CapturedState[];
}

function faultIn(captures: CapturedState): UnshippableError | undefined {
  const variable = captures.watch.changedVariable();
  return captures.assignment ?? (variable === undefined ? undefined : changedCapture(variable, "A task changed"));
}

function bound(fn: Callable, args: unknown[]): Callable {
  if (!args.some((arg) => arg instanceof LateValue)) return Reflect.apply(fn.bind, fn, args);
  return (...more: unknown[]) => Reflect.apply(fn.call, fn, [...args.map(LateValue.current), ...more]);
}

function defineProperty(object: object, key: string, flags: number, value: unknown, set: unknown): void {
  if (flags === 0 && !(key in object)) {
    (object as Record<string, unknown>)[key] = value;
  } else {
    const content = flags & PropertyFlag.accessor ? { get: value, set } : { value, writable: true };
    const enumerable = !(flags & PropertyFlag.hidden);
    Object.defineProperty(object, key, { ...(content as PropertyDescriptor), enumerable, configurable: true });
  }
}

/** Rebuilds what `Encoder` wrote: each object is created when it is first met, and filled in its turn. */
class Decoder {
  readonly own = new CapturedState();
  readonly classes = new Map<string, ClassCopy>();
  /** The epoch of each package that it uses, as of the snapshot. */
  readonly epochs: Map<string, number>;
  private readonly newClasses = new Map<string, ClassCopy>();
  private readonly ownOnly = [this.own];
  /** Those that are still to be filled or watched. */
  private readonly entries: DecodedObject[] = [];
  /** By number, each object's entry, or else in `leaves` the object itself. */
  private readonly numbered: (DecodedObject | number)[] = [];
  private readonly leaves: object[] = [];
  private readonly lateValues: LateValue[] = [];
  private readonly input: Reader;
  /** Set if the copy is only to be looked at. */
  inspected: Inspected | undefined;

  readonly reach = new Reach();
  /** Its static members, and the code that compares any. */
  readonly members: object[] = [];
  /** What it takes from packages, and the names of the settings that its code may write. */
  readonly packageValues: unknown[] = [];
  readonly writtenNames = new Set<string>();

  constructor(bytes: Uint8Array, epochs = new Map<string, number>()) {
    this.epochs = epochs;
    this.input = new Reader(bytes);
  }

  decode(rootName?: string): unknown {
    const root = this.value(rootName);
    for (let filled = 0; ; this.value(undefined)) {
      while (filled < this.entries.length) this.contents(this.entries[filled++]);
      // The classes of static members follow.
      if (this.input.word() === 0) break;
    }
    for (const late of this.lateValues) late.finish();
    for (const { object, kind, variable, isReadOnly, hasAccessors, owners } of this.entries) {
      if (isMemberOrComparing(object)) this.members.push(object);
      if (kind && variable !== undefined && !isReadOnly)
        for (const { watch } of owners) watch.add(object, kind, variable, hasAccessors);
    }
    // A class that only shares an object with this shipment has not come with it.
    for (const [id, copy] of this.newClasses) if (copy.objects[0]) keepCopy(id, copy);
    return LateValue.current(root);
  }

  private value(variable: string | undefined, isReadOnly = false): unknown {
    const word = this.input.word();
    const payload = word >> TAG_BITS;
    switch (word & ((1 << TAG_BITS) - 1)) {
      case WireTag.integer:
        return payload;
      case WireTag.double:
        return this.input.double();
      case WireTag.string:
        return this.input.string();
      case WireTag.name:
        return this.input.name();
      case WireTag.bigint:
        return BigInt(this.input.string());
      case WireTag.symbol:
        return symbolOf(this.input.string());
      case WireTag.blob:
        return this.input.blob();
      case WireTag.seen:
        return this.seen(this.numbered[payload], isReadOnly);
      case WireTag.object:
        return this.queued(this.object(payload >> 1, payload & 1 ? (variable ?? "") : variable, isReadOnly));
      case WireTag.leaf:
        return this.leaf(this.object(payload >> 1, payload & 1 ? (variable ?? "") : variable, false));
      default:
        return CONSTANTS[payload];
    }
  }

  private seen(entry: DecodedObject | number, isReadOnly: boolean): object {
    if (typeof entry === "number") return this.leaves[entry];
    entry.isReadOnly &&= isReadOnly;
    return entry.object;
  }

  private queued(entry: DecodedObject): object {
    this.entries.push(entry);
    this.numbered.push(entry);
    return entry.object;
  }

  private leaf(entry: DecodedObject): object {
    const { object, kind, variable } = entry;
    this.contents(entry);
    if (variable !== undefined) this.own.watch.add(object, kind as ObjectKind, variable, false);
    this.numbered.push(this.leaves.push(object) - 1);
    return object;
  }

  private values(variable: string | undefined): unknown[] {
    const count = this.input.word();
    const values = new Array<unknown>(count);
    for (let i = 0; i < count; i++) values[i] = this.value(variable);
    return values;
  }

  private object(kindNumber: number, variable: string | undefined, isReadOnly: boolean): DecodedObject {
    const prototype = this.value(undefined) as object | null | undefined;
    const head = this.values(variable);
    const kind = BUILT_IN_KINDS[kindNumber];
    const entry: DecodedObject = {
      object: this,
      kind,
      variable,
      isReadOnly: false,
      hasAccessors: false,
      owners: this.ownOnly,
    };
    this.reach.hasIrregularArrays ||= kind === irregularArrayKind;
    if (kind === undefined) {
      this.createSpecial(entry, kindNumber, head);
    } else if (prototype === undefined) {
      entry.object = kind.create(...(head as never[]));
      entry.isReadOnly = isReadOnly && (kind.items !== undefined || ArrayBuffer.isView(entry.object));
    } else {
      entry.object =
        kind === plainKind
          ? Object.create(prototype)
          : Object.setPrototypeOf(kind.create(...(head as never[])), prototype);
    }
    const pinCount = this.input.word();
    if (pinCount > 0) this.pin(entry, pinCount);
    if (kindNumber === SpecialKind.registeredValue && entry.kind) this.addLate(entry);
    return entry;
  }

  private createSpecial(entry: DecodedObject, kindNumber: number, head: unknown[]): void {
    const [first, ...rest] = head;
    if (kindNumber === SpecialKind.function) {
      this.createFunction(entry, head);
    } else if (this.inspected && (kindNumber === SpecialKind.reference || kindNumber === SpecialKind.handle)) {
      entry.object = this.inspected.outsider(first as string, kindNumber === SpecialKind.handle);
    } else if (kindNumber === SpecialKind.reference) {
      const [folder, epoch] = rest as [string | undefined, number];
      if (folder) this.epochs.set(folder, epoch);
      entry.object = valueAt(first as string) as object;
      if (folder) this.packageValues.push(entry.object);
      this.reach.callsUnknown ||= typeof entry.object === "function";
    } else if (kindNumber === SpecialKind.libraryValue) {
      // It cannot be changed, but may fill caches within itself, so it is not watched.
      entry.object = unpackValue(first as string, decodeValue(new Uint8Array(rest[0] as Uint8Array)));
      if (rest[1]) this.addClone(entry, entry.object.constructor);
    } else if (kindNumber === SpecialKind.registeredValue) {
      const late = new LateValue();
      Object.assign(entry, { object: late, kind: late.kind });
    } else if (kindNumber === SpecialKind.handle) {
      const inner = new Decoder(rest[0] as Uint8Array, this.epochs);
      entry.object = (valueAt(first as string) as Callable)(...(inner.decode() as unknown[]));
      this.reach.add({ ...inner.reach, keepsState: inner.reach.keepsState || typeof entry.object === "function" });
    } else {
      const fn = first as Callable;
      entry.kind = plainKind;
      entry.object = kindNumber === SpecialKind.classPrototype ? fn.prototype : bound(fn, rest);
      entry.variable ||= fn.name;
    }
  }

  private createFunction(entry: DecodedObject, [json, name, parent, prototype, globals, ...rest]: unknown[]): void {
    const [ownTest, comparesMembers, ...keys] = rest;
    const { code, factory } = compile(json as string);
    if (globals) requireGlobals(JSON.parse(globals as string), `${code.file}:${code.line}`);
    const guard: Support["guard"] = (variable, value) => ({
      get value() {
        return value;
      },
      set value(_) {
        const error = changedCapture(variable, `The function at ${code.file}:${code.line} assigns to`);
        for (const owner of entry.owners) owner.assignment = error;
        throw error;
      },
    });
    const support: Support = { parent, keys, guard, environment, later: [] };
    const [fn, bind] = factory(support);
    if (name !== undefined && name !== fn.name) Object.defineProperty(fn, "name", { value: name });
    openedFunctions.set(fn, { code, reach: this.reach });
    this.reach.add(code);
    for (const written of code.writtenNames) this.writtenNames.add(written);
    if (prototype) fn.prototype = prototype;
    if (parent && !code.isClass) Object.setPrototypeOf(fn, parent as object);
    if (ownTest) ownTests.set(fn.prototype, JSON.parse(ownTest as string));
    if (comparesMembers) comparingCode.add(fn);
    if (code.hasPrivateMembers) sealedPrototypes.add(fn.prototype);
    const fill = (_: unknown, values: unknown[]): void => {
      bind(values);
      this.inspected?.functions.set(fn, { code, values });
      for (const step of support.later) step();
    };
    Object.assign(entry, { object: fn, code, kind: { ...plainKind, fill }, variable: entry.variable || fn.name });
  }

  private addClone(entry: DecodedObject, clone: object): void {
    entry.object = clone;
    this.packageValues.push(clone);
    this.reach.callsUnknown = true;
  }

  private addLate(entry: DecodedObject): void {
    const late = entry.object as LateValue;
    this.lateValues.push(late);
    late.patches.push(() => {
      entry.object = LateValue.current(late) as object;
      for (const owner of entry.owners)
        if (owner instanceof ClassCopy) owner.objects[owner.objects.indexOf(late)] = entry.object;
    });
  }

  /** Swaps a new object for the one that this thread already has, if it is part of a known class. */
  private pin(entry: DecodedObject, count: number): void {
    const places: [ClassCopy, number][] = [];
    let existing: object | undefined;
    let serial: number | undefined;
    for (let i = 0; i < count; i++) {
      const id = this.input.name();
      const index = this.input.word();
      const original = originalOf(id);
      if (id === SERIAL_PIN) {
        serial = index;
      } else if (original === undefined) {
        const copy = this.classes.get(id) ?? this.addClass(id);
        existing ??= copy.objects[index];
        places.push([copy, index]);
      } else if (index === 0) {
        existing = original;
      } else if (index === 1 && typeof entry.object === "function") {
        existing ??= ownConstructor(original);
      }
    }
    if (existing) Object.assign(entry, { object: existing, kind: undefined });
    if (serial !== undefined) copiedSerials.set(entry.object, serial);
    for (const [copy, index] of places) copy.objects[index] ??= entry.object;
    if (places.length > 0) entry.owners = places.map(([copy]) => copy);
    // Later shipments will share it, and may do more than read it.
    entry.isReadOnly = false;
  }

  private addClass(id: string): ClassCopy {
    const intact = intactCopy(id);
    const copy = intact ?? new ClassCopy();
    if (!intact) this.newClasses.set(id, copy);
    this.classes.set(id, copy);
    return copy;
  }

  private contents(entry: DecodedObject): void {
    const { object, kind, code, variable } = entry;
    let items: unknown[];
    if (code) {
      items = Array.from({ length: this.input.word() }, (_, i) => this.value(code.variables[i], code.readOnly[i]));
    } else {
      items = this.values(variable);
    }
    kind?.fill?.(object as never, items);
    if (kind && this.lateValues.length > 0) this.refillLater(object, kind, items);
    for (let count = this.input.word(); count > 0; count--) {
      const flags = this.input.word();
      const key = this.value(undefined) as string;
      const value = this.value(variable);
      const set = flags & PropertyFlag.accessor ? this.value(variable) : undefined;
      if (kind === undefined) continue;
      if (flags & PropertyFlag.accessor) entry.hasAccessors = true;
      defineProperty(object, key, flags, value, set);
      if (value instanceof LateValue)
        value.patches.push(() => defineProperty(object, key, flags, LateValue.current(value), set));
    }
  }

  private refillLater(object: object, kind: ObjectKind, items: readonly unknown[]): void {
    const waiting = new Set(items.filter((item) => item instanceof LateValue));
    for (const late of waiting) {
      late.patches.push(() => {
        // A function may be needed to decode the others, but a long list is filled only once more.
        if (waiting.delete(late) && waiting.size > 0 && typeof object !== "function") return;
        if (Array.isArray(object)) object.length = 0;
        else if (object instanceof Map || object instanceof Set) object.clear();
        kind.fill?.(object as never, items.map(LateValue.current));
      });
    }
  }
}

/** More words than this are checked after the 1st, 2nd, 4th, 8th… use, if the code is proven to change nothing. */
const ALWAYS_CHECKED_WORDS = 100_000;

/**
 * Makes fresh copies of what was shipped. Classes are the exception: a thread keeps one copy of each.
 *
 * `assertUnchanged` covers what functions capture. It covers the other data too if that is given a `name`.
 */
export function open(shipment: Shipment, name?: string): Opened {
  const decoder = new Decoder(shipment.bytes);
  const value = decoder.decode(name);
  const owners = [decoder.own, ...decoder.classes.values()];
  const check = checker(owners);
  const size = owners.reduce((sum, { watch }) => sum + watch.size, 0);
  const { changesObjects, changesCaptures, callsUnknown, keepsState, hasIrregularArrays } = decoder.reach;
  const mayChangeObjects = changesObjects || changesCaptures || callsUnknown || keepsState;
  const checkState = size > ALWAYS_CHECKED_WORDS && !mayChangeObjects ? thinnedOut(check) : check;
  const { epochs, members } = decoder;
  const settings = settingsAmong(decoder.packageValues, decoder.writtenNames);
  function assertUnchanged(isExposed = false): void {
    if (name === undefined) assertCurrent(epochs);
    if (isExposed) check();
    else checkState();
  }
  return {
    value,
    mayExtendArrays: changesObjects || callsUnknown || keepsState || hasIrregularArrays,
    mayChangeObjects,
    enter() {
      useMembers(members);
      guardSettings(settings);
    },
    assertUnchanged,
  };
}

/** Makes a copy whose functions are never called. */
export function inspect(shipment: Shipment): Inspected {
  const decoder = new Decoder(shipment.bytes);
  const inspected = new Inspected();
  decoder.inspected = inspected;
  inspected.value = decoder.decode();
  return inspected;
}

function thinnedOut(check: () => void): () => void {
  let calls = 0;
  return () => {
    if (Number.isInteger(Math.log2(++calls))) check();
  };
}

function checker(owners: readonly CapturedState[]): () => void {
  return () => {
    for (const owner of owners) {
      const fault = faultIn(owner);
      if (fault) throw fault;
    }
    for (const [id, copy] of recordClasses) {
      const fault = owners.includes(copy) ? undefined : faultIn(copy);
      if (fault === undefined) continue;
      recordClasses.delete(id);
      throw fault;
    }
  };
}
