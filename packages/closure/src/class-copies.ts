import { holdConstants } from "@hibana/records";
import { BoundedMap } from "@hibana/runtime";
import { familyIn } from "./class-versions.ts";
import type { Callable } from "./code.ts";
import type { UnshippableError } from "./errors.ts";
import { isMemberOrComparing } from "./members.ts";
import { ownConstructor } from "./origins.ts";
import type { Shipment } from "./shipment.ts";
import { Watch } from "./watch.ts";
import { WeakValues } from "./weak-values.ts";

/** Notices a change to captured state, whether by assignment or by mutation. */
export class CapturedState {
  readonly watch = new Watch();
  /** Kept, since the task may have caught it. */
  assignment: UnshippableError | undefined;
}

/** This thread's copy of one version of a class. Its prototype comes first, and then its constructor. */
export class ClassCopy extends CapturedState {
  readonly objects: object[] = [];
  /** Those that are static members, or code that compares any. */
  members: readonly object[] = [];
}

/** The words that may be held by versions of a class that are older than its latest. */
const MAX_OUTDATED_WORDS = 1 << 20;

/** A class that reads a model has a new version in each round, and each holds a model. */
class RecentCopies extends BoundedMap<string, ClassCopy> {
  override set(id: string, copy: ClassCopy): this {
    let words = 0;
    for (const [other, { watch }] of [...this].reverse()) {
      if (familyIn(other) !== familyIn(id)) continue;
      words += watch.size;
      if (words > MAX_OUTDATED_WORDS) this.delete(other);
    }
    return super.set(id, copy);
  }
}

/** The prototypes of copied classes that have #private members. */
export const sealedPrototypes = new WeakSet<object>();
const MAX_RECORD_CLASSES = 64;
/** The copies that records have asked for, whose methods any task may call. */
export const recordClasses = new RecentCopies(MAX_RECORD_CLASSES);

const MAX_COPIES = 1024;
/** A copy lasts as long as its class or an instance is in use. The latest last longer, to keep their machine code. */
const copies = new WeakValues<ClassCopy>();
const copyOfPrototype = new WeakMap<object, ClassCopy>();
const recentCopies = new RecentCopies(MAX_COPIES);
/** The id of each copy, by its prototype. */
export const copyIds = new WeakMap<object, string>();
const latestInFamily = new WeakValues<object>();

export let classSource: ((id: string) => Shipment | undefined) | undefined;

/** Says how this thread gets a class that it meets in a record before any function has brought it. */
export function setClassSource(fetch: typeof classSource): void {
  classSource = fetch;
}

/** A copy that a failed task changed is never used again. */
export function intactCopy(id: string): ClassCopy | undefined {
  const copy = copies.get(id);
  return copy && !copy.assignment && copy.watch.changedVariable() === undefined ? copy : undefined;
}

function familyOf(prototype: object): string | undefined {
  const id = copyIds.get(prototype);
  return id && familyIn(id);
}

function isInFamily(this: Callable, value: unknown): boolean {
  if (Function.prototype[Symbol.hasInstance].call(this, value)) return true;
  const family = familyOf(this.prototype);
  if (family === undefined || typeof value !== "object") return false;
  for (let link = value && Object.getPrototypeOf(value); link; link = Object.getPrototypeOf(link)) {
    if (familyOf(link) === family) return true;
  }
  return false;
}

/** When a class's state changes on the driver a thread gets a second copy, and `instanceof` must accept both. */
function acceptWholeFamily(prototype: object): void {
  const type = ownConstructor(prototype);
  if (type?.[Symbol.hasInstance] === Function.prototype[Symbol.hasInstance]) {
    Object.defineProperty(type, Symbol.hasInstance, { value: isInFamily });
  }
}

export function keepCopy(id: string, copy: ClassCopy): void {
  const prototype = copy.objects[0];
  copy.members = copy.objects.filter(isMemberOrComparing);
  copies.set(id, copy);
  copyOfPrototype.set(prototype, copy);
  recentCopies.set(id, copy);
  copyIds.set(prototype, id);
  holdConstants(prototype);
  const family = familyOf(prototype) as string;
  const previous = latestInFamily.get(family);
  if (previous && previous !== prototype) [previous, prototype].forEach(acceptWholeFamily);
  latestInFamily.set(family, prototype);
}
