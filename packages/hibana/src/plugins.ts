import type { ClusterLayer, ClusterProvider } from "@hibana/cluster";
import {
  type AnySource,
  type Application,
  type Config,
  ConfigError,
  didYouMean,
  type EventBus,
  EXECUTOR_PLUGIN_NAMES,
  type ExecutorPlugins,
  type FileSystem,
  type FormatRef,
  type HibanaError,
  isPluginRef,
  type SchedulingPolicy,
  type Setting,
  type SettingTable,
} from "@hibana/core";
import type { PluginRef } from "@hibana/task";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { loadLayer } from "./executor-services.ts";

export type Basics = Config | Application | EventBus;

/** Services to use in place of the built-in ones. */
export interface Plugins extends ExecutorPlugins {
  /** Replaces whatever `master` names. */
  readonly clusterManager?: ClusterLayer | undefined;
  /** More kinds of cluster for `master` to name. */
  readonly clusterProviders?: readonly ClusterProvider[] | undefined;
  readonly schedulingPolicy?: Layer.Layer<SchedulingPolicy, HibanaError, Basics> | undefined;
  readonly fileSystem?: Layer.Layer<FileSystem, HibanaError, Basics> | undefined;
  /** File formats, by the names that `sc.read` and `saveAs` take. */
  readonly formats?: Readonly<Record<string, FormatRef>> | undefined;
  /** What `sc.source("name")` reads. */
  readonly sources?: Readonly<Record<string, AnySource>> | undefined;
  /** The settings of plugins that are Layers. A format or a cluster provider has `settings` of its own. */
  readonly settings?: SettingTable | undefined;
}

type Shape = readonly [isRight: (plugin: unknown) => boolean, must: string];

const isRecordOf = (isRight: (value: unknown) => boolean) => (plugin: unknown) =>
  typeof plugin === "object" && plugin !== null && Object.values(plugin).every(isRight);
const isProvider = (it?: ClusterProvider): boolean => /^[a-z][a-z\d-]*$/.test(it?.scheme ?? "") && !!it?.layer;

const LAYER: Shape = [Layer.isLayer, "must be a Layer."];
const ON_EXECUTORS: Shape = [
  isPluginRef,
  'runs on executors, so it must name its Layer: { module: import.meta.resolve("./plugin.ts"), export: "layer" }.',
];
const SHAPES = new Map<string, Shape>([
  ["clusterManager", LAYER],
  [
    "clusterProviders",
    [
      (list) => Array.isArray(list) && list.every(isProvider),
      "must be a list of { scheme, layer }. A scheme has small letters, digits and -.",
    ],
  ],
  ["schedulingPolicy", LAYER],
  ["fileSystem", LAYER],
  ["formats", [isRecordOf(isPluginRef), "must give { module, export } for each name, with a file: URL."]],
  [
    "sources",
    [
      isRecordOf((it) => typeof Object(it).compute === "function"),
      "must give a source, { partitions, compute }, for each name.",
    ],
  ],
  ["settings", [isRecordOf(() => true), "must give a setting for each key."]],
  ...EXECUTOR_PLUGIN_NAMES.map((name) => [name, ON_EXECUTORS] as const),
]);

/** Checks the plugins, and gives the setting that names those of executors, which every executor is sent. */
export const checkPlugins = Effect.fnUntraced(function* (plugins: Plugins) {
  const refs: Record<string, PluginRef> = {};
  for (const [name, plugin] of Object.entries(plugins).filter(([, plugin]) => plugin !== undefined)) {
    const shape = SHAPES.get(name);
    if (!shape) {
      const hint = didYouMean(name, SHAPES.keys()) || ` The plugins are ${[...SHAPES.keys()].join(", ")}.`;
      return yield* new ConfigError({ message: `Unknown plugin "${name}".${hint}` });
    }
    if (!shape[0](plugin)) return yield* new ConfigError({ message: `plugins.${name} ${shape[1]}` });
    if (shape === ON_EXECUTORS) refs[name] = plugin;
  }
  // They are loaded here too, so that a wrong name fails before any executor has started.
  yield* Effect.forEach(Object.values(refs), loadLayer);
  return Object.keys(refs).length === 0 ? {} : { "executor.plugins": refs };
});

/** The settings that these plugins declare. */
export const settingsOfPlugins = Effect.fnUntraced(function* (plugins: Plugins = {}) {
  const owners = [plugins, ...Object.values(plugins.formats ?? {}), ...Object.values(plugins.clusterProviders ?? [])];
  const declared = new Map<string, Setting<unknown>>();
  for (const [key, setting] of owners.flatMap((owner) => Object.entries(owner?.settings ?? {}))) {
    if (typeof setting?.parse !== "function") {
      const message = `A plugin's setting "${key}" must be declared, as by integer(4, "What it means.") from hibana/core. Its value goes under \`conf\`.`;
      return yield* new ConfigError({ message });
    }
    if ((declared.get(key) ?? setting) !== setting)
      return yield* new ConfigError({ message: `Two plugins declare "${key}".` });
    declared.set(key, setting);
  }
  return Object.fromEntries(declared);
});
