import { homedir } from "node:os";
import { join } from "node:path";
import {
  type Cli,
  type ClusterAddress,
  type ContainerOrder,
  findDetached,
  type ManagerPlugin,
  type Membership,
  type Messaging,
  messagingLayer,
  urlOf,
} from "@hibana/cluster";
import { type ClusterError, type Conf, Config, ConfigError, didYouMean, makeSettings } from "@hibana/core";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { COMMAND_LINE_VARIABLE, ORIGIN_VARIABLE } from "../cli/flags.ts";

/** By the scheme of a master URL, which is also what `--manager` and `localCluster.manager` name. */
const managers: Readonly<Record<string, () => Promise<ManagerPlugin>>> = {
  standalone: async () => (await import("@hibana/cluster-standalone")).standaloneManager,
  yarn: async () => (await import("@hibana/cluster-yarn")).yarnManager,
  mesos: async () => (await import("@hibana/cluster-mesos")).mesosManager,
};

export const MANAGER_NAMES: readonly string[] = Object.keys(managers);

export const cli: Cli = {
  module: new URL("../cli/main.ts", import.meta.url),
  confVariable: COMMAND_LINE_VARIABLE,
  originVariable: ORIGIN_VARIABLE,
};

export function isKubernetes(master: string): boolean {
  return master.startsWith("k8s://");
}

export const loadKubernetes = Effect.promise(() => import("@hibana/cluster-kubernetes"));

const SERVER = /^(\[[\da-f:]+\]|[\w.-]+):\d{1,5}$/i;

export function loadManager(name: string): Effect.Effect<ManagerPlugin> {
  return Effect.promise(managers[name]);
}

/** Runs a manager's own program in a container, as a member of its worker's cluster. */
export function runManagerProgram(order: ContainerOrder, program: unknown): Effect.Effect<unknown, Error> {
  const { cluster, conf } = order.membership as Membership;
  return Effect.flatMap(
    loadManager(cluster.manager),
    (plugin) => plugin.container?.(order.spec, program) ?? Effect.void,
  ).pipe(Effect.provide(Layer.provideMerge(messagingLayer(cluster), Config.layer(conf as Conf))));
}

/** Where `hibana cluster up` keeps its cluster, and workers their logs. */
export function homeFolder(name: "cluster" | "work"): string {
  return join(process.env.HIBANA_HOME || join(homedir(), ".hibana"), name);
}

export function parseClusterUrl(url: string): Effect.Effect<ClusterAddress, ConfigError> {
  const [, manager, list] = /^(\w+):\/\/(.*?)\/?$/.exec(url) ?? [];
  // What comes before an @ is a password.
  const shown = url.replace(/\/\/.*@/, "//…@");
  if (isKubernetes(url))
    return new ConfigError({ message: "k8s:// needs no master or worker: each driver creates its own pods." });
  if (!MANAGER_NAMES.includes(manager)) {
    const schemes = MANAGER_NAMES.map((name) => `${name}://host:port`).join(", ");
    const hint = manager === "spark" ? "" : didYouMean(manager ?? url, [...MANAGER_NAMES, "k8s", "local"]);
    return new ConfigError({
      message: `Unknown master "${shown}": expected local, local[N], local[*], local-cluster[W,C,MB], ${schemes}, k8s://context.${hint}`,
    });
  }
  const servers = list.split(",").map((server) => server.trim());
  if (servers.every((server) => SERVER.test(server))) return Effect.succeed({ manager, servers });
  return new ConfigError({
    message: `Bad master "${shown}": expected NATS servers, as in ${manager}://host:4222,other:4222.`,
  });
}

/** Joins a running cluster. The one that `hibana cluster up` started needs no secret from its own user. */
export function joinLayer(cluster: ClusterAddress): Layer.Layer<Messaging, ClusterError | ConfigError, Config> {
  const withSecret = Effect.flatMap(Config, (config) => {
    const own = findDetached(homeFolder("cluster"));
    const isOwn = own && urlOf({ ...own.cluster, manager: cluster.manager }) === urlOf(cluster);
    return makeSettings(isOwn ? { "cluster.secretFile": own.secretFile } : {}, config.written);
  });
  return Layer.provide(messagingLayer(cluster), Layer.effect(Config, withSecret));
}
