import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { types } from "node:util";
import { orElse, runtime } from "@hibana/runtime";
import { isUserModule, moduleUrl, USER_SCRIPT } from "./locations.ts";

/** Names an export that any thread on any host can load. */
export interface ModuleRef {
  /** A `node:` name, a file URL, or one of Hibana's own modules, such as "@hibana/task" or "@hibana/io/thread". */
  readonly module: string;
  /** An export's name, "*" for the namespace, or "module.exports" for what `require` returns. */
  readonly export: string;
}

export type Namespace = Readonly<Record<string, unknown>>;

export const WHOLE_NAMESPACE = "*";
export const COMMONJS_EXPORTS = "module.exports";

export const require = createRequire(import.meta.url);

/** What this thread has loaded by reference, through `import` and through `require`. */
export const namespaces = new Map<string, Namespace>();
export const required = new Map<string, unknown>();

export function isUnderVitest(): boolean {
  return "__vitest_worker__" in globalThis;
}

/** By module, whether the driver's default export of CommonJS that is marked `__esModule` is its `default` member. */
export const ownDefaults: Record<string, boolean> = {};

let isLowering = false;

/** From now on, this thread takes the same TypeScript on every runtime. */
export function lowerUserFiles(): void {
  if (isLowering || !runtime.lowerModules) return;
  isLowering = true;
  const { lower } = require("./transform/lower.ts") as typeof import("./transform/lower.ts");
  runtime.lowerModules({ paths: USER_SCRIPT, lower });
}

function requireModule(module: string): unknown {
  if (!required.has(module)) {
    const url = moduleUrl(module);
    required.set(module, require(url.startsWith("file:") ? fileURLToPath(url) : url));
  }
  return required.get(module);
}

/** Vitest gives the user's modules as objects that are marked like namespaces. */
export function isNamespace(value: object): boolean {
  return (
    types.isModuleNamespaceObject(value) ||
    Object.getOwnPropertyDescriptor(value, Symbol.toStringTag)?.value === "Module"
  );
}

/** What `import` would have made of a module that was required. */
function asNamespace(module: string, exports: unknown): Namespace {
  const members = exports as Namespace;
  if (types.isModuleNamespaceObject(exports)) return members;
  const isHonoured = runtime.honoursEsModuleMark || isUnderVitest();
  const hasOwnDefault = ownDefaults[module] ?? (isHonoured && members?.__esModule && "default" in members);
  return { ...members, default: hasOwnDefault ? members.default : exports };
}

/** The `module.exports` of a CommonJS file that has been loaded. */
function commonJsExports(module: string): Namespace | undefined {
  if (!module.startsWith("file:")) return undefined;
  const exports = orElse(() => require.cache[require.resolve(fileURLToPath(moduleUrl(module)))]?.exports);
  return Object(exports) === exports && !types.isModuleNamespaceObject(exports) ? exports : undefined;
}

/** Runtimes differ over it, and a thread must take the driver's. */
export function noteDefault(module: string, namespace: Namespace): void {
  const exports = commonJsExports(module);
  if (exports && "__esModule" in exports) ownDefaults[module] ??= namespace.default !== exports;
}

/** Like `loadExport`, but synchronous: a module with top-level `await` must have been loaded before. */
export function requireExport(ref: ModuleRef): unknown {
  if (ref.export === COMMONJS_EXPORTS) return requireModule(ref.module);
  const namespace = namespaces.get(ref.module) ?? asNamespace(ref.module, requireModule(ref.module));
  namespaces.set(ref.module, namespace);
  if (ref.export === WHOLE_NAMESPACE) return namespace;
  // Each runtime finds other names in CommonJS.
  const holder = ref.export in namespace ? namespace : (commonJsExports(ref.module) ?? {});
  if (!(ref.export in holder)) throw new Error(`${ref.module} has no export named "${ref.export}"`);
  return holder[ref.export];
}

export async function loadExport(ref: ModuleRef): Promise<unknown> {
  if (ref.export !== COMMONJS_EXPORTS && !namespaces.has(ref.module)) {
    if (isUserModule(ref.module)) lowerUserFiles();
    const namespace = await import(moduleUrl(ref.module));
    const exports = commonJsExports(ref.module);
    const chosen = ref.module in ownDefaults && { default: ownDefaults[ref.module] ? exports?.default : exports };
    namespaces.set(ref.module, exports ? { __proto__: exports, ...namespace, ...chosen } : namespace);
  }
  return requireExport(ref);
}

/** Imports what shipments take by reference, so that `open` finds it loaded. */
export async function prepare(modules: readonly ModuleRef[]): Promise<void> {
  for (const ref of modules) await loadExport(ref);
}
