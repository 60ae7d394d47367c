import { heldConstants, isHomeOf, ownCodec, useClassRegistry } from "@hibana/records";
import { cached, orElse } from "@hibana/runtime";
import { type ClassCopy, classSource, copyIds, intactCopy, recordClasses } from "./class-copies.ts";
import { classVersions, originalOf } from "./class-versions.ts";
import { Refusal, UnshippableError } from "./errors.ts";
import { assertStorable } from "./identity.ts";
import { classNameOf, kindOfInstances, prototypeOrigin } from "./instances.ts";
import { instrumentation } from "./instrumentation.ts";
import { errorKind, type ObjectKind, plainKind } from "./kinds.ts";
import { memberInUse, useMembers } from "./members.ts";
import { open } from "./open.ts";
import { findExport, indexNewModules, knownOrigin, searchOrigin, valueAt } from "./origins.ts";
import { currentClassIds, ship, snapshotClass } from "./ship.ts";
import type { Shipment } from "./shipment.ts";

const PLAIN_DATA = "Give its class to registerType, or turn it into plain data first.";

const fixedIds = new WeakMap<object, string>();

/** Without a `kind`, its instances are not rebuilt from their fields, and so may be of any sort. */
function findId(prototype: object, kind: ObjectKind | undefined): string {
  indexNewModules();
  const origin = prototypeOrigin(prototype);
  const copyId = copyIds.get(prototype);
  const isShippedHere = origin === undefined && copyId === undefined;
  if (isShippedHere && classSource && Object.keys(instrumentation.files).length === 0) {
    if (kind) kindOfInstances(prototype);
    throw new Refusal(
      "declared inside a callback or hidden inside a package",
      "Declare the class outside the callback, give the package's exported class that holds it to registerType, or turn it into plain data first.",
    );
  }
  const id = isShippedHere
    ? (currentClassIds.get(prototype) ?? snapshotClass(prototype))
    : (copyId ?? JSON.stringify(origin));
  if (kind && (kindOfInstances(prototype) !== kind || origin?.isBuiltIn)) {
    throw new Refusal("a built-in type or an extension of one", PLAIN_DATA);
  }
  if (!isShippedHere && kind === plainKind) fixedIds.set(prototype, id);
  return id;
}

/**
 * Names the class of a record, in any process. The id changes with the class's static and captured state, so two
 * records of one class may bear different ids. Throws `UnshippableError` if its instances cannot be rebuilt.
 */
export function classIdOf(prototype: object): string {
  const known = fixedIds.get(prototype) ?? (isByFields(prototype) ? currentClassIds.get(prototype) : undefined);
  const id = known ?? idOrRefusal(prototype, plainKind);
  assertStorable(prototype);
  return id;
}

/** The same for a subclass of `Error`, whose message and stack the caller carries itself. */
export function errorClassIdOf(prototype: object): string {
  const id = idOrRefusal(prototype, errorKind);
  currentClassIds.delete(prototype);
  return id;
}

function idOrRefusal(prototype: object, kind?: ObjectKind): string {
  try {
    return findId(prototype, kind);
  } catch (error) {
    currentClassIds.delete(prototype);
    if (!(error instanceof Refusal)) throw error;
    const variable = classNameOf(prototype);
    const reason = `\`${variable}\` cannot leave its thread, as it is ${error.what.replace(/,$/, "")}`;
    throw new UnshippableError({ variable, reason, remedy: error.remedy });
  }
}

function fetchCopy(id: string): ClassCopy {
  const shipment = classSource?.(id);
  if (!shipment) throw new Error(`A record belongs to the class ${id}, which this program does not have`);
  return intactCopy(copyIds.get(open(shipment).value as object) as string) as ClassCopy;
}

/** The original on the driver. In a thread, the same copy that shipped functions use. */
export function prototypeOf(id: string): object {
  const known = originalOf(id) ?? recordClasses.get(id)?.objects[0];
  if (known) return known;
  if (id.startsWith("{")) return valueAt(id) as object;
  const copy = intactCopy(id) ?? fetchCopy(id);
  recordClasses.set(id, copy);
  return copy.objects[0];
}

/** A record's methods are code that the task uses. */
function instancePrototypeOf(id: string): object {
  const prototype = prototypeOf(id);
  useMembers(recordClasses.get(id)?.members ?? []);
  return prototype;
}

/** What stands here for a static member of one version of a class, if that very version is at hand. */
function memberOf(id: string, path: string): object | undefined {
  if (originalOf(id)) return classVersions.get(id)?.members.get(path);
  const holder = prototypeOf(id);
  const member = copyIds.get(holder) === id ? heldConstants(holder).get(path) : undefined;
  return member && memberInUse(member);
}

/** For a class that an object file names: the very one if this application wrote it, or else the only one so named. */
function storedClassId([id, name]: readonly string[]): string {
  if (originalOf(id)) return id;
  const named = [...instrumentation.declared.values()].filter((type) => Reflect.get(type, "name") === name);
  return named.length === 1 ? idOrRefusal(Reflect.get(named[0], "prototype")) : id;
}

function exportId(test: (exported: object) => boolean): string | undefined {
  const exported = findExport(test);
  return exported && JSON.stringify(searchOrigin(exported));
}

/** For a library's values in an object file: this application's copy of it, wherever the writer's was installed. */
function storedLibraryId([id, library]: readonly string[]): string {
  const isHome = (exported: object): boolean => isHomeOf(library, exported);
  const isSame = (exported: object): boolean => isHome(exported) && JSON.stringify(knownOrigin(exported)) === id;
  return exportId(isSame) ?? exportId(isHome) ?? id;
}

const CODEC_OF = "codec of ";
const driverCodecs = new Map<object, { readonly codec: object | undefined }>();

function codecShipment(originJson: string): Shipment | undefined {
  const codec = orElse(() => ownCodec(valueAt(originJson) as object));
  if (!codec) return undefined;
  const { shipment, classes } = ship(codec);
  classesOfCodecs.set(codec, classes);
  return shipment;
}

const classesOfCodecs = new WeakMap<object, readonly object[]>();

function askForCodec(prototype: object): { codec: object | undefined } {
  indexNewModules();
  const origin = prototypeOrigin(prototype);
  const shipment = origin && classSource?.(CODEC_OF + JSON.stringify(origin));
  return { codec: shipment && (open(shipment).value as object) };
}

/** The driver may have registered a package's class since this thread last asked. */
export function forgetRegistrations(): void {
  driverCodecs.clear();
}

/** What the driver answers to a thread's class source. It takes an id, `[id, name]` in JSON, or a request for a codec. */
export function classShipment(label: string): Shipment | undefined {
  if (label.startsWith(CODEC_OF)) return codecShipment(label.slice(CODEC_OF.length));
  const stored: string[] | undefined = label.startsWith("[") ? JSON.parse(label) : undefined;
  if (stored?.[0].startsWith("{")) return ship(storedLibraryId(stored)).shipment;
  const id = stored ? storedClassId(stored) : label;
  const original = originalOf(id);
  // Records in a file or an `executorLocal` may outlive their version. They get the class as it is now.
  return (classVersions.get(id) ?? (original && classVersions.get(snapshotClass(original))))?.shipment;
}

function isByFields(prototype: object): boolean {
  return orElse(() => kindOfInstances(prototype)) === plainKind;
}

useClassRegistry({
  idOf: classIdOf,
  nameOf: (prototype) => fixedIds.get(prototype) ?? idOrRefusal(prototype),
  isByFields,
  isExported(prototype) {
    indexNewModules();
    return prototypeOrigin(prototype) !== undefined;
  },
  exportId,
  prototypeOf,
  instancePrototypeOf,
  memberOf,
  memberInUse,
  codecOf: (prototype) => classSource && cached(driverCodecs, prototype, askForCodec).codec,
});
