import type { Origin } from "../origins.ts";

/** A statement that may set a package up. */
export interface Site {
  readonly file: string;
  readonly line: number;
  /** What it calls or assigns to, as the user wrote it. */
  readonly text: string;
  /** All of its text, without white space. */
  readonly statement: string;
  readonly isTopLevel: boolean;
  /** Whether it starts from a parameter or the like, which may hold a package on one run and not on another. */
  readonly isIndirect: boolean;
}

/** A function, its `this` and its arguments. */
export type Invocation = readonly [fn: unknown, self: unknown, args: readonly unknown[]];

/** Something that the driver did to a package. */
export interface SetupStep {
  readonly site: Site;
  /** What was called, assigned to or imported. */
  readonly target: Origin;
  /** The package's folder. */
  readonly folder: string;
  /** The package's epoch, once this step is done. */
  readonly epoch: number;
  /** The code that ran, or nothing for a plain assignment. An import ran its whole module. */
  readonly ran: object | "module" | undefined;
  readonly repeat: readonly Invocation[];
  /** Assignments that have the same result, if there are any. */
  readonly copy: readonly Invocation[] | undefined;
  /** Properties that it gave to its own arguments, such as a plugin's mark of being installed. */
  readonly marks: readonly (readonly [holder: object, key: string])[];
  /** Whether it is plainly configuration, so that tasks may not go without it. */
  readonly isRequired: boolean;
  /** The `setup` module that ran it. */
  setupModule?: string | undefined;
}

/** In place of a folder, for the language's own classes, which every task uses. */
export const BUILT_INS = "built-ins";

/** A place where a program may add to those, as `BigInt.prototype.toJSON` and `Math.clamp` are. */
export const BUILT_IN_MEMBER = /^(\w+\.prototype|Math|Number|Object|Array|String|Date|Map|Promise)\.\w+$/;

export const WITH_KNOWN_SETTINGS = /\/node_modules\/(decimal\.js|big\.js|bignumber\.js|luxon)\/(?!.*node_modules)/;

/** How functions that replace a setting are usually named. */
export const SETTER_NAME = /^(set[A-Z]\w*|config|configure|locale|updateLocale)$/;

/** The packages' modules that the program has loaded, each with the length that the journal had then. */
export const loadedPackages = new Map<string, number>();

/** The files that contexts have named as their `setup`. */
export const setupModules = new Set<string>();

export const journal: SetupStep[] = [];

/** How often each package has had a setting replaced. Adding a plugin or a locale does not count. */
export const epochs = new Map<string, number>();

/** The folders of the packages that tasks or records have needed. */
export const usedPackages = new Set<string>();

export function packageFolderOf(module: string | undefined): string | undefined {
  return module && /^file:.*\/node_modules\/(?:@[^/]+\/)?[^/]+/.exec(module)?.[0];
}

export function usePackageOf(module: string | undefined): void {
  const folder = packageFolderOf(module);
  if (folder) usedPackages.add(folder);
}

export function epochOf(module: string | undefined): number {
  return epochs.size === 0 ? 0 : (epochs.get(packageFolderOf(module) ?? "") ?? 0);
}

export function describe({ site }: Pick<SetupStep, "site">): string {
  return `\`${site.text}\` at ${site.file}:${site.line}`;
}

export const COUNTER_NAME = /I[dD]$|^u?id$/;

export const USE_SETUP =
  "Move it to a module of its own, and name that in createContext({ setup: [url] }), so that each thread runs it once.";
