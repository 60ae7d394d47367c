import { duration, integer, oneOf, size, text } from "../setting.ts";

const OVERHEAD = "The default is 40% of it, and at least 256m, plus 256m for each core.";

export const kubernetesKeys = {
  "kubernetes.namespace": text(undefined, "Where pods run. The default is the kubeconfig context's namespace."),
  "kubernetes.container.image": text(undefined, "The image for executor and driver pods."),
  "kubernetes.container.image.pullPolicy": oneOf(
    ["IfNotPresent", "Always", "Never"],
    "IfNotPresent",
    "When nodes pull the image.",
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
  "kubernetes.executor.memoryOverhead": size(undefined, `A pod's memory beyond executor.memory. ${OVERHEAD}`),
  "kubernetes.executor.request.cores": text(undefined, "A pod's CPU request, such as 500m. The default is its cores."),
  "kubernetes.executor.limit.cores": text(undefined, "An executor pod's CPU limit. The default is none."),
  "kubernetes.executor.label.*": text(undefined, "A label for executor pods."),
  "kubernetes.executor.annotation.*": text(undefined, "An annotation for executor pods."),
  "kubernetes.executor.podTemplateFile": text(undefined, "A pod, as YAML, on which executor pods are based."),

  "kubernetes.driver.memoryOverhead": size(undefined, `A driver pod's memory beyond driver.memory. ${OVERHEAD}`),
  "kubernetes.driver.request.cores": text(undefined, "A driver pod's CPU request. The default is driver.cores."),
  "kubernetes.driver.limit.cores": text(undefined, "A driver pod's CPU limit. The default is none."),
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
  "kubernetes.submission.nats": text(undefined, "The same servers as this machine reaches them, where that differs."),
};
