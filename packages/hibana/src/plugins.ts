import {
  type AnySource,
  type Application,
  type ClusterManager,
  type Config,
  ConfigError,
  didYouMean,
  type EventBus,
  EXECUTOR_PLUGIN_NAMES,
  type ExecutorPlugins,
  type FileSystem,
  type HibanaError,
  isPluginRef,
  makeSettings,
  type SchedulingPolicy,
  type Settings,
  type Transport,
} from "@hibana/core";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { loadLayer } from "./executor-services.ts";

export type Basics = Config | Application | EventBus;

/** A cluster manager comes with the transport that reaches its executors. */
export type ClusterLayer = Layer.Layer<ClusterManager | Transport, HibanaError, Basics>;

/** Services to use in place of the built-in ones. */
export interface Plugins extends ExecutorPlugins {
  /** Replaces whatever `master` names. */
  readonly clusterManager?: ClusterLayer | undefined;
  readonly schedulingPolicy?: Layer.Layer<SchedulingPolicy, HibanaError, Basics> | undefined;
  readonly fileSystem?: Layer.Layer<FileSystem, HibanaError, Basics> | undefined;
  /** What `sc.source("name")` reads. */
  readonly sources?: Readonly<Record<string, AnySource>> | undefined;
}

const DRIVER_PLUGIN_NAMES: readonly string[] = ["clusterManager", "schedulingPolicy", "fileSystem", "sources"];
const PLUGIN_NAMES: readonly string[] = [...DRIVER_PLUGIN_NAMES, ...EXECUTOR_PLUGIN_NAMES];

/** An executor's plugin is loaded here too, so that a wrong name fails before any executor has started. */
function check(name: string, plugin: unknown): Effect.Effect<unknown, ConfigError> {
  if (!PLUGIN_NAMES.includes(name)) {
    const hint = didYouMean(name, PLUGIN_NAMES) || ` The plugins are ${PLUGIN_NAMES.join(", ")}.`;
    return new ConfigError({ message: `Unknown plugin "${name}".${hint}` });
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

/** Checks the plugins, and adds those of executors to the settings, which every executor is sent. */
export function withPlugins(settings: Settings, plugins: Plugins): Effect.Effect<Settings, ConfigError> {
  return Effect.gen(function* () {
    const given = Object.entries(plugins).filter(([, plugin]) => plugin !== undefined);
    for (const [name, plugin] of given) yield* check(name, plugin);
    const refs = given.filter(([name]) => !DRIVER_PLUGIN_NAMES.includes(name));
    if (refs.length === 0) return settings;
    return yield* makeSettings(settings.written, { "executor.plugins": Object.fromEntries(refs) });
  });
}
