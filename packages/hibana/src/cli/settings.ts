import * as Options from "@effect/cli/Options";
import { type ClusterAddress, findDetached, type Messaging } from "@hibana/cluster";
import type { KubernetesAdmin } from "@hibana/cluster-kubernetes";
import { Config, ConfigError, type HibanaError, type Settings } from "@hibana/core";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import {
  homeFolder,
  isKubernetes,
  joinLayer,
  loadKubernetes,
  MANAGER_NAMES,
  parseClusterUrl,
} from "../cluster/managers.ts";
import { resolveOptions } from "../options.ts";
import { parseConf } from "./flags.ts";

export function optional<Value>(
  option: Options.Options<Value>,
  description: string,
): Options.Options<Value | undefined> {
  return option.pipe(Options.withDescription(description), Options.optional, Options.map(Option.getOrUndefined));
}

export const conf = Options.text("conf").pipe(Options.withDescription("A setting, as key=value."), Options.repeated);
export const manager = optional(
  Options.choice("manager", MANAGER_NAMES),
  "The kind of cluster. The default is standalone.",
);

/** The options of every command that talks to a cluster. */
export const target = {
  master: optional(
    Options.text("master"),
    "The cluster: standalone://host:port, k8s://context, or only the host:port of its NATS servers.",
  ),
  manager,
  conf,
};

export interface Target {
  readonly master: string | undefined;
  readonly manager: string | undefined;
  readonly conf: readonly string[];
}

/** `pairs` win over the environment and `hibana.config.ts`. */
export function settingsFrom(pairs: readonly string[], master?: string): Effect.Effect<Settings, ConfigError> {
  return Effect.try({ try: () => parseConf(pairs), catch: (error) => new ConfigError(error as Error) }).pipe(
    Effect.flatMap((conf) => resolveOptions({ master, conf })),
    Effect.map(({ settings }) => settings),
  );
}

/** The cluster that the settings name, or else the one that `hibana cluster up` started. */
export function clusterOf(settings: Settings, manager?: string): Effect.Effect<ClusterAddress, ConfigError> {
  return Effect.gen(function* () {
    const master = settings.get("master");
    const cluster = /^local($|\[|-cluster\[)/.test(master)
      ? findDetached(homeFolder("cluster"))?.cluster
      : yield* parseClusterUrl(master.includes("://") ? master : `${manager ?? "standalone"}://${master}`);
    if (!cluster) {
      const message =
        "Name a running cluster with --master standalone://host:port, or start one with `hibana cluster up`.";
      return yield* new ConfigError({ message });
    }
    if (manager === undefined || manager === cluster.manager) return cluster;
    return yield* new ConfigError({ message: `--manager is ${manager}, but the cluster is a ${cluster.manager} one.` });
  });
}

/** Runs `use` against the cluster's master, or `onKubernetes` against a namespace. */
export function onTarget<Value, Failure>(
  { master, manager, conf }: Target,
  use: Effect.Effect<Value, Failure, Messaging | Config>,
  onKubernetes?: (admin: KubernetesAdmin) => Effect.Effect<Value, HibanaError, Config>,
): Effect.Effect<Value, Failure | HibanaError> {
  return Effect.gen(function* () {
    const settings = yield* settingsFrom(conf, master);
    if (onKubernetes && isKubernetes(settings.get("master"))) {
      const admin = (yield* loadKubernetes).kubernetesAdmin(settings.get("master"));
      return yield* Effect.provideService(Effect.flatMap(admin, onKubernetes), Config, settings);
    }
    const cluster = yield* clusterOf(settings, manager);
    return yield* Effect.provide(use, Layer.provideMerge(joinLayer(cluster), Layer.succeed(Config, settings)));
  });
}
