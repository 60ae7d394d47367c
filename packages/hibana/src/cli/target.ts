import { type ClusterAdmin, type ClusterProvider, findDetached, urlOf } from "@hibana/cluster";
import { Config, ConfigError, type HibanaError, text } from "@hibana/core";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { providerOf } from "../cluster/providers.ts";
import { resolveOptions } from "../options.ts";
import type { Input } from "./parse.ts";

/** The flags of every command that talks to a cluster. */
export const target = {
  master: text(undefined, "The cluster's URL, such as standalone://host:port, or only its NATS servers."),
  manager: text(undefined, "The scheme, where --master has none: standalone (the default), yarn, mesos or a plugin's."),
};

export interface Target {
  readonly flags: Partial<Input<typeof target>["flags"]>;
  readonly conf?: Input["conf"];
}

/** Runs `use` with the URL that the settings name, or else that of the cluster that `hibana cluster up` started. */
export function onTarget<Value>(
  { flags: { master: named, manager }, conf }: Target,
  use: (provider: ClusterProvider, master: string) => Effect.Effect<Value, HibanaError, Config | Scope.Scope>,
): Effect.Effect<Value, HibanaError> {
  return Effect.gen(function* () {
    const { settings, plugins } = yield* resolveOptions({ master: named, conf });
    let master = settings.get("master");
    if (/^local($|\[|-cluster\[)/.test(master)) {
      const own = findDetached();
      const message =
        "Name a running cluster with --master standalone://host:port, or start one with `hibana cluster up`.";
      master = urlOf(own ?? (yield* new ConfigError({ message })));
    } else if (!master.includes("://")) master = `${manager ?? "standalone"}://${master}`;
    const provider = yield* providerOf(master, plugins);
    const { scheme } = provider;
    if (manager !== undefined && manager !== scheme)
      return yield* new ConfigError({ message: `--manager is ${manager}, but the cluster is a ${scheme} one.` });
    return yield* Effect.provideService(Effect.scoped(use(provider, master)), Config, settings);
  });
}

export function withAdmin<Value>(
  target: Target,
  use: (admin: ClusterAdmin, provider: ClusterProvider) => Effect.Effect<Value, HibanaError, Config>,
): Effect.Effect<Value, HibanaError> {
  return onTarget(target, (provider, master) =>
    provider.admin
      ? Effect.flatMap(provider.admin(master), (admin) => use(admin, provider))
      : new ConfigError({ message: `${provider.scheme}:// cannot show, submit or kill jobs.` }),
  );
}
