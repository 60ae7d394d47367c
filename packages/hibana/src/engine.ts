import {
  Config,
  type EngineServices,
  EventBus,
  FileFormats,
  type HibanaError,
  NamedSources,
  type Settings,
  SharedObjects,
  stagePlannerLayer,
} from "@hibana/core";
import { defaultPolicyLayer, schedulerLayer } from "@hibana/scheduler";
import { blockManagerMasterLayer } from "@hibana/storage";
import { type Monitor, monitorLayer } from "@hibana/ui";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Scope from "effect/Scope";
import { applicationLayer } from "./application.ts";
import { homeFolder } from "./home.ts";
import { clusterLayerFor } from "./master.ts";
import type { Plugins } from "./plugins.ts";

/** A job that touches no files never loads the code for them. */
const lazyFileFormatsLayer = Layer.scoped(
  FileFormats,
  Effect.gen(function* () {
    const context = yield* Effect.context<Effect.Effect.Context<typeof load>>();
    const scope = yield* Effect.scope;
    const loaded = yield* Effect.cached(
      Effect.uninterruptible(load.pipe(Scope.extend(scope), Effect.provide(context))),
    );
    return {
      read: (request) => Effect.flatMap(loaded, (files) => files.read(request)),
      save: (request) => Effect.flatMap(loaded, (files) => files.save(request)),
      checkpoint: (dir, runJob) => Effect.flatMap(loaded, (files) => files.checkpoint(dir, runJob)),
      remove: (dir) => Effect.flatMap(loaded, (files) => files.remove(dir)),
    };
  }),
);

const load = Effect.promise(() => import("@hibana/io")).pipe(
  Effect.flatMap(({ fileFormatsLayer }) => Layer.build(fileFormatsLayer)),
  Effect.map((context) => Context.get(context, FileFormats)),
);

/** The default composition. */
export function engineLayer(settings: Settings, plugins: Plugins): Layer.Layer<EngineServices | Monitor, HibanaError> {
  const basics = Layer.provideMerge(Layer.merge(applicationLayer, EventBus.layer), Layer.succeed(Config, settings));
  return lazyFileFormatsLayer.pipe(
    Layer.merge(Layer.succeed(NamedSources, new Map(Object.entries(plugins.sources ?? {})))),
    Layer.provideMerge(plugins.fileSystem ?? Layer.empty),
    Layer.provideMerge(schedulerLayer),
    Layer.provideMerge(plugins.schedulingPolicy ?? defaultPolicyLayer),
    Layer.provideMerge(stagePlannerLayer),
    Layer.provideMerge(SharedObjects.layer),
    Layer.provideMerge(blockManagerMasterLayer),
    Layer.provideMerge(plugins.clusterManager ?? clusterLayerFor(settings.get("master"))),
    Layer.provideMerge(monitorLayer(homeFolder("history"))),
    Layer.provideMerge(basics),
  );
}
