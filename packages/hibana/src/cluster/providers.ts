import {
  type ClusterProvider,
  driverLayer,
  type Installation,
  localClusterLayer,
  type ManagerPlugin,
  withoutPassword,
} from "@hibana/cluster";
import { ConfigError, didYouMean, type Settings } from "@hibana/core";
import * as Effect from "effect/Effect";
import { executorServices } from "../executor-services.ts";
import type { Cluster } from "../master.ts";
import type { Plugins } from "../plugins.ts";

const BUILT_IN: Readonly<Record<string, () => Promise<ClusterProvider>>> = {
  standalone: async () => (await import("@hibana/cluster-standalone")).standaloneProvider,
  yarn: async () => (await import("@hibana/cluster-yarn")).yarnProvider,
  mesos: async () => (await import("@hibana/cluster-mesos")).mesosProvider,
  k8s: async () => (await import("@hibana/cluster-kubernetes")).kubernetesProvider,
};

const LOCAL_CLUSTER = /^local-cluster\[\s*([1-9]\d*)\s*,\s*([1-9]\d*)\s*,\s*([1-9]\d*)\s*\]$/;

export const installation: Installation = {
  cli: new URL("../cli/main.ts", import.meta.url),
  container: new URL("./container.ts", import.meta.url),
  executorServices,
};

/** The provider of a master URL. A plugin's comes before a built-in one with the same scheme. */
export function providerOf(master: string, plugins: Plugins): Effect.Effect<ClusterProvider, ConfigError> {
  const loaders = new Map(Object.entries(BUILT_IN));
  for (const provider of plugins.clusterProviders ?? []) loaders.set(provider.scheme, async () => provider);
  const [scheme, rest] = master.split("://");
  const load = loaders.get(scheme);
  if (load && rest !== undefined) return Effect.promise(load);
  const schemes = Array.from(loaders.keys(), (name) => `${name}://…`).join(", ");
  const hint = scheme === "spark" ? "" : didYouMean(scheme, [...loaders.keys(), "local"]);
  return new ConfigError({
    message: `Unknown master "${withoutPassword(master)}": expected local, local[N], local[*], local-cluster[W,C,MB], ${schemes}.${hint}`,
  });
}

export function daemonsOf({ scheme, daemons }: ClusterProvider): Effect.Effect<ManagerPlugin, ConfigError> {
  if (daemons) return Effect.succeed(daemons);
  return new ConfigError({ message: `${scheme}:// needs no master or worker: each driver gets its own executors.` });
}

function onLocalCluster(config: Settings, plugins: Plugins): Effect.Effect<Cluster, ConfigError> {
  return Effect.gen(function* () {
    const master = config.get("master");
    const [workers, cores, mebibytes] = LOCAL_CLUSTER.exec(master)?.slice(1).map(Number) ?? [];
    if (!workers) {
      const message = `Bad master "${master}": expected local-cluster[workers,cores,MB], such as local-cluster[2,1,1024].`;
      return yield* new ConfigError({ message });
    }
    const manager = config.get("localCluster.manager").toLowerCase();
    const daemons = yield* daemonsOf(yield* providerOf(`${manager}://`, plugins));
    const size = { workers, cores, memoryBytes: mebibytes * 2 ** 20 };
    const { memoryBytes, conf } = daemons.fitLocalCluster?.(size, config) ?? { ...size, conf: {} };
    const joined = localClusterLayer({ manager, workers, cores, memoryBytes, cli: installation.cli });
    return { settings: yield* config.withDefaults(conf), layer: driverLayer(daemons, joined) };
  });
}

/** For every master whose executors are other processes. */
export function remoteCluster(settings: Settings, plugins: Plugins): Effect.Effect<Cluster, ConfigError> {
  const master = settings.get("master");
  if (/^local-cluster(?!.*:\/\/)/.test(master)) return onLocalCluster(settings, plugins);
  return Effect.gen(function* () {
    const provider = yield* providerOf(master, plugins);
    return {
      settings: yield* settings.withDefaults(provider.defaults?.(settings)),
      layer: provider.layer(master, installation),
    };
  });
}
