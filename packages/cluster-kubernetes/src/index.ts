export { type KubernetesAdmin, kubernetesAdmin } from "./admin.ts";
export { kubernetesLayer } from "./layer.ts";
export { runPod } from "./pod/run.ts";
