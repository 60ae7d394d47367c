import { availableParallelism } from "node:os";
import { ConfigError } from "@hibana/core";
import { inProcessTransportLayer, localClusterManagerLayer, warmThreads } from "@hibana/executor";
import * as Layer from "effect/Layer";
import { executorServices } from "./executor-services.ts";
import type { ClusterLayer } from "./plugins.ts";

const LOCAL = /^local(?:\[\s*(\*|[1-9]\d*)\s*\])?$/;

/** The cluster manager and transport that a `master` setting names. */
export function clusterLayerFor(master: string): ClusterLayer {
  const local = LOCAL.exec(master);
  if (!local) {
    return Layer.fail(
      new ConfigError({ message: `Unknown master "${master}": expected local, local[N] or local[*].` }),
    );
  }
  const cores = local[1] === "*" ? availableParallelism() : Number(local[1] ?? 1);
  warmThreads(cores);
  return Layer.provideMerge(localClusterManagerLayer({ cores, services: executorServices }), inProcessTransportLayer);
}
