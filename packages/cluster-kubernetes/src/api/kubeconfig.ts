import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { messageOf } from "@hibana/cluster";
import { ConfigError, didYouMean } from "@hibana/core";
import type { KubeConfig } from "@kubernetes/client-node";
import * as Effect from "effect/Effect";
import { VARIABLES } from "../pod/order.ts";
import { loadMerged } from "./merge.ts";

const IN_CLUSTER_URL = /^(https:\/\/)?kubernetes\.default(\.svc[\w.]*)?(:443)?$/;

function originOf(address: string): string | undefined {
  return URL.parse(address.includes("://") ? address : `https://${address}`)?.href.replace(/\/$/, "");
}

/** Credentials only ever go to the server that they were issued for, so a URL must be that of a context. */
export function chooseContext(kube: KubeConfig, target: string): Effect.Effect<string, ConfigError> {
  const current = kube.getCurrentContext();
  const names = kube.getContexts().map(({ name }) => name);
  const serverOf = (name: string): string => kube.getCluster(kube.getContextObject(name)?.cluster ?? "")?.server ?? "";
  const usable = [current, ...names].filter((name) => serverOf(name) !== "");
  const chosen =
    usable.find((name) => name === (target || current)) ??
    usable.find((name) => originOf(serverOf(name)) === originOf(target));
  if (chosen !== undefined) return Effect.succeed(chosen);
  const known = [...new Set(usable)].map((name) => `${name} (${serverOf(name)})`).join(", ") || "none";
  // What comes before an @ in a URL is a password.
  const shown = target.replace(/(^|\/\/)[^/]*:[^/]*@/, "$1…@");
  const wanted = target ? `context or API server "${shown}"` : "current context";
  return new ConfigError({
    message: `The kubeconfig has no ${wanted}. Its contexts are: ${known}.${didYouMean(shown, names)}`,
  });
}

/** Finds the credentials for `k8s://`, `k8s://context` or `k8s://https://host:port`. */
export function loadKubeconfig(master: string): Effect.Effect<KubeConfig, ConfigError> {
  return Effect.gen(function* () {
    const listed = (process.env.KUBECONFIG || join(homedir(), ".kube", "config")).split(delimiter).filter(Boolean);
    const files = listed.filter((path) => existsSync(path));
    const hasFile = files.length > 0;
    // The library would go on to guess an address.
    if (!hasFile && !process.env.KUBERNETES_SERVICE_HOST) {
      const message = `k8s:// needs credentials: set KUBECONFIG, write ~/.kube/config, or run in a pod. There is no ${listed.join(" or ")}.`;
      return yield* new ConfigError({ message });
    }
    const { KubeConfig } = yield* Effect.promise(() => import("@kubernetes/client-node"));
    const kube = new KubeConfig();
    yield* Effect.tryPromise({
      try: async () => (hasFile ? loadMerged(kube, files) : kube.loadFromCluster()),
      catch: (cause) => new ConfigError({ message: `Cannot read the kubeconfig: ${messageOf(cause)}` }),
    });
    const named = master.slice("k8s://".length).replace(/\/$/, "");
    // A submitted script may name a context that only its author's machine has.
    const isHere = VARIABLES.podName in process.env || (!hasFile && IN_CLUSTER_URL.test(named));
    kube.setCurrentContext(yield* chooseContext(kube, isHere ? "" : named));
    return kube;
  });
}
