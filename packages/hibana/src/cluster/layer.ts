import { driverLinkLayer, linkedClusterManagerLayer, localClusterLayer, Messaging } from "@hibana/cluster";
import { Config, ConfigError, type HibanaError, makeSettings } from "@hibana/core";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type { ClusterLayer } from "../plugins.ts";
import { cli, isKubernetes, joinLayer, loadKubernetes, loadManager, parseClusterUrl } from "./managers.ts";

const LOCAL_CLUSTER = /^local-cluster\[\s*([1-9]\d*)\s*,\s*([1-9]\d*)\s*,\s*([1-9]\d*)\s*\]$/;

const onCluster = Layer.unwrapEffect(
  Effect.gen(function* () {
    const { cluster, network } = yield* Messaging;
    const { application } = yield* loadManager(cluster.manager);
    return Layer.provideMerge(linkedClusterManagerLayer(application), driverLinkLayer(network));
  }),
);

function onLocalCluster(master: string): Effect.Effect<ClusterLayer, HibanaError, Config> {
  return Effect.gen(function* () {
    const [workers, cores, mebibytes] = LOCAL_CLUSTER.exec(master)?.slice(1).map(Number) ?? [];
    if (!workers) {
      const message = `Bad master "${master}": expected local-cluster[workers,cores,MB], such as local-cluster[2,1,1024].`;
      return yield* new ConfigError({ message });
    }
    const config = yield* Config;
    const memoryBytes = mebibytes * 2 ** 20;
    const manager = config.get("localCluster.manager");
    const size = { workers, cores, memoryBytes };
    const fit = (yield* loadManager(manager)).fitLocalCluster?.(size, config);
    const daemons = localClusterLayer({ manager, ...size, memoryBytes: fit?.memoryBytes ?? memoryBytes, cli });
    const fitted = makeSettings({ "executor.memory": Math.min(memoryBytes, 2 ** 30) }, fit?.conf, config.written);
    return onCluster.pipe(Layer.provide(daemons), Layer.provide(Layer.effect(Config, fitted)));
  });
}

/** For every master whose executors are other processes. */
export function remoteClusterLayer(master: string): ClusterLayer {
  if (master.startsWith("local-cluster")) return Layer.unwrapEffect(onLocalCluster(master));
  if (isKubernetes(master))
    return Layer.unwrapEffect(Effect.map(loadKubernetes, ({ kubernetesLayer }) => kubernetesLayer(master)));
  return Layer.unwrapEffect(
    Effect.map(parseClusterUrl(master), (cluster) => Layer.provide(onCluster, joinLayer(cluster))),
  );
}
