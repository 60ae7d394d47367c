import { randomBytes } from "node:crypto";
import { basename } from "node:path";
import {
  Application,
  Config,
  type EngineServices,
  EventBus,
  FileFormats,
  type HibanaError,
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
import { homeFolder } from "./home.ts";
import { clusterLayerFor } from "./master.ts";
import type { Plugins } from "./plugins.ts";

function applicationLayer(settings: Settings): Layer.Layer<Application> {
  return Layer.sync(Application, () => ({
    id: `app-${new Date().toISOString().replace(/\D/g, "").slice(0, 14)}-${randomBytes(4).toString("hex")}`,
    name: settings.get("app.name") ?? basename(process.argv[1] ?? "hibana"),
  }));
}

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
  const basics = Layer.mergeAll(Layer.succeed(Config, settings), applicationLayer(settings), EventBus.layer);
  return lazyFileFormatsLayer.pipe(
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
