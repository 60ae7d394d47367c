import { availableParallelism } from "node:os";
import type { ClusterLayer } from "@hibana/cluster";
import type { ConfigError, Settings } from "@hibana/core";
import { inProcessTransportLayer, localClusterManagerLayer, warmThreads } from "@hibana/executor";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { executorServices } from "./executor-services.ts";
import type { Plugins } from "./plugins.ts";

const LOCAL = /^local(?:\[\s*(\*|[1-9]\d*)\s*\])?$/;

/** A cluster manager and its transport, and the settings with that cluster's own defaults. */
export interface Cluster {
  readonly layer: ClusterLayer;
  readonly settings: Settings;
}

/** The cluster that the plugins give, or else the one that `master` names. */
export function clusterFor(settings: Settings, plugins: Plugins): Effect.Effect<Cluster, ConfigError> {
  if (plugins.clusterManager) return Effect.succeed({ layer: plugins.clusterManager, settings });
  const local = LOCAL.exec(settings.get("master"));
  if (!local) {
    const providers = Effect.promise(() => import("./cluster/providers.ts"));
    return Effect.flatMap(providers, ({ remoteCluster }) => remoteCluster(settings, plugins));
  }
  const cores = local[1] === "*" ? availableParallelism() : Number(local[1] ?? 1);
  warmThreads(cores);
  const manager = localClusterManagerLayer({ cores, services: executorServices });
  return Effect.succeed({ layer: Layer.provideMerge(manager, inProcessTransportLayer), settings });
}
