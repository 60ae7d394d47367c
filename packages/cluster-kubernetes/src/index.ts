import type { ClusterProvider } from "@hibana/cluster";
import { kubernetesAdmin } from "./admin.ts";
import { kubernetesLayer } from "./layer.ts";
import { runPod } from "./pod/run.ts";

export { kubernetesLayer };

export const kubernetesProvider: ClusterProvider = {
  scheme: "k8s",
  layer: kubernetesLayer,
  admin: kubernetesAdmin,
  pod: runPod,
};
