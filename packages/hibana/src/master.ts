import { availableParallelism } from "node:os";
import type { ClusterLayer } from "@hibana/cluster";
import { inProcessTransportLayer, localClusterManagerLayer, warmThreads } from "@hibana/executor";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { executorServices } from "./executor-services.ts";
import type { Plugins } from "./plugins.ts";

const LOCAL = /^local(?:\[\s*(\*|[1-9]\d*)\s*\])?$/;

/** The cluster manager and transport that a `master` setting names. */
export function clusterLayerFor(master: string, plugins: Plugins): ClusterLayer {
  const local = LOCAL.exec(master);
  if (!local) {
    return Layer.unwrapEffect(
      Effect.promise(async () => (await import("./cluster/providers.ts")).remoteClusterLayer(master, plugins)),
    );
  }
  const cores = local[1] === "*" ? availableParallelism() : Number(local[1] ?? 1);
  warmThreads(cores);
  return Layer.provideMerge(localClusterManagerLayer({ cores, services: executorServices }), inProcessTransportLayer);
}
