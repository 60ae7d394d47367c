import { setupGlobals } from "./globals.ts";
import { instrumentation } from "./instrumentation.ts";
import { ownDefaults, require } from "./modules.ts";
import { indexNewModules } from "./origins.ts";
import type { ThreadSetup } from "./setup/apply.ts";
import { journal, loadedPackages, setupModules, usedPackages, WITH_KNOWN_SETTINGS } from "./setup/journal.ts";
import { defaultLocale } from "./setup/locale.ts";

/** Most programs set up no package, and never load this. */
export function preparation(): typeof import("./setup/prepare.ts") {
  return require("./setup/prepare.ts");
}

/** Call it before a package's epoch is read. */
export function noteSettings(): void {
  if (!instrumentation.hasPackages) return;
  indexNewModules();
  if (loadedPackages.keys().some((module) => WITH_KNOWN_SETTINGS.test(module))) preparation().noteKnownSettings();
}

/** Whether the driver has set up any package, itself or by loading another. */
export function hasSetup(): boolean {
  if (usedPackages.size > 0 && loadedPackages.size > 1) preparation().noteDependents();
  return journal.length > 0;
}

/** Imports one of a context's `setup` modules on the driver. */
export async function loadSetup(module: string): Promise<void> {
  const before = new Set(journal);
  await import(module);
  if (module.startsWith("file:")) setupModules.add(module);
  if (journal.length > 0) preparation().creditSetupModule(module, before);
  for (const name of instrumentation.addedGlobals()) setupGlobals.set(name, Reflect.get(globalThis, name));
}

const zoneAtStart = process.env.TZ;
let known: { readonly variable: string | undefined; readonly timeZone: string; readonly locale: string } | undefined;

/** For a stage that is about to run. `isRemote` says that its threads may be in other processes. */
export function threadSetup(modules: readonly string[], isRemote: boolean): ThreadSetup {
  noteSettings();
  const variable = process.env.TZ;
  // Asking takes some milliseconds, and threads of this process began with the same answers.
  if (known ? known.variable !== variable : isRemote || variable !== zoneAtStart) {
    const { timeZone } = new Intl.DateTimeFormat().resolvedOptions();
    const isNamed = timeZone !== undefined && timeZone !== "Etc/Unknown";
    known = { variable, timeZone: isNamed ? timeZone : variable || "UTC", locale: defaultLocale() };
  }
  return {
    steps: hasSetup() ? preparation().stepsFor(modules) : modules,
    timeZone: known?.timeZone,
    locale: isRemote ? known?.locale : undefined,
    ownDefaults: { ...ownDefaults },
  };
}
