import "./settings.ts";
import { loadExport } from "@hibana/closure";
import {
  Config,
  ConfigError,
  type DiskStore,
  type MemoryStore,
  ModuleLocator,
  type OffHeapStore,
  type ShuffleManager,
} from "@hibana/core";
import type { ExecutorServices } from "@hibana/executor";
import { storageLayerWith } from "@hibana/storage";
import type { PluginRef } from "@hibana/task";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";

/** The Layer that a plugin names. An executor that lacks the module gets it from the driver. */
export const loadLayer = Effect.fnUntraced(function* <Service>(ref: PluginRef) {
  const refusal = (cause: unknown): ConfigError =>
    new ConfigError({ message: `The plugin ${ref.export} of ${ref.module} cannot load: ${cause}`, cause });
  const locate = Option.getOrUndefined(yield* Effect.serviceOption(ModuleLocator));
  const module =
    locate && ref.module.startsWith("file:") ? yield* Effect.mapError(locate(ref.module), refusal) : ref.module;
  const load = () =>
    loadExport({ module, export: ref.export }).then((it) => (typeof it === "function" ? it(ref.options) : it));
  const layer = yield* Effect.tryPromise({ try: load, catch: refusal });
  if (Layer.isLayer(layer)) return layer as Layer.Layer<Service>;
  return yield* refusal("it is neither a Layer nor a function that returns one");
});

function loadIfGiven<Service>(ref: PluginRef | undefined): Effect.Effect<Layer.Layer<Service> | undefined> {
  return ref ? Effect.orDie(loadLayer<Service>(ref)) : Effect.succeed(undefined);
}

/** What runs on each executor's main thread, in this process or another: the chosen stores and shuffle. */
export const executorServices: ExecutorServices<never> = Layer.unwrapEffect(
  Effect.gen(function* () {
    const config = yield* Config;
    const plugins = config.get("executor.plugins");
    const storage = storageLayerWith({
      memory: yield* loadIfGiven<MemoryStore>(plugins.memoryStore),
      disk: yield* loadIfGiven<DiskStore>(plugins.diskStore),
      offHeap: yield* loadIfGiven<OffHeapStore>(plugins.offHeapStore),
    });
    const shuffle =
      (yield* loadIfGiven<ShuffleManager>(plugins.shuffleManager)) ??
      (yield* Effect.promise(() => import("@hibana/shuffle")))[`${config.get("shuffle.manager")}ShuffleLayer`];
    return Layer.provideMerge(shuffle, storage);
  }),
);
