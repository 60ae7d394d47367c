import { Refusal, refusedCapture } from "./errors.ts";
import { instrumentation } from "./instrumentation.ts";
import { refuseStubbedGlobals } from "./mocks.ts";

/** Among a function's globals, this stands for any that it may look up by a computed name. */
export const ANY_GLOBAL = "*";

/** The globals that the driver had once its `setup` modules had run. A thread may have them too. */
export const setupGlobals = new Map<string, unknown>();

const ONLY_ON_DRIVER = new Refusal(
  "a global that only the driver has",
  "Copy it into a const and use that, or define it in a module that createContext({ setup }) names.",
);

/** Refuses the globals that the driver added. Gives those among them that `setup` may have added to threads too. */
export function addedGlobalsAmong(names: readonly string[], place: string): string[] {
  refuseStubbedGlobals(names, place);
  // Packages keep their own things under names such as `__registry`.
  const computed = names.includes(ANY_GLOBAL)
    ? instrumentation.addedGlobals().filter((name) => /^[a-z]\w*$/i.test(name))
    : [];
  const added = [
    ...names.filter((name) => !instrumentation.builtInGlobals.has(name) && name in globalThis),
    ...computed,
  ];
  const missing = added.find(
    (name) => !setupGlobals.has(name) || !Object.is(setupGlobals.get(name), Reflect.get(globalThis, name)),
  );
  if (missing !== undefined) throw refusedCapture(place, missing, ONLY_ON_DRIVER);
  return added;
}

export function requireGlobals(names: readonly string[], place: string): void {
  const missing = names.find((name) => !(name in globalThis));
  if (missing !== undefined) throw refusedCapture(place, missing, ONLY_ON_DRIVER);
}
