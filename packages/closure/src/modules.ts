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

/** How `import` reads CommonJS. A thread does as the driver does, whatever its own runtime. */
export const interop = { honoursEsModuleMark: runtime.honoursEsModuleMark || isUnderVitest() };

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

function defaultOf(exports: Namespace): unknown {
  return interop.honoursEsModuleMark && exports?.__esModule && "default" in exports ? exports.default : exports;
}

/** What `import` would have made of a module that was required. */
function asNamespace(exports: unknown): Namespace {
  const members = exports as Namespace;
  return types.isModuleNamespaceObject(exports) ? members : { ...members, default: defaultOf(members) };
}

/** The `module.exports` of a CommonJS file that has been loaded. */
function commonJsExports(module: string): Namespace | undefined {
  const exports = orElse(() => require.cache[fileURLToPath(moduleUrl(module))]?.exports);
  return Object(exports) === exports && !types.isModuleNamespaceObject(exports) ? exports : undefined;
}

/** Like `loadExport`, but synchronous: a module with top-level `await` must have been loaded before. */
export function requireExport(ref: ModuleRef): unknown {
  if (ref.export === COMMONJS_EXPORTS) return requireModule(ref.module);
  const namespace = namespaces.get(ref.module) ?? asNamespace(requireModule(ref.module));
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
    namespaces.set(ref.module, exports ? { __proto__: exports, ...namespace, default: defaultOf(exports) } : namespace);
  }
  return requireExport(ref);
}

/** Imports what shipments take by reference, so that `open` finds it loaded. */
export async function prepare(modules: readonly ModuleRef[]): Promise<void> {
  for (const ref of modules) await loadExport(ref);
}
