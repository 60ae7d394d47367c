import {
  Config,
  type EngineServices,
  EventBus,
  FileFormats,
  type HibanaError,
  NamedFormats,
  NamedSources,
  Postgres,
  SharedObjects,
  stagePlannerLayer,
} from "@hibana/core";
import { defaultPolicyLayer, schedulerLayer } from "@hibana/scheduler";
import { blockManagerMasterLayer } from "@hibana/storage";
import { type Monitor, monitorLayer } from "@hibana/ui";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import { applicationLayer } from "./application.ts";
import type { Cluster } from "./master.ts";
import type { Plugins } from "./plugins.ts";

/** Gives an Effect that imports and builds a service when it first runs. */
function onFirstUse<Id, Service>(
  tag: Context.Tag<Id, Service>,
  importLayer: () => Promise<Layer.Layer<Id, never, Config>>,
): Effect.Effect<Effect.Effect<Service>, never, Config | Scope.Scope> {
  return Effect.gen(function* () {
    const scope = yield* Effect.scope;
    const built = Effect.flatMap(Effect.promise(importLayer), (layer) => Layer.buildWithScope(layer, scope));
    const load = Effect.map(built, (services) => Context.unsafeGet(services, tag));
    return yield* Effect.cached(Effect.uninterruptible(Effect.provide(load, yield* Effect.context<Config>())));
  });
}

const lazyPostgresLayer = Layer.scoped(
  Postgres,
  Effect.gen(function* () {
    const loaded = yield* onFirstUse(Postgres, async () => (await import("@hibana/postgres")).postgresLayer);
    return {
      read: (request) => Effect.flatMap(loaded, (postgres) => postgres.read(request)),
      save: (request) => Effect.flatMap(loaded, (postgres) => postgres.save(request)),
    };
  }),
);

/** A job that touches no files never loads the code for them. */
const lazyFileFormatsLayer = Layer.scoped(
  FileFormats,
  Effect.gen(function* () {
    const loaded = yield* onFirstUse(FileFormats, async () => (await import("@hibana/io")).fileFormatsLayer);
    return {
      read: (request) => Effect.flatMap(loaded, (files) => files.read(request)),
      list: (paths) => Effect.flatMap(loaded, (files) => files.list(paths)),
      save: (request) => Effect.flatMap(loaded, (files) => files.save(request)),
      checkpoint: (dir, runJob) => Effect.flatMap(loaded, (files) => files.checkpoint(dir, runJob)),
      remove: (dir) => Effect.flatMap(loaded, (files) => files.remove(dir)),
    };
  }),
);

/** Builds a layer on the services so far. A chain of `provideMerge` does the same with many more scopes and fibers. */
function add<Adds, Failure, Needs>(layer: Layer.Layer<Adds, Failure, Needs>) {
  return <Has, Earlier, Lacks>(
    built: Effect.Effect<Context.Context<Has>, Earlier, Lacks>,
  ): Effect.Effect<Context.Context<Has | Adds>, Earlier | Failure, Lacks | Exclude<Needs | Scope.Scope, Has>> =>
    Effect.flatMap(built, (services) =>
      Effect.map(Effect.provide(Layer.build(layer), services), (added) => Context.merge(services, added)),
    );
}

/** The default composition. */
export function engineLayer(
  { settings, layer }: Cluster,
  plugins: Plugins,
): Layer.Layer<EngineServices | Monitor, HibanaError> {
  const sources = new Map(Object.entries(plugins.sources ?? {}));
  return Effect.succeed(Context.add(Context.make(Config, settings), NamedSources, sources)).pipe(
    add(applicationLayer),
    add(EventBus.layer),
    add(monitorLayer()),
    add(layer),
    add(blockManagerMasterLayer),
    add(SharedObjects.layer),
    add(stagePlannerLayer),
    add(plugins.schedulingPolicy ?? defaultPolicyLayer),
    add(schedulerLayer),
    add(plugins.fileSystem ?? Layer.empty),
    add(plugins.formats ? Layer.succeed(NamedFormats, plugins.formats) : Layer.empty),
    add(lazyFileFormatsLayer),
    add(lazyPostgresLayer),
    Layer.scopedContext,
  );
}
