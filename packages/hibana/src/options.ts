import "./settings.ts";
import { existsSync, realpathSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { loadSetup } from "@hibana/closure";
import { type Conf, ConfigError, didYouMean, makeSettingsWith } from "@hibana/core";
import { COMMAND_LINE_VARIABLE, ORIGIN_VARIABLE } from "@hibana/core/config/variables";
import { runtime } from "@hibana/runtime";
import * as Effect from "effect/Effect";
import { checkPlugins, type Plugins, settingsOfPlugins } from "./plugins.ts";

export interface ContextOptions {
  /** The default is `local[*]`. */
  readonly master?: string | undefined;
  readonly appName?: string | undefined;
  readonly conf?: Conf | undefined;
  readonly plugins?: Plugins | undefined;
  /**
   * Modules that the driver, and every thread before its first task, import once.
   * @example createContext({ setup: [import.meta.resolve("./setup.ts")] })
   */
  readonly setup?: string | URL | readonly (string | URL)[] | undefined;
}

/** Types the default export of `hibana.config.ts`. */
export function defineConfig(options: ContextOptions): ContextOptions {
  return options;
}

const CONFIG_FILE = "hibana.config.ts";
const OPTION_NAMES = ["master", "appName", "conf", "plugins", "setup"];

function checkOptions(where: string, options: ContextOptions): Effect.Effect<ContextOptions, ConfigError> {
  if (typeof options !== "object" || options === null) {
    return new ConfigError({ message: `${where} must be an object, such as { master: "local[2]" }.` });
  }
  const unknown = Object.keys(options).find((name) => !OPTION_NAMES.includes(name));
  if (![options.setup ?? []].flat().every((module) => typeof module === "string" || module instanceof URL)) {
    return new ConfigError({
      message: `"setup" in ${where} must list modules, as in [import.meta.resolve("./setup.ts")].`,
    });
  }
  if (unknown === undefined) return Effect.succeed(options);
  const hint = didYouMean(unknown, OPTION_NAMES) || " Settings go under `conf`.";
  return new ConfigError({ message: `Unknown option "${unknown}" in ${where}.${hint}` });
}

export function readConfigFile(folder = "."): Effect.Effect<ContextOptions, ConfigError> {
  const path = resolve(folder, CONFIG_FILE);
  if (!existsSync(path)) return Effect.succeed({});
  return Effect.tryPromise({
    try: () => import(pathToFileURL(path).href),
    catch: (cause) => new ConfigError({ message: `${path} could not be loaded: ${cause}`, cause }),
  }).pipe(Effect.flatMap((module) => checkOptions(`the default export of ${path}`, module.default)));
}

/** Each module's URL. A path starts from `folder`. */
function setupModules({ setup = [] }: ContextOptions, folder = "."): Effect.Effect<string[], ConfigError> {
  function locate(name: string): string {
    const isPath = name.startsWith(".") || existsSync(resolve(folder, name));
    const url = URL.canParse(name) || isPath ? undefined : runtime.resolveFromCwd(name);
    return pathToFileURL(realpathSync(isPath ? resolve(folder, name) : new URL(url ?? name))).href;
  }
  return Effect.forEach([setup].flat().map(String), (name) =>
    Effect.try({
      try: () => locate(name),
      catch: (cause) => new ConfigError({ message: `The setup module ${name} was not found.`, cause }),
    }),
  );
}

/** What must travel with a submitted script, since plugins and set-up, unlike settings, are code. */
export const pluginFiles: Effect.Effect<string[], ConfigError> = Effect.gen(function* () {
  const options = yield* readConfigFile();
  const modules = (yield* setupModules(options)).map((url) => fileURLToPath(url));
  return options.plugins || options.setup ? [resolve(CONFIG_FILE), ...modules] : [];
});

/** Imports the `setup` modules of `hibana.config.ts`, and then those of the code. Gives their URLs. */
export const runSetup = Effect.fnUntraced(function* (code: ContextOptions) {
  const folder = process.env[ORIGIN_VARIABLE];
  const ofFile = yield* setupModules(yield* readConfigFile(folder), folder);
  const modules = [...new Set([...ofFile, ...(yield* setupModules(code))])];
  for (const url of modules) {
    yield* Effect.tryPromise({
      try: () => loadSetup(url),
      catch: (cause) => new ConfigError({ message: `The setup module ${fileURLToPath(url)} failed: ${cause}`, cause }),
    });
  }
  return modules;
});

function sourcesOf({ master, appName, conf }: ContextOptions): Array<object | undefined> {
  return [conf, { master, "app.name": appName }];
}

/** Code wins over the command line, that over the environment, and that over `hibana.config.ts`. */
export const resolveOptions = Effect.fnUntraced(function* (code: ContextOptions) {
  yield* checkOptions("the options of createContext", code);
  const file = yield* readConfigFile();
  const origin = yield* readConfigFile(process.env[ORIGIN_VARIABLE]);
  const plugins = { ...origin.plugins, ...code.plugins };
  const forExecutors = yield* checkPlugins(plugins);
  const declared = { ...(yield* settingsOfPlugins(origin.plugins)), ...(yield* settingsOfPlugins(code.plugins)) };
  const environment = { master: process.env.HIBANA_MASTER || undefined };
  const commandLine = JSON.parse(process.env[COMMAND_LINE_VARIABLE] ?? "{}");
  const sources = [...sourcesOf(file), environment, commandLine, ...sourcesOf(code), forExecutors];
  return { settings: yield* makeSettingsWith(declared, ...sources), plugins };
});
