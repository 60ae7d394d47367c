import { constantOf } from "@hibana/records";
import { cached } from "@hibana/runtime";
import { UnshippableError } from "./errors.ts";
import { ownConstructor } from "./origins.ts";

// Each version of a class brings a thread its own copies of the static members. A serial number says which of them
// stand for one object of the driver's.

/** In place of a class's id, marks the pin that holds a serial number. */
export const SERIAL_PIN = "";

const serials = new WeakMap<object, number>();
let nextSerial = 0;

export function serialFor(member: object): number {
  return cached(serials, member, () => nextSerial++);
}

/** In a thread, the serial number of each copy. */
export const copiedSerials = new WeakMap<object, number>();
/** The copied functions and classes that may compare a static member by identity. */
export const comparingCode = new WeakSet<object>();

/** The copies that the running task uses. */
let inUse: Map<number, object> | undefined;
let isCompared = false;
let doubled: object | undefined;

export function forgetMembers(): void {
  inUse = new Map();
  isCompared = false;
  doubled = undefined;
}

/** Takes the members and the comparing code of a shipment or a class. Throws if a task would compare unlike copies. */
export function useMembers(objects: readonly object[]): void {
  if (!inUse) return;
  for (const object of objects) {
    isCompared ||= comparingCode.has(object);
    if (memberInUse(object) !== object) doubled = object;
  }
  if (!isCompared || !doubled) return;
  const constant = constantOf(doubled);
  const variable = (constant && ownConstructor(constant.holder)?.name) ?? "a class";
  throw new UnshippableError({
    variable,
    reason: `The statics or captured variables of \`${variable}\` changed between two operators that run together, so each has its own copy of its members, and comparing those by identity would fail`,
    remedy: "Keep what changes outside of it, or compare a field.",
  });
}

export function isMemberOrComparing(object: object): boolean {
  return copiedSerials.has(object) || comparingCode.has(object);
}

/** The copy of a member that the task's functions have, whichever version a record was made with. */
export function memberInUse(member: object): object {
  const serial = copiedSerials.get(member);
  return serial === undefined || !inUse ? member : cached(inUse, serial, () => member);
}
