import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { ConfigError } from "../errors.ts";
import "../settings.ts";
import { builtInSettings, Derived, type Setting, type SettingTable } from "./setting.ts";
import { didYouMean } from "./suggest.ts";

declare global {
  /**
   * The tables of settings that `conf` and `get` are typed by. A package or a plugin adds its own under any name.
   * @example declare global { interface HibanaSettings { lake: typeof lakeSettings } }
   */
  interface HibanaSettings {}
}

type Tables = HibanaSettings[keyof HibanaSettings];
type KeyIn<Table> = Table extends unknown ? keyof Table & string : never;
export type ConfigKey = KeyIn<Tables>;
type SettingIn<Table, Key> = Table extends SettingTable ? Table[Key & keyof Table] : never;
type TypesOf<Key> = NonNullable<SettingIn<Tables, Key>["types"]>;
type ValueOf<Key> = TypesOf<Key>["value"];
type Spelling<Key extends string> = Key extends `${infer Prefix}.*` ? `${Prefix}.${string}` : Key;

/** Settings as users write them: Spark's keys, with or without `spark.`. */
export type Conf = {
  readonly [Key in ConfigKey as Spelling<Key> | `spark.${Spelling<Key>}`]?: TypesOf<Key>["input"] | undefined;
};

export interface Settings {
  /** The value in force: what was set, or else the default. */
  get<Key extends ConfigKey>(key: Key): ValueOf<Key>;
  /** The value in force, as a user would write it. */
  inputOf(key: string): unknown;
  /** The members of a family that are set, by the rest of their names. */
  family<Key extends ConfigKey & `${string}.*`>(key: Key): Readonly<Record<string, NonNullable<ValueOf<Key>>>>;
  /** What was set, as it was written, secrets included. Another process can rebuild the same settings from it. */
  readonly written: Readonly<Record<string, unknown>>;
  /** The keys of `written` that only `withDefaults` gave. */
  readonly defaulted: readonly string[];
  /** The packages' settings, and those of this application's plugins. */
  readonly declared: Declarations;
  /** The same settings, with these values for the keys that are not set. They then count as written. */
  withDefaults(conf: Conf | undefined): Effect.Effect<Settings, ConfigError>;
}

type Declarations = ReadonlyMap<string, Setting<unknown>>;
type Confs = ReadonlyArray<Conf | undefined>;
type Sources = ReadonlyArray<object | undefined>;

/** The setting that governs a key, which may belong to a family. */
export function settingOf(key: string, declared = builtInSettings): Setting<unknown> | undefined {
  const isFamily = (name: string): boolean => name.endsWith(".*") && key.startsWith(name.slice(0, -1));
  return declared.get(key) ?? declared.get([...declared.keys()].find(isFamily) ?? key);
}

function validate(key: string, input: unknown, declared: Declarations): Effect.Effect<unknown, ConfigError> {
  const setting = settingOf(key, declared);
  if (!setting) return new ConfigError({ message: `Unknown setting "${key}".${didYouMean(key, declared.keys())}` });
  const value = setting.parse(input);
  if (value !== undefined) return Effect.succeed(value);
  const shown = setting.secret ? "" : ` ${typeof input === "object" ? JSON.stringify(input) : `"${String(input)}"`}`;
  const hint = didYouMean(String(input), setting.choices ?? []);
  return new ConfigError({ message: `Bad value${shown} for "${key}": expected ${setting.expects}.${hint}` });
}

/** The key under which `written` carries the values of plugins' settings to processes that lack the plugins. */
export const PLUGIN_VALUES = "plugins.values";

function carried([key, value]: [string, unknown]): [string, Setting<unknown>] {
  return [key, { doc: "", expects: "what the driver was given", fallback: value, secret: true, parse: () => value }];
}

/** Checks and merges sources of settings, which may set those that `plugins` declares. Later sources win. */
export const makeSettingsWith = Effect.fnUntraced(function* (plugins: SettingTable, ...sources: Sources) {
  const given = sources
    .flatMap((source) => Object.entries(source ?? {}))
    .filter(([, input]) => input !== undefined)
    .map(([spelling, input]) => [spelling.replace(/^spark\./, ""), input] as const);
  const written = Object.fromEntries(given);
  const own = Object.entries(plugins).filter(([key, setting]) => setting !== settingOf(key));
  const declared = new Map([...Object.entries(written[PLUGIN_VALUES] ?? {}).map(carried), ...builtInSettings, ...own]);
  const values = new Map<string, unknown>();
  for (const [key, input] of given) if (key !== PLUGIN_VALUES) values.set(key, yield* validate(key, input, declared));

  const inputs = new Map(given);
  const inputOf = (key: string): unknown => {
    if (!inputs.has(key)) {
      const fallback = declared.get(key)?.fallback;
      inputs.set(key, fallback instanceof Derived ? fallback.from(resolved) : fallback);
    }
    return inputs.get(key);
  };
  const get = (key: string): never => {
    if (!values.has(key))
      values.set(key, inputOf(key) === undefined ? undefined : declared.get(key)?.parse(inputOf(key)));
    return values.get(key) as never;
  };
  const family = (key: string): Record<string, never> => {
    const members = Object.keys(written).filter((name) => name.startsWith(key.slice(0, -1)));
    return Object.fromEntries(members.map((name) => [name.slice(key.length - 1), get(name)]));
  };
  const withDefaults: Settings["withDefaults"] = (conf) => withDefaultsOf(resolved, plugins, conf);
  const resolved: Settings = { get, inputOf, family, written, defaulted: [], declared, withDefaults };

  for (const [key] of own) {
    if (settingOf(key)) return yield* new ConfigError({ message: `A plugin declares "${key}", which is built in.` });
    if (inputOf(key) !== undefined) values.set(key, yield* validate(key, inputOf(key), declared));
  }
  const ofPlugins = [...values].filter(([key]) => !settingOf(key));
  if (ofPlugins.length > 0) written[PLUGIN_VALUES] = { ...written[PLUGIN_VALUES], ...Object.fromEntries(ofPlugins) };
  return resolved;
});

function withDefaultsOf(
  base: Settings,
  plugins: SettingTable,
  conf: Conf | undefined,
): Effect.Effect<Settings, ConfigError> {
  return Effect.map(makeSettingsWith(plugins, conf, base.written), (settings) => {
    const added = Object.keys(settings.written).filter((key) => !(key in base.written));
    return Object.assign(settings, { defaulted: [...base.defaulted, ...added] });
  });
}

export function makeSettings(...sources: Sources): Effect.Effect<Settings, ConfigError> {
  return makeSettingsWith({}, ...sources);
}

export class Config extends Context.Tag("hibana/Config")<Config, Settings>() {
  static layer(...sources: Confs): Layer.Layer<Config, ConfigError> {
    return Config.layerWith({}, ...sources);
  }

  /** For an engine whose own layers have settings. */
  static layerWith(plugins: SettingTable, ...sources: Confs): Layer.Layer<Config, ConfigError> {
    return Layer.effect(Config, makeSettingsWith(plugins, ...sources));
  }
}
