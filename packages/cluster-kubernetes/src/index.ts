import { X509Certificate } from "node:crypto";
import {
  attempt,
  type ClusterLayer,
  type ClusterProvider,
  driverLinkLayer,
  fixedSizeDefaults,
  linkedClusterManagerLayer,
  readAccess,
  type Tls,
} from "@hibana/cluster";
import { Config } from "@hibana/core";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { kubernetesAdmin } from "./admin.ts";
import { cannot, connect } from "./api/client.ts";
import { allocatePods } from "./application.ts";
import { runPod } from "./pod/run.ts";

/** Pods' addresses cannot be known in advance. All share one certificate, so they check for its name instead. */
function byName(tls: Tls): Tls {
  const servername = /DNS:([\w.-]+)/.exec(new X509Certificate(tls.cert).subjectAltName ?? "")?.[1];
  return servername ? { ...tls, servername } : tls;
}

/** Runs executors as pods. `master` is `k8s://`, and then a kubeconfig context, an API server's URL, or nothing. */
export function kubernetesLayer(master: string): ClusterLayer {
  return Layer.unwrapEffect(
    Effect.gen(function* () {
      const config = yield* Config;
      const access = yield* readAccess;
      const tls = yield* attempt('read "ssl.cert"', () => access.tls && byName(access.tls));
      const api = yield* connect(master);
      const address = config.get("cluster.host") ?? (yield* api.localAddress().pipe(cannot("start on Kubernetes")));
      // No cluster secret is needed: only holders of the application's own token get in.
      const network = { address, bindAddress: config.get("cluster.bindAddress") ?? address, tls };
      return Layer.provideMerge(linkedClusterManagerLayer(allocatePods(api, tls)), driverLinkLayer(network));
    }),
  );
}

export const kubernetesProvider: ClusterProvider = {
  scheme: "k8s",
  defaults: fixedSizeDefaults,
  layer: kubernetesLayer,
  admin: kubernetesAdmin,
  pod: runPod,
};
