import { types } from "node:util";
import { orElse } from "@hibana/runtime";
import type { Callable } from "./code.ts";
import { type Namespace, require } from "./modules.ts";
import { BUILT_IN_MEMBER, type Site } from "./setup/journal.ts";

export type Thunks = readonly (() => unknown)[];

/** What an instrumented function or class says of itself: which it is, and how to read what it captures. */
export interface ProbeReport {
  readonly file: number;
  readonly unit: number;
  readonly thunks: Thunks;
}

export interface UserFile {
  readonly path: string;
  /** The text before it was instrumented. */
  readonly source: string;
  /** The `import.meta.resolve` of an ES module. */
  resolve?: (specifier: string) => string;
  /** Whether a test runner loads it, and so hands it stand-ins for the modules that it imports. */
  readonly isAdopted?: boolean;
}

/** What instrumenting a file has noted, for when another process runs it. */
export interface FileNotes {
  readonly id: number;
  readonly file: UserFile;
  readonly sites: Record<number, Site>;
  readonly requires: readonly string[];
  readonly hasPackages: boolean;
}

export interface BoundFunction {
  readonly target: unknown;
  readonly args: readonly unknown[];
}

type Imports = readonly (readonly [specifier: string, namespace: Namespace])[];

/** Whether a value is a Standard Schema or an Effect Schema. */
export function isSchema(value: unknown): value is object {
  if (Object(value) !== value) return false;
  return "~standard" in (value as object) || Symbol.for("effect/Schema") in (value as object);
}

function holdsFunction(value: unknown): boolean {
  const isPlain = typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
  return isPlain && Object.values(value).some((member) => typeof member === "function");
}

/** The text that the runtime compiled, with any prologue. */
export function textOf(fn: unknown): string {
  return instrumentation.nativeToString.call(fn);
}

export function isInstrumented(fn: unknown): boolean {
  return textOf(fn).includes(`${HOOKS}.report(`);
}

/** Satisfies any destructuring pattern, so that no default value is evaluated. */
const anything: unknown = new Proxy(
  {},
  { get: (_, key) => (key === Symbol.iterator ? () => PROBE_ARGUMENTS.values() : anything) },
);
const PROBE_ARGUMENTS: readonly unknown[] = new Array(64).fill(anything);

/** Nothing for a variable that is not initialised yet. */
function frozen(thunk: () => unknown): (() => unknown) | undefined {
  const read = orElse(() => ({ value: thunk() }));
  return read && (() => read.value);
}

/** The global `__hibana`, which instrumented code calls. */
class Instrumentation {
  /** While this is set, an instrumented function reports and returns, and its body does not run. */
  probing = false;
  lastReport: ProbeReport | undefined;
  /** Why files were loaded before the transform, if they were. */
  lateBecause: string | undefined;
  isTransforming = false;
  /** Files and sites are numbered from one series. */
  nextId = 0;
  readonly files: Record<number, UserFile> = {};
  readonly classes = new WeakMap<object, ProbeReport>();
  /** The latest class that each declaration made, so that a stored record can find its class by name. */
  readonly declared = new Map<string, object>();
  /** By name and place, the objects whose members are compared by identity, until each has been looked at. */
  readonly enums = new Map<string, () => unknown>();
  /** The expression that built each schema. */
  readonly recipes = new WeakMap<object, () => unknown>();
  /** What each recipe captured at the time when it ran. */
  readonly ingredients = new WeakMap<object, readonly (Thunks[number] | undefined)[]>();
  readonly bindings = new WeakMap<object, BoundFunction>();
  /** Imports and `require` calls whose exports have not been indexed yet. */
  readonly imports: { file: UserFile; specifier: string; namespace: Namespace }[] = [];
  readonly requires = new Set<{ file: UserFile; specifier: string }>();
  /** The globals that a fresh thread has too. */
  readonly builtInGlobals: ReadonlySet<string> = new Set([...Object.getOwnPropertyNames(globalThis), HOOKS]);
  readonly nativeToString = Function.prototype.toString;
  /** The options that each `Intl` formatter was given. */
  readonly formatterOptions = new WeakMap<object, object>();
  /** The statements that may set up a package, and whether any file loads one. */
  readonly sites: Record<number, Site> = {};
  hasPackages = false;
  private recorder: typeof import("./setup/record.ts") | undefined;
  private readonly noted = new WeakSet<Namespace>();

  addedGlobals(): string[] {
    return Object.getOwnPropertyNames(globalThis).filter((name) => !this.builtInGlobals.has(name));
  }

  /** Gives what a statement that may set up a package should work on in place of `value`. */
  watch(site: number, value: unknown): unknown {
    // A cycle of imports may call a function before its file has been adopted.
    if (!(site in this.sites)) return value;
    const { isIndirect, text } = this.sites[site];
    if (isIndirect && (!this.hasPackages || ArrayBuffer.isView(value) || Array.isArray(value))) return value;
    if (!this.hasPackages && !BUILT_IN_MEMBER.test(text)) return value;
    return this.loadRecorder().watch(this.sites[site], value);
  }

  loading(site: number, file: number, how: "import" | "require", specifier: string): string {
    this.loadRecorder().noteImport(this.sites[site], this.files[file], specifier, how);
    return specifier;
  }

  private loadRecorder(): typeof import("./setup/record.ts") {
    this.recorder ??= require("./setup/record.ts") as typeof import("./setup/record.ts");
    return this.recorder;
  }

  /** Stands in for the class in `new Intl.DateTimeFormat(…)`, since a formatter does not tell what it was asked for. */
  readonly formatter = (type: Callable): Callable => {
    const make = (args: unknown[]): object => {
      const made: object = Reflect.construct(type, args);
      this.formatterOptions.set(made, { ...(args[1] as object) });
      return made;
    };
    return new Proxy(type, { apply: (_, __, args) => make(args), construct: (_, args) => make(args) });
  };

  report(file: number, unit: number, thunks: Thunks): void {
    this.lastReport = { file, unit, thunks };
  }

  /** Makes an instrumented function report. */
  probe(fn: Callable): ProbeReport | undefined {
    this.probing = true;
    try {
      const result = Reflect.apply(fn, undefined, PROBE_ARGUMENTS);
      if (types.isGeneratorObject(result)) (result as Generator).next();
      return this.lastReport;
    } finally {
      this.probing = false;
      this.lastReport = undefined;
    }
  }

  defined(type: object, file: number, unit: number, thunks: Thunks): void {
    this.classes.set(type, { file, unit, thunks });
    this.declared.set(`${file},${unit}`, type);
  }

  /** The innermost expression is kept, since one around it may only have passed the schema on. */
  built(recipe: () => unknown, isAlwaysKept = false): unknown {
    const value = recipe();
    const isWanted = isSchema(value) || (isAlwaysKept && (typeof value === "function" || holdsFunction(value)));
    if (isWanted && !this.recipes.has(value as object) && !this.classes.has(value as object)) {
      this.recipes.set(value as object, recipe);
      if (isInstrumented(recipe)) this.ingredients.set(recipe, this.probe(recipe)?.thunks.map(frozen) ?? []);
    }
    return value;
  }

  /** Takes `FileNotes` in base64, where no later transform will find something to replace. */
  adopt(encoded: string): void {
    const { id, file, sites, requires, hasPackages }: FileNotes = JSON.parse(Buffer.from(encoded, "base64").toString());
    this.files[id] ??= file;
    Object.assign(this.sites, sites);
    for (const specifier of requires) this.requires.add({ file: this.files[id], specifier });
    this.hasPackages ||= hasPackages;
  }

  started(file: number, resolve: (specifier: string) => string, imports: Imports): void {
    this.files[file].resolve = resolve;
    for (const [specifier, namespace] of imports) this.imported(file, specifier, namespace);
  }

  imported(file: number, specifier: string, namespace: Namespace): void {
    if (!this.noted.has(namespace)) this.imports.push({ file: this.files[file], specifier, namespace });
    this.noted.add(namespace);
  }

  /** Stands in for `target` in `target.bind(…)`, since a bound function does not tell what it was made from. */
  readonly binder = (target: unknown): unknown => {
    if (typeof target !== "function" || target.bind !== Function.prototype.bind) return target;
    const bind = (...args: unknown[]): unknown => {
      const bound = Reflect.apply(target.bind, target, args);
      this.bindings.set(bound, { target, args });
      return bound;
    };
    return { bind };
  };
}

export const HOOKS = "__hibana";

if (!(HOOKS in globalThis)) Object.defineProperty(globalThis, HOOKS, { value: new Instrumentation() });

export const instrumentation: Instrumentation = Reflect.get(globalThis, HOOKS);
