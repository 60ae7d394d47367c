import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { ConfigError } from "../errors.ts";
import { applicationKeys } from "./keys/application.ts";
import { clusterKeys } from "./keys/cluster.ts";
import { filesKeys } from "./keys/files.ts";
import { kubernetesKeys } from "./keys/kubernetes.ts";
import { managerKeys } from "./keys/managers.ts";
import { pluginKeys } from "./keys/plugins.ts";
import { schedulerKeys } from "./keys/scheduler.ts";
import { storageKeys } from "./keys/storage.ts";
import { uiKeys } from "./keys/ui.ts";
import type { Setting } from "./setting.ts";
import { didYouMean } from "./suggest.ts";

const keys = {
  ...applicationKeys,
  ...schedulerKeys,
  ...storageKeys,
  ...filesKeys,
  ...clusterKeys,
  ...managerKeys,
  ...kubernetesKeys,
  ...uiKeys,
  ...pluginKeys,
};

type Keys = typeof keys;
export type ConfigKey = keyof Keys;
type ValueOf<Key extends ConfigKey> = Keys[Key] extends Setting<infer Value, unknown> ? Value : never;
type InputOf<Key extends ConfigKey> = Keys[Key]["fallback"];

/** A key that ends in `.*` stands for a family, such as `executorEnv.PATH`. */
type Spelling<Key extends string> = Key extends `${infer Prefix}.*` ? `${Prefix}.${string}` : Key;

/** Settings as users write them: Spark's keys, with or without `spark.`. */
export type Conf = { readonly [Key in ConfigKey as Spelling<Key> | `spark.${Spelling<Key>}`]?: InputOf<Key> };

export const settings: ReadonlyMap<string, Setting<unknown, unknown>> = new Map(Object.entries(keys));

/** The setting that governs a key, which may belong to a family. */
export function settingOf(key: string): Setting<unknown, unknown> | undefined {
  const family = [...settings.keys()].find((name) => name.endsWith(".*") && key.startsWith(name.slice(0, -1)));
  return settings.get(key) ?? (family === undefined ? undefined : settings.get(family));
}

function validate(key: string, input: unknown): Effect.Effect<unknown, ConfigError> {
  const setting = settingOf(key);
  if (!setting) return new ConfigError({ message: `Unknown setting "${key}".${didYouMean(key, settings.keys())}` });
  const value = setting.parse(input);
  if (value !== undefined) return Effect.succeed(value);
  const shown = setting.secret ? "" : ` ${typeof input === "object" ? JSON.stringify(input) : `"${String(input)}"`}`;
  const hint = didYouMean(String(input), setting.choices ?? []);
  return new ConfigError({ message: `Bad value${shown} for "${key}": expected ${setting.expects}.${hint}` });
}

export interface Settings {
  get<Key extends ConfigKey>(key: Key): ValueOf<Key>;
  /** The members of a family that are set, by the rest of their names. */
  family<Key extends ConfigKey & `${string}.*`>(key: Key): Readonly<Record<string, NonNullable<ValueOf<Key>>>>;
  /** What was set, as it was written, secrets included. Another process can rebuild the same settings from it. */
  readonly written: Readonly<Record<string, unknown>>;
}

/** Checks and merges sources of settings. Later ones win. */
export function makeSettings(...sources: ReadonlyArray<object | undefined>): Effect.Effect<Settings, ConfigError> {
  return Effect.gen(function* () {
    const values = new Map<string, unknown>();
    const written: Record<string, unknown> = {};
    for (const [key, setting] of settings) {
      if (setting.fallback !== undefined) values.set(key, setting.parse(setting.fallback));
    }
    for (const [spelling, input] of sources.flatMap((source) => Object.entries(source ?? {}))) {
      if (input === undefined) continue;
      const key = spelling.replace(/^spark\./, "");
      values.set(key, yield* validate(key, input));
      written[key] = input;
    }
    return {
      written,
      get: (key) => values.get(key) as never,
      family(key: string) {
        const members = Object.keys(written).filter((name) => name.startsWith(key.slice(0, -1)));
        return Object.fromEntries(members.map((name) => [name.slice(key.length - 1), values.get(name) as never]));
      },
    };
  });
}

export class Config extends Context.Tag("hibana/Config")<Config, Settings>() {
  static layer(...sources: ReadonlyArray<Conf | undefined>): Layer.Layer<Config, ConfigError> {
    return Layer.effect(Config, makeSettings(...sources));
  }
}
