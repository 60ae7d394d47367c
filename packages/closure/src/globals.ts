import { Refusal, refusedCapture, UnshippableError } from "./errors.ts";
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
  refuseStubbedGlobals(
    names.filter((name) => instrumentation.builtInGlobals.has(name)),
    place,
  );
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

/** The text of the capture that stands for `process.env` in `process.env[name]`. */
export const COMPUTED_SETTING = "process.env/*[]*/";

/** Only the names travel, since the values may be secrets that the code never reads. */
export function environmentNames(): string {
  return `=${Object.keys(process.env).join("=")}=`;
}

/** The executor's environment, which refuses to pass off one of the driver's variables as unset. */
export function environment(namesOnDriver: string): NodeJS.ProcessEnv {
  const get = (_: object, name: string): string | undefined => {
    if (name in process.env || !namesOnDriver.includes(`=${name}=`)) return process.env[name];
    throw new UnshippableError({
      variable: name,
      reason: `A task read the variable ${name} as process.env[name], which gives the executor's, but only the driver has it`,
      remedy: `Write process.env.${name}, which travels, or read it into a const outside the callback.`,
    });
  };
  return new Proxy({}, { get });
}
