import type { ClusterLayer, ClusterProvider } from "@hibana/cluster";
import {
  type AnySource,
  type Application,
  type Conf,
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
  type SettingTable,
} from "@hibana/core";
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

const DRIVER_PLUGIN_NAMES: readonly string[] = [
  "clusterManager",
  "clusterProviders",
  "schedulingPolicy",
  "fileSystem",
  "formats",
  "sources",
  "settings",
];
const PLUGIN_NAMES: readonly string[] = [...DRIVER_PLUGIN_NAMES, ...EXECUTOR_PLUGIN_NAMES];

/** An executor's plugin is loaded here too, so that a wrong name fails before any executor has started. */
function check(name: string, plugin: unknown): Effect.Effect<unknown, ConfigError> {
  if (!PLUGIN_NAMES.includes(name)) {
    const hint = didYouMean(name, PLUGIN_NAMES) || ` The plugins are ${PLUGIN_NAMES.join(", ")}.`;
    return new ConfigError({ message: `Unknown plugin "${name}".${hint}` });
  }
  if (name === "settings") return Effect.void;
  if (name === "clusterProviders") {
    const isProvider = (it?: ClusterProvider): boolean => /^[a-z][a-z\d-]*$/.test(it?.scheme ?? "") && !!it?.layer;
    if (Array.isArray(plugin) && plugin.every(isProvider)) return Effect.void;
    const message = `plugins.${name} must be a list of { scheme, layer }. A scheme has small letters, digits and -.`;
    return new ConfigError({ message });
  }
  if (name === "formats") {
    if (typeof plugin === "object" && plugin !== null && Object.values(plugin).every(isPluginRef)) return Effect.void;
    return new ConfigError({ message: "plugins.formats must give { module: import.meta.url, export } for each name." });
  }
  if (name === "sources") {
    const isSource = (source: unknown): boolean => typeof Object(source).compute === "function";
    if (typeof plugin === "object" && plugin !== null && Object.values(plugin).every(isSource)) return Effect.void;
    return new ConfigError({ message: "plugins.sources must give a source, { partitions, compute }, for each name." });
  }
  if (DRIVER_PLUGIN_NAMES.includes(name)) {
    return Layer.isLayer(plugin) ? Effect.void : new ConfigError({ message: `plugins.${name} must be a Layer.` });
  }
  if (isPluginRef(plugin)) return loadLayer(plugin);
  return new ConfigError({
    message: `plugins.${name} runs on executors, so it must name its Layer: { module: import.meta.resolve("./plugin.ts"), export: "layer" }.`,
  });
}

/** Checks the plugins, and gives the setting that names those of executors, which every executor is sent. */
export function checkPlugins(plugins: Plugins): Effect.Effect<Conf, ConfigError> {
  return Effect.gen(function* () {
    const given = Object.entries(plugins).filter(([, plugin]) => plugin !== undefined);
    for (const [name, plugin] of given) yield* check(name, plugin);
    const refs = given.filter(([name]) => EXECUTOR_PLUGIN_NAMES.some((known) => known === name));
    return refs.length === 0 ? {} : { "executor.plugins": Object.fromEntries(refs) };
  });
}

/** The plugins that are lists or records of things which each may have `settings`. */
const WITH_SETTINGS = ["formats", "clusterProviders"];

/** The settings that these plugins declare. */
export function settingsOfPlugins(
  ...all: ReadonlyArray<Plugins | undefined>
): Effect.Effect<SettingTable, ConfigError> {
  const owners = all.flatMap((plugins) => [
    plugins,
    ...WITH_SETTINGS.flatMap((name) => Object.values(Object(plugins)[name] ?? {})),
  ]);
  const entries = owners.flatMap((owner) => Object.entries(Object(owner).settings ?? {}));
  const [badKey] = entries.find(([, setting]) => typeof Object(setting).parse !== "function") ?? [];
  if (badKey === undefined) return Effect.succeed(Object.fromEntries(entries) as SettingTable);
  return new ConfigError({
    message: `A plugin's setting "${badKey}" must be declared, as by integer(4, "What it means.") from hibana/core. Its value goes under \`conf\`.`,
  });
}
