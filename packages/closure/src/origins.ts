import { createRequire, isBuiltin } from "node:module";
import { pathToFileURL } from "node:url";
import { types } from "node:util";
import { orElse } from "@hibana/runtime";
import type { Callable } from "./code.ts";
import { instrumentation, type UserFile } from "./instrumentation.ts";
import { isUserModule, ownModuleName } from "./locations.ts";
import {
  COMMONJS_EXPORTS,
  type ModuleRef,
  type Namespace,
  namespaces,
  noteDefault,
  require,
  required,
  requireExport,
  WHOLE_NAMESPACE,
} from "./modules.ts";
import { journal, loadedPackages, packageFolderOf, usePackageOf } from "./setup/journal.ts";

/** Where every thread has a value of its own: a path of properties from an export, or from `globalThis`. */
export class Origin {
  readonly ref: ModuleRef | undefined;
  readonly path: readonly string[];

  constructor(ref: ModuleRef | undefined, path: readonly string[] = []) {
    this.ref = ref;
    this.path = path;
  }

  get isBuiltIn(): boolean {
    return this.ref === undefined || /^(node|bun)(:|$)/.test(this.ref.module);
  }

  member(key: string): Origin {
    return new Origin(this.ref, [...this.path, key]);
  }
}

export function valueAt(originJson: string): unknown {
  const { ref, path } = JSON.parse(originJson) as Origin;
  return path.reduce((holder, key) => (holder as Namespace)[key], ref ? requireExport(ref) : globalThis);
}

export const STANDARD_GLOBALS: readonly string[] = `
  Object Function Array String Number Boolean BigInt Symbol Math JSON Reflect Date RegExp Map Set WeakMap WeakSet
  WeakRef Promise Proxy Iterator Intl Atomics Error TypeError RangeError SyntaxError ReferenceError AggregateError
  ArrayBuffer SharedArrayBuffer DataView Int8Array Uint8Array Uint8ClampedArray Int16Array Uint16Array Int32Array
  Uint32Array Float32Array Float64Array BigInt64Array BigUint64Array parseInt parseFloat isNaN isFinite encodeURI
  encodeURIComponent decodeURI decodeURIComponent structuredClone setTimeout clearTimeout queueMicrotask atob btoa
  Buffer URL URLSearchParams TextEncoder TextDecoder console undefined NaN Infinity globalThis`
  .trim()
  .split(/\s+/);

const GLOBAL_OBJECTS = ["globalThis", "Math", "JSON", "Reflect", "Intl", "console", "process", "performance", "crypto"];
const TASK_MODULE = "@hibana/task";
const THREAD_SAFE_MODULE = /^@hibana\/(task|records|closure)(\/|$)|\/thread$/;
const MEMBER_DEPTH = 3;

const globalOrigin = new Origin(undefined);
const origins = new Map<unknown, Origin>();
/** Hibana's exports that work on the driver only, with their names. */
export const driverOnly = new Map<unknown, string>();
/** Exports whose members have not been indexed. Most shipments never need them. */
const unsearched: [unknown, Origin][] = [];
const indexed = new Set<unknown>();
/** Functions that the driver gave to a package. A thread will not find them there until it has been given them too. */
const given = new WeakSet<object>();
let hasIndexedBuiltIns = false;

export function isObject(value: unknown): value is object {
  return (typeof value === "object" && value !== null) || typeof value === "function";
}

function addExport(value: unknown, origin: Origin): void {
  if (!isObject(value) || origins.has(value) || value === process.argv) return;
  const module = origin.ref?.module ?? "";
  if (!loadedPackages.has(module) && packageFolderOf(module)) loadedPackages.set(module, journal.length);
  origins.set(value, origin);
  unsearched.push([value, origin]);
}

function addNamespace(module: string, namespace: Namespace): void {
  if (indexed.has(namespace)) return;
  indexed.add(namespace);
  noteDefault(module, namespace);
  const isDriverSide = threadModule(module) !== module;
  if (!isDriverSide) addExport(namespace, new Origin({ module, export: WHOLE_NAMESPACE }));
  for (const name of Object.keys(namespace)) {
    if (!isDriverSide) addExport(namespace[name], new Origin({ module, export: name }));
    else if (name in taskExports()) addExport(namespace[name], new Origin({ module: TASK_MODULE, export: name }));
    else if (typeof namespace[name] === "function") driverOnly.set(namespace[name], name);
  }
}

function taskExports(): Namespace {
  return requireExport({ module: TASK_MODULE, export: WHOLE_NAMESPACE }) as Namespace;
}

/** The name by which any thread loads what `specifier` means in `file`, or nothing for one of the user's files. */
export function resolveModule(file: UserFile, specifier: string, how: "import" | "require"): string | undefined {
  if (isBuiltin(specifier)) return specifier.includes(":") || specifier === "bun" ? specifier : `node:${specifier}`;
  const url =
    how === "import" && file.resolve
      ? file.resolve(specifier)
      : pathToFileURL(createRequire(file.path).resolve(specifier)).href;
  if (isUserModule(url)) return undefined;
  return ownModuleName(url) ?? url;
}

/** The module that a task loads in place of `module`. */
export function threadModule(module: string): string {
  return module.startsWith("@hibana/") && !THREAD_SAFE_MODULE.test(module) ? TASK_MODULE : module;
}

function addRequired(module: string, exports: unknown): void {
  if (types.isModuleNamespaceObject(exports)) addNamespace(module, exports as Namespace);
  else addExport(exports, new Origin({ module, export: COMMONJS_EXPORTS }));
}

/** A test runner's stand-in for a module is that module in a task, unless it is a mock. */
function addStandIn(module: string, standIn: Namespace): void {
  if (module.includes("/node_modules/vitest/")) return;
  const real = requireExport({ module, export: WHOLE_NAMESPACE }) as Namespace;
  const isFaithful = Object.keys(real).every((name) => name === "default" || standIn[name] === real[name]);
  if (standIn !== real && isFaithful && threadModule(module) === module)
    origins.set(standIn, new Origin({ module, export: WHOLE_NAMESPACE }));
}

/** Indexes the exports of whatever has been loaded since the last call. Loads no package itself. */
export function indexNewModules(): void {
  if (origins.size === 0) for (const name of GLOBAL_OBJECTS) addGlobal(name);
  // An optional dependency may be missing, and a mocked module may have no file.
  for (const { file, specifier, namespace } of instrumentation.imports.splice(0)) {
    const module = orElse(() => resolveModule(file, specifier, "import"));
    if (module && file.isAdopted) orElse(() => addStandIn(module, namespace));
    else if (module) namespaces.set(module, namespace);
  }
  for (const call of instrumentation.requires) {
    const module = orElse(() => resolveModule(call.file, call.specifier, "require"));
    const isLoaded =
      module && (isBuiltin(module) || createRequire(call.file.path).resolve(call.specifier) in require.cache);
    if (isLoaded) requireExport({ module, export: COMMONJS_EXPORTS });
    if (isLoaded || !module) instrumentation.requires.delete(call);
  }
  for (const [module, namespace] of namespaces) addNamespace(module, namespace);
  for (const [module, exports] of required) addRequired(module, exports);
}

function addGlobal(name: string): void {
  addExport(Reflect.get(globalThis, name), globalOrigin.member(name));
}

/** Compiled packages export through getters, while those of built-in modules load code or print warnings. */
function memberOf(holder: object, key: string, origin: Origin): unknown {
  const descriptor = Object.getOwnPropertyDescriptor(holder, key);
  if (!descriptor?.get || !descriptor.enumerable || origin.isBuiltIn || origin.path.includes("prototype")) {
    return descriptor?.value;
  }
  return orElse(() => descriptor.get?.call(holder));
}

/** Only code is indexed below an export: the data there may have been put there by the user. */
function searchMembers(): void {
  const visited = new Set<unknown>([globalThis]);
  for (const [holder, origin] of unsearched) {
    if (!isObject(holder) || visited.has(holder) || types.isProxy(holder)) continue;
    if (ArrayBuffer.isView(holder) || (Array.isArray(holder) && holder.length > 0)) continue;
    visited.add(holder);
    for (const key of Object.getOwnPropertyNames(holder)) {
      const member = memberOf(holder, key, origin);
      if (!isObject(member) || origins.has(member) || given.has(member)) continue;
      if (typeof member === "function" || key === "prototype") origins.set(member, origin.member(key));
      if (origin.path.length + 1 < MEMBER_DEPTH) unsearched.push([member, origin.member(key)]);
    }
  }
  unsearched.length = 0;
}

/** The origin of an export or a well-known global object. */
export function knownOrigin(value: object): Origin | undefined {
  return origins.get(value);
}

/** The first function that passes the test, among what loaded packages export and the members of that. */
export function findExport(test: (exported: Callable) => boolean): Callable | undefined {
  const passes = (value: unknown): boolean => typeof value === "function" && test(value as Callable);
  indexNewModules();
  if (!origins.keys().some(passes)) searchMembers();
  return origins.keys().find(passes) as Callable | undefined;
}

export function ownConstructor(prototype: object): Callable | undefined {
  const type = Object.getOwnPropertyDescriptor(prototype, "constructor")?.value;
  return typeof type === "function" && type.prototype === prototype ? type : undefined;
}

function globalFunctionOrigin(fn: Callable | undefined): Origin | undefined {
  const isGlobal = fn && instrumentation.builtInGlobals.has(fn.name) && Reflect.get(globalThis, fn.name) === fn;
  return isGlobal ? globalOrigin.member(fn.name) : undefined;
}

/** The origin of a function or prototype, which may be a member of an export, as `Math.max` and `Decimal.prototype` are. */
export function searchOrigin(code: object): Origin | undefined {
  const origin =
    typeof code === "function"
      ? globalFunctionOrigin(code)
      : globalFunctionOrigin(ownConstructor(code))?.member("prototype");
  if (origin) return origin;
  if (!hasIndexedBuiltIns) {
    hasIndexedBuiltIns = true;
    for (const name of STANDARD_GLOBALS) addGlobal(name);
    // Sockets, streams and servers all descend from its EventEmitter.
    requireExport({ module: "node:events", export: COMMONJS_EXPORTS });
    taskExports();
    indexNewModules();
  }
  if (!origins.has(code)) searchMembers();
  usePackageOf(origins.get(code)?.ref?.module);
  return origins.get(code);
}

/** The origin of an export, of a member of one, or of a global class. Unlike a search, this indexes nothing more. */
export function exportOrigin(value: object): Origin | undefined {
  const known = origins.get(value) ?? (typeof value === "function" ? globalFunctionOrigin(value) : undefined);
  if (known) return known;
  for (const [holder, origin] of origins) {
    if (origin.isBuiltIn || origin.path.length > 0 || origin.ref?.export === WHOLE_NAMESPACE || types.isProxy(holder))
      continue;
    const key = Object.keys(holder as object).find((key) => memberOf(holder as object, key, origin) === value);
    if (key !== undefined) return origin.member(key);
  }
  return undefined;
}

/** Called before a package is handed a function that it may keep. */
export function noteGiven(fn: Callable): void {
  if (!origins.has(fn) && !searchOrigin(fn)) given.add(fn);
}

/** For an export that may have gained members. */
export function searchAgain(value: unknown, origin: Origin): void {
  if (!unsearched.some(([holder]) => holder === value)) unsearched.push([value, origin]);
}
