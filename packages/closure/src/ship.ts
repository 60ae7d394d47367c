import { constantOf, heldConstants, holdConstants } from "@hibana/records";
import { cached, runtime } from "@hibana/runtime";
import { type ClassVersion, classVersions, familyFor } from "./class-versions.ts";
import { Encoder, type PartsSource, type Pin } from "./encoder.ts";
import { Refusal, UnshippableError } from "./errors.ts";
import type { Closure } from "./functions.ts";
import { Bytes, NONE, SpecialKind } from "./kinds.ts";
import { SERIAL_PIN, serialFor } from "./members.ts";
import { type ModuleRef, require } from "./modules.ts";
import { indexNewModules, Origin, ownConstructor } from "./origins.ts";
import { holdDeclaredConstants, holdNewConstants, type Parts, Prototype, partsOf, prototypeParts } from "./parts.ts";
import { recipeHandle } from "./recipes.ts";
import { COUNTER_NAME, packageFolderOf, SETTER_NAME, usePackageOf } from "./setup/journal.ts";
import { type Shipment, type Shippable, shipAs } from "./shipment.ts";
import { uniqueId } from "./symbols.ts";
import { hasSetup, noteSettings, preparation } from "./thread-setup.ts";

/** Writing more than this leaves garbage that had better go before threads make their copies. */
const HUGE_BYTES = 64 << 20;

/** Each class's id as of its last snapshot. */
export const currentClassIds = new Map<object, string>();
let currentVersions: ClassVersion[] = [];

function refreshClassIds(): void {
  currentClassIds.clear();
  currentVersions = [];
}

/** Encodes records with their classes as they are now. Keep `classes` for as long as the bytes. */
export function withClasses<Value>(encode: () => Value): { value: Value; classes: readonly ClassVersion[] } {
  refreshClassIds();
  holdDeclaredConstants();
  const value = encode();
  const classes = currentVersions;
  refreshClassIds();
  return { value, classes };
}

function callsSetter({ portable }: Closure): boolean {
  return portable.captures.some(({ text, helperCalls }) =>
    helperCalls.some(({ path }) => [SETTER_NAME, COUNTER_NAME].some((name) => name.test(path.at(-1) ?? text))),
  );
}

function serialPin(member: object): Pin {
  return [SERIAL_PIN, serialFor(member)];
}

/**
 * One moment's view of the driver's heap.
 *
 * A class's id is its family, which stands for the class itself, and a hash of all that it reaches: statics, captured
 * variables and other classes. While that stays the same, every shipment shares one copy of it in each thread.
 */
class Snapshot {
  readonly handles = new Set<object>();
  isSteady = true;
  /** The functions that may call a package's setter. Those inside a handle, such as an `executorLocal`, are free to. */
  readonly setters = new Set<Closure>();
  private openHandles = 0;
  private readonly classesWithHandles = new Set<object>();
  private readonly modules = new Map<string, ModuleRef>();
  private readonly code = new Map<object, Parts | undefined>();
  private readonly classIds = new Map<object, string>();
  private readonly unshippable = new Set<object>();
  private readonly pins = new Map<object, Pin[]>();

  constructor() {
    indexNewModules();
    holdNewConstants();
  }

  shipmentOf(value: unknown): Shipment {
    const bytes = this.encode(value);
    return { bytes, modules: [...this.modules.values()] };
  }

  /** Makes the classes that were met available to threads that meet their instances later. */
  finish(): ClassVersion[] {
    return Array.from(this.classIds, ([prototype, id]) => classVersions.get(id) ?? this.addVersion(prototype, id));
  }

  private addVersion(prototype: object, id: string): ClassVersion {
    const shipment = this.shipmentOf(new Prototype(prototype));
    const handles = this.classesWithHandles.has(prototype) ? [...this.handles] : NONE;
    const version = { prototype, shipment, handles, members: heldConstants(prototype) };
    classVersions.set(id, version);
    return version;
  }

  /** Whether any of its code has this text. */
  mentions(text: string): boolean {
    return this.code.values().some((parts) => parts?.closure?.portable.code.factory.includes(text));
  }

  classIdOf(prototype: object): string {
    return this.classIds.get(prototype) ?? this.addClass(prototype);
  }

  private encode(value: unknown): Uint8Array {
    let missedPins = false;
    const pinsOf: PartsSource["pinsOf"] = (object, { classPrototype, ref }) => {
      const owner = classPrototype ?? (ref ? undefined : constantOf(object)?.holder);
      if (owner && !this.classIds.has(owner) && !this.unshippable.has(owner)) {
        missedPins ||= encoder.captured.size > 0;
        this.tryClass(owner);
      }
      const pins = this.pins.get(object);
      return pins && owner && this.classIds.has(owner) && constantOf(object) ? [...pins, serialPin(object)] : pins;
    };
    const encoder = new Encoder({ partsOf: this.partsOf, pinsOf });
    const bytes = encoder.encode(value);
    return missedPins ? this.encode(value) : bytes;
  }

  /** If the class cannot travel, the pass that met it will fail too, and it knows which variable led there. */
  private tryClass(prototype: object): void {
    try {
      this.addClass(prototype);
    } catch (error) {
      if (!(error instanceof UnshippableError)) throw error;
      this.unshippable.add(prototype);
    }
  }

  private addClass(prototype: object): string {
    holdConstants(prototype);
    // A member that is replaced by an equal one makes a new version.
    const pinsOf = (object: object) => (constantOf(object)?.holder === prototype ? [serialPin(object)] : undefined);
    const encoder = new Encoder({ partsOf: this.partsOf, pinsOf });
    const bytes = encoder.encode(new Prototype(prototype));
    const { hash } = require("node:crypto") as typeof import("node:crypto");
    // A handle is revived for one operator (an accumulator counts by dataset), so such a class is never shared.
    const hasHandles = [...encoder.captured.keys()].some((object) => this.handles.has(object));
    if (hasHandles) this.classesWithHandles.add(prototype);
    const id = `${familyFor(prototype)}@${hasHandles ? uniqueId() : hash("sha256", bytes, "base64url").slice(0, 12)}`;
    this.classIds.set(prototype, id);
    [...new Set([prototype, ownConstructor(prototype) ?? prototype, ...encoder.captured.keys()])].forEach(
      (object, index) => {
        this.pins.set(object, [...(this.pins.get(object) ?? []), [id, index]]);
      },
    );
    return id;
  }

  /** Code is taken apart once, however many passes meet it. */
  private readonly partsOf = (value: object, isPrototype: boolean): Parts => {
    const recipe = isPrototype ? undefined : recipeHandle(value);
    if (recipe) return this.partsOf(recipe, false);
    const isHandle = !isPrototype && shipAs in value;
    if (!isHandle && !isPrototype && typeof value !== "function") return this.noted(partsOf(value));
    const takeApart = isHandle ? () => this.handleParts(value as Shippable) : isPrototype ? prototypeParts : partsOf;
    return this.noted(cached(this.code, value, takeApart) as Parts);
  };

  private noted(parts: Parts): Parts {
    if (parts.ref) this.modules.set(JSON.stringify(parts.ref), parts.ref);
    usePackageOf(parts.ref?.module);
    if (parts.closure && this.openHandles === 0 && callsSetter(parts.closure)) this.setters.add(parts.closure);
    this.isSteady &&= parts.closure ? parts.closure.portable.isSteady : parts.kind < SpecialKind.function;
    return parts;
  }

  /** A factory needs its arguments whole, so they travel as a shipment within the shipment. */
  private handleParts(handle: Shippable): Parts {
    if (this.code.has(handle))
      throw new Refusal("part of its own definition", "Build it inside executorLocal(() => …), or break the cycle.");
    const recipe = handle[shipAs]();
    if ("refuse" in recipe) throw new Refusal(recipe.refuse, recipe.remedy);
    this.code.set(handle, undefined);
    this.handles.add(handle);
    this.openHandles++;
    try {
      const head = [JSON.stringify(new Origin(recipe.factory)), new Bytes(this.encode([...recipe.args]))];
      return { kind: SpecialKind.handle, head, items: NONE, keys: NONE, ref: recipe.factory };
    } finally {
      this.openHandles--;
      this.code.delete(handle);
    }
  }
}

interface Shipped {
  readonly shipment: Shipment;
  /** The `Shippable` objects in it. */
  readonly handles: readonly object[];
  /** Keep these for as long as the shipment. */
  readonly classes: readonly object[];
  /** Whether it is plain data and code that is proven to give the same results on each run. */
  readonly isSteady: boolean;
}

/** Snapshots functions and data, with all that they capture. Throws `UnshippableError`. */
export function ship(value: unknown): Shipped {
  refreshClassIds();
  if (typeof value !== "function") holdDeclaredConstants();
  noteSettings();
  const snapshot = new Snapshot();
  const shipment = snapshot.shipmentOf(value);
  const classes = snapshot.finish();
  if (shipment.bytes.length > HUGE_BYTES) runtime.collectGarbage();
  for (const closure of snapshot.setters) preparation().refuseSetters(closure);
  if (hasSetup()) {
    const packages = new Set(shipment.modules.flatMap(({ module }) => packageFolderOf(module) ?? []));
    preparation().requireSetup(packages, (text) => snapshot.mentions(text));
  }
  return { shipment, handles: [...snapshot.handles], classes, isSteady: snapshot.isSteady };
}

/** The same for a part of a package's set-up, which does not depend on the rest. */
export function shipAlone(value: unknown): { shipment: Shipment; classes: readonly object[] } {
  const snapshot = new Snapshot();
  return { shipment: snapshot.shipmentOf(value), classes: snapshot.finish() };
}

export function snapshotClass(prototype: object): string {
  const snapshot = new Snapshot();
  const id = snapshot.classIdOf(prototype);
  currentVersions.push(...snapshot.finish());
  if (currentClassIds.size === 0) queueMicrotask(refreshClassIds);
  currentClassIds.set(prototype, id);
  return id;
}
