import {
  type Derived,
  declareSettings,
  derived,
  duration,
  integer,
  oneOf,
  sameAs,
  size,
  text,
  unset,
} from "@hibana/core/config/setting";

type Role = "executor" | "driver";

function coresOf(role: Role): Derived<string> {
  return derived(`${role}.cores`, (settings) => String(settings.get(`${role}.cores`) ?? 1));
}

/** The memory setting covers cached and shuffled data. Threads' heaps and the runtime come on top of it. */
function overheadOf(role: Role): Derived<string> {
  return derived("40% of it, and at least 256m, plus 256m for each core", (settings) => {
    const share = Math.ceil((0.4 * settings.get(`${role}.memory`)) / 2 ** 20);
    return `${Math.max(share, 256) + 256 * (settings.get(`${role}.cores`) ?? 1)}m`;
  });
}

export const kubernetesSettings = declareSettings({
  "kubernetes.namespace": text(unset("the kubeconfig context's"), "Where pods run."),
  "kubernetes.container.image": text(unset("the pod template's"), "The image for executor and driver pods."),
  "kubernetes.container.image.pullPolicy": oneOf(
    ["IfNotPresent", "Always", "Never"],
    "IfNotPresent",
    "When nodes pull the image. A pod template's own wins over the default.",
  ),
  "kubernetes.container.image.pullSecrets": text(undefined, "Secrets for pulling the image, separated by commas."),
  "kubernetes.container.image.pullTimeout": duration("2m", "How long a pod may go on failing to pull its image."),
  "kubernetes.node.selector.*": text(undefined, "A label that the pods' nodes must have."),
  "kubernetes.allocation.maxPendingPods": integer(100, "The most executor pods that may be waiting to start.", 1),

  "kubernetes.executor.maxStartFailures": integer(
    6,
    "Pods in a row that fail to start before the application does.",
    1,
  ),
  "kubernetes.executor.memoryOverhead": size(overheadOf("executor"), "A pod's memory beyond executor.memory."),
  "kubernetes.executor.request.cores": text(coresOf("executor"), "A pod's CPU request, such as 500m."),
  "kubernetes.executor.limit.cores": text(unset("no limit"), "An executor pod's CPU limit."),
  "kubernetes.executor.label.*": text(undefined, "A label for executor pods."),
  "kubernetes.executor.annotation.*": text(undefined, "An annotation for executor pods."),
  "kubernetes.executor.podTemplateFile": text(undefined, "A pod, as YAML, on which executor pods are based."),

  "kubernetes.driver.memoryOverhead": size(overheadOf("driver"), "A driver pod's memory beyond driver.memory."),
  "kubernetes.driver.request.cores": text(coresOf("driver"), "A driver pod's CPU request."),
  "kubernetes.driver.limit.cores": text(unset("no limit"), "A driver pod's CPU limit."),
  "kubernetes.driver.label.*": text(undefined, "A label for the driver pod."),
  "kubernetes.driver.annotation.*": text(undefined, "An annotation for the driver pod."),
  "kubernetes.driver.podTemplateFile": text(undefined, "A pod, as YAML, on which the driver pod is based."),
  "kubernetes.driverEnv.*": { ...text(undefined, "An environment variable for the driver pod."), secret: true },
  "kubernetes.authenticate.driver.serviceAccountName": text("hibana", "The driver pod's service account."),
  "kubernetes.driver.pod.name": text(undefined, "The pod that this driver runs in, which then owns its executors."),
  "kubernetes.driver.leaseTimeout": duration("10m", "How long a driver may be silent before others remove its pods."),
  "kubernetes.driver.retention": duration("7d", "How long a submitted driver's status and log are kept once it ends."),
  "kubernetes.nats": text(
    "hibana-nats:4222",
    "The NATS servers that hold large submitted scripts, as pods reach them.",
  ),
  "kubernetes.submission.nats": text(
    sameAs("kubernetes.nats"),
    "The same servers as this machine reaches them, where that differs.",
  ),
});

declare global {
  interface HibanaSettings {
    kubernetes: typeof kubernetesSettings;
  }
}
