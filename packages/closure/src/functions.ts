import { types } from "node:util";
import { cached, orElse, runtime } from "@hibana/runtime";

import type { Callable } from "./code.ts";
import { Refusal, refusedCapture, UnshippableError } from "./errors.ts";
import { ANY_GLOBAL, addedGlobalsAmong, COMPUTED_SETTING, environmentNames } from "./globals.ts";
import { instrumentation, isInstrumented, type ProbeReport, textOf, type UserFile } from "./instrumentation.ts";
import { PRELOAD_ENTRY } from "./locations.ts";
import { refuseSpies } from "./mocks.ts";
import { COMMONJS_EXPORTS, isNamespace, isUnderVitest, require, WHOLE_NAMESPACE } from "./modules.ts";
import { knownOrigin, Origin, resolveModule, STANDARD_GLOBALS, threadModule } from "./origins.ts";
import { shipAs } from "./shipment.ts";
import type { Capture, Portable } from "./transform/portable.ts";

/** A function's code, with the present values of what it captures. */
export interface Closure {
  readonly portable: Portable;
  readonly values: readonly unknown[];
  readonly keys: readonly unknown[];
  /** The globals that it expects `setup` to have added. */
  readonly addedGlobals?: readonly string[];
}

let loaded: typeof import("./transform/portable.ts") | undefined;

/** Threads only open shipments, so they never load the parser. */
function transform(): typeof import("./transform/portable.ts") {
  loaded ??= require("./transform/portable.ts") as typeof import("./transform/portable.ts");
  return loaded;
}

export function isClass(fn: unknown): boolean {
  return /^class\b\s*[^\s(]/.test(textOf(fn));
}

export function isNative(fn: Callable): boolean {
  return /\{\s*\[native code\]\s*\}\s*$/.test(textOf(fn));
}

export function isUserCode(fn: Callable): boolean {
  return instrumentation.classes.has(fn) || (isInstrumented(fn) && !isClass(fn));
}

function probe(fn: Callable): ProbeReport | undefined {
  if (!isUserCode(fn)) return undefined;
  return instrumentation.classes.get(fn) ?? instrumentation.probe(fn);
}

function preloadAdvice(): string {
  if (isUnderVitest() && instrumentation.lateBecause !== undefined)
    return 'Hibana must instrument the files that Vitest compiles. Add `plugins: [import("hibana/vitest")]` to vitest.config.ts.';
  const why = runtime.whyUntransformed?.();
  if (why) return why;
  if (instrumentation.isTransforming && instrumentation.lateBecause === undefined) {
    return (
      "A package made it, or eval did. Move the call that made it into the callback, or into " +
      "executorLocal(() => …) to make it once in each thread. If it is your own, load its file after hibana/preload."
    );
  }
  const cause = instrumentation.lateBecause ? ` (${instrumentation.lateBecause})` : "";
  return `Hibana reads captured variables by instrumenting files as they load, and came too late${cause}. ${runtime.preloadAdvice(PRELOAD_ENTRY)}`;
}

function portableFromText(fn: unknown): Portable | undefined {
  return isNative(fn as Callable) ? undefined : transform().portableFromText(textOf(fn));
}

/** A function that was never instrumented can travel if its text is all there is to it. */
function closureFromText(fn: Callable): Closure {
  const portable = portableFromText(fn);
  if (!portable)
    throw new Refusal("a native or bound function", "Call it from an arrow function, as in (x) => object.method(x).");
  const variable = portable.captures[0]?.text ?? portable.freeNames.find((name) => !STANDARD_GLOBALS.includes(name));
  if (variable === undefined)
    return { portable, values: [], keys: [], addedGlobals: addedGlobalsAmong(portable.globals, portable.place) };
  const label = fn.name || textOf(fn).replace(/\s+/g, " ").slice(0, 60);
  const fault = `captures \`${variable}\`, whose value Hibana cannot read`;
  const remedy = preloadAdvice();
  const alone = new UnshippableError({ variable, reason: `The function \`${label}\` ${fault}`, remedy });
  throw new Refusal(`a function that ${fault},`, remedy, alone);
}

/** Nothing unless it is an instrumented function or class. */
export function portableOf(fn: unknown): Portable | undefined {
  const report = typeof fn === "function" ? probe(fn) : undefined;
  return report && transform().portableFromFile(instrumentation.files[report.file], report.unit);
}

/** Whether a function of the user's has `this` in its code. Any other function may. */
export function usesThis(fn: unknown): boolean {
  return orElse(() => portableOf(fn)?.usesThis ?? portableFromText(fn)?.usesThis) ?? true;
}

/** The values that a function of the user's captures, itself or through the functions among them. */
export function capturedBy(fn: unknown): Set<unknown> {
  const values = new Set([fn]);
  for (const value of values) {
    const report = typeof value === "function" ? probe(value) : undefined;
    for (const thunk of report?.thunks ?? []) values.add(orElse(thunk));
  }
  return values;
}

/** Keeps only the members that the code reads, so `this.limit` travels even if `this.socket` cannot. */
function narrowed(value: unknown, { members, calledMembers }: Capture): unknown {
  if (!members || typeof value !== "object" || value === null) return value;
  if (types.isProxy(value) || shipAs in value || knownOrigin(value)) return value;
  const isData = (key: string): boolean =>
    !(key in value) || "value" in (Object.getOwnPropertyDescriptor(value, key) ?? {});
  const isCallable = (key: string): boolean => portableOf(Reflect.get(value, key))?.usesThis === false;
  if (!isNamespace(value) && !(members.every(isData) && calledMembers.every(isCallable))) return value;
  return Object.fromEntries(members.map((key) => [key, Reflect.get(value, key)]));
}

function loadedModule(file: UserFile, { specifier, how }: NonNullable<Capture["load"]>): Origin {
  const remedy = "Import it at the top of the file, and use that import in the callback.";
  let module: string | undefined;
  try {
    module = resolveModule(file, specifier, how);
  } catch {
    throw new Refusal("a module that was not found", "Install it, or correct its name.");
  }
  if (module === undefined) throw new Refusal("one of your own files, whose top-level code would run again,", remedy);
  return new Origin({ module: threadModule(module), export: how === "import" ? WHOLE_NAMESPACE : COMMONJS_EXPORTS });
}

/** The driver's value, or else the executor's. */
function settingNamed(name: string): string | Origin {
  return process.env[name] ?? new Origin(undefined, ["process", "env", name]);
}

function capturedValue(file: UserFile, capture: Capture, thunk: () => unknown): unknown {
  if (capture.load) return loadedModule(file, capture.load);
  if (capture.text === COMPUTED_SETTING) return environmentNames();
  let value: unknown;
  try {
    value = thunk();
  } catch (error) {
    if (!(error instanceof ReferenceError)) throw error;
    if (capture.mayBeUndeclared) return undefined;
    throw new Refusal("not initialised yet", "Captured values are read when the operator is called: define it first.");
  }
  const isEnvironment = value === process.env && capture.calledMembers.length === 0;
  const settings = isEnvironment ? (capture.settings ?? capture.members) : undefined;
  if (settings) return Object.fromEntries(settings.map((name) => [name, settingNamed(name)]));
  const [, setting] = /^process\.env\.(.*)/.exec(capture.text) ?? [];
  return setting ? settingNamed(setting) : narrowed(value, capture);
}

/** Gives a lookup of the user's functions and methods, for reading what they do. It takes each apart once. */
export function helperClosures(): (fn: unknown) => Closure | undefined {
  const closures = new Map<unknown, Closure | undefined>();
  return (fn) =>
    typeof fn === "function" && isUserCode(fn) && !isClass(fn)
      ? cached(closures, fn, () => orElse(() => closureOf(fn)))
      : undefined;
}

export function closureOf(fn: Callable): Closure {
  const report = probe(fn);
  if (report === undefined) return closureFromText(fn);
  const file = instrumentation.files[report.file];
  const portable = transform().portableFromFile(file, report.unit);
  const values = portable.captures.map((capture, i) => {
    try {
      const asBuilt = capture.isReadLater ? undefined : instrumentation.ingredients.get(fn)?.[i];
      return capturedValue(file, capture, asBuilt ?? report.thunks[i]);
    } catch (error) {
      throw error instanceof Refusal ? refusedCapture(portable.place, capture.text, error) : error;
    }
  });
  portable.captures.forEach(({ text, calledMembers }, i) => {
    if (knownOrigin(values[i] as object)) refuseSpies(values[i] as object, calledMembers, text, portable.place);
  });
  const throughAliases = portable.captures.flatMap(({ members }, i) =>
    values[i] === globalThis ? (members ?? ANY_GLOBAL) : [],
  );
  const addedGlobals = addedGlobalsAmong([...portable.globals, ...throughAliases], portable.place);
  return { portable, values, keys: report.thunks.slice(values.length).map((thunk) => thunk()), addedGlobals };
}
