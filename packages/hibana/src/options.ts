import "./settings.ts";
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { type Conf, ConfigError, didYouMean, makeSettingsWith } from "@hibana/core";
import { COMMAND_LINE_VARIABLE, ORIGIN_VARIABLE } from "@hibana/core/config/variables";
import * as Effect from "effect/Effect";
import { checkPlugins, type Plugins, settingsOfPlugins } from "./plugins.ts";

export interface ContextOptions {
  /** The default is `local[*]`. */
  readonly master?: string | undefined;
  readonly appName?: string | undefined;
  readonly conf?: Conf | undefined;
  readonly plugins?: Plugins | undefined;
}

/** Types the default export of `hibana.config.ts`. */
export function defineConfig(options: ContextOptions): ContextOptions {
  return options;
}

const CONFIG_FILE = "hibana.config.ts";
const OPTION_NAMES = ["master", "appName", "conf", "plugins"];

function checkOptions(where: string, options: ContextOptions): Effect.Effect<ContextOptions, ConfigError> {
  if (typeof options !== "object" || options === null) {
    return new ConfigError({ message: `${where} must be an object, such as { master: "local[2]" }.` });
  }
  const unknown = Object.keys(options).find((name) => !OPTION_NAMES.includes(name));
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

/** What must travel with a submitted script, since plugins, unlike settings, are code. */
export const pluginFiles: Effect.Effect<string[], ConfigError> = Effect.map(
  Effect.suspend(readConfigFile),
  ({ plugins }) => (plugins ? [resolve(CONFIG_FILE)] : []),
);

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
