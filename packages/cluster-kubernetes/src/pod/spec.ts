import "../settings.ts";
import { readFile } from "node:fs/promises";
import { messageOf, WIRE_VERSION } from "@hibana/cluster";
import { Config, ConfigError, type Settings } from "@hibana/core";
import type {
  V1Container,
  V1EnvVar,
  V1ObjectMeta,
  V1OwnerReference,
  V1Pod,
  V1ResourceRequirements,
  V1Secret,
  V1Volume,
} from "@kubernetes/client-node";
import * as Effect from "effect/Effect";
import * as Struct from "effect/Struct";
import type { Stored } from "../api/client.ts";
import { readAsKubectl } from "../yaml.ts";
import { type DriverOrder, type ExecutorOrder, ORDER_FILE, VARIABLES } from "./order.ts";

export type Role = "executor" | "driver";

export const CONTAINER = "hibana";
export const MANAGED = "app.kubernetes.io/managed-by=hibana";
export const ID_LABEL = "hibana/id";
export const NAME_ANNOTATION = "hibana/name";
export const CORES_ANNOTATION = "hibana/cores";

const SECRET_FOLDER = "/var/run/hibana";
const MIB = 2 ** 20;

/** An application or a submitted driver. Its id names its Secret, and labels all that it has. */
export interface Identity {
  readonly id: string;
  readonly name: string;
}

export function selectorOf(id: string): string {
  return `${MANAGED},${ID_LABEL}=${id}`;
}

export function ownedBy({
  apiVersion = "",
  kind = "",
  metadata,
}: Stored<Pick<V1Pod, "apiVersion" | "kind">>): V1OwnerReference[] {
  return [{ apiVersion, kind, name: metadata.name, uid: metadata.uid }];
}

export function metadataOf({ id, name }: Identity, ownerReferences?: V1OwnerReference[]): V1ObjectMeta {
  const labels = Object.fromEntries([MANAGED.split("="), [ID_LABEL, id]]);
  return { name: id, labels, annotations: { [NAME_ANNOTATION]: name }, ownerReferences };
}

export interface PodPlan extends Identity {
  readonly role: Role;
  readonly cores: number;
  readonly memoryBytes: number;
  readonly env: Readonly<Record<string, string>>;
}

export function secretOf(
  plan: PodPlan,
  owner: V1OwnerReference[],
  order: ExecutorOrder | DriverOrder,
  files: Readonly<Record<string, Uint8Array>> = {},
): V1Secret {
  const entries: (readonly [string, string | Uint8Array])[] = [
    [ORDER_FILE, JSON.stringify({ version: WIRE_VERSION, ...order })],
    ...Object.values(plan.env).map((value, index) => [`env-${index}`, value] as const),
    ...Object.entries(files),
  ];
  const data = Object.fromEntries(entries.map(([key, value]) => [key, Buffer.from(value).toString("base64")]));
  return { metadata: metadataOf(plan, owner), immutable: true, data };
}

function environmentOf({ id, env }: PodPlan): V1EnvVar[] {
  const field = (name: string, fieldPath: string): V1EnvVar => ({ name, valueFrom: { fieldRef: { fieldPath } } });
  return [
    ...Object.keys(env).map((name, index) => ({
      name,
      valueFrom: { secretKeyRef: { name: id, key: `env-${index}` } },
    })),
    field(VARIABLES.podName, "metadata.name"),
    field(VARIABLES.podIp, "status.podIP"),
    field(VARIABLES.nodeName, "spec.nodeName"),
    { name: VARIABLES.secretFolder, value: SECRET_FOLDER },
  ];
}

function resourcesOf(
  config: Settings,
  { role, memoryBytes }: PodPlan,
  base: V1ResourceRequirements = {},
): V1ResourceRequirements {
  const overhead = config.get(`kubernetes.${role}.memoryOverhead`);
  const memory = `${Math.ceil((memoryBytes + overhead) / MIB)}Mi`;
  const cpuLimit = config.get(`kubernetes.${role}.limit.cores`);
  return {
    ...base,
    requests: { ...base.requests, memory, cpu: config.get(`kubernetes.${role}.request.cores`) },
    limits: { ...base.limits, memory, ...(cpuLimit && { cpu: cpuLimit }) },
  };
}

/** Where two have the same `key`, the later one stays. */
function merged<Item>(key: keyof Item, ...lists: ReadonlyArray<readonly Item[] | undefined>): Item[] {
  return [...new Map(lists.flatMap((list) => list ?? []).map((item) => [item[key], item])).values()];
}

function containerOf(config: Settings, plan: PodPlan, base: Partial<V1Container> = {}): V1Container {
  const mounts = [
    { name: "hibana-secret", mountPath: SECRET_FOLDER, readOnly: true },
    { name: "hibana-scratch", mountPath: "/tmp" },
    { name: "hibana-off-heap", mountPath: "/dev/shm" },
  ];
  const policy = "kubernetes.container.image.pullPolicy";
  return {
    terminationMessagePolicy: "FallbackToLogsOnError",
    ...base,
    name: CONTAINER,
    image: config.get("kubernetes.container.image") ?? base.image,
    imagePullPolicy: (policy in config.written ? undefined : base.imagePullPolicy) ?? config.get(policy),
    args: ["pod"],
    env: merged("name", base.env, environmentOf(plan)),
    resources: resourcesOf(config, plan, base.resources),
    volumeMounts: merged("mountPath", mounts, base.volumeMounts),
    securityContext: {
      runAsNonRoot: true,
      allowPrivilegeEscalation: false,
      capabilities: { drop: ["ALL"] },
      seccompProfile: { type: "RuntimeDefault" },
      // A save to a path that no volume holds then fails, where it would vanish with the pod.
      readOnlyRootFilesystem: true,
      ...base.securityContext,
    },
  };
}

/** What says which pod a template was, as when it was saved from a running one. */
const IDENTITY = [
  "name",
  "generateName",
  "namespace",
  "uid",
  "resourceVersion",
  "generation",
  "creationTimestamp",
  "managedFields",
  "ownerReferences",
] as const;

/** Fields that Hibana does not know are passed on, for the API server to take or to refuse. */
function podOf(config: Settings, plan: PodPlan, template: V1Pod): V1Pod {
  const { metadata: baseMetadata, spec: base } = template;
  const { role, id } = plan;
  const own = metadataOf(plan);
  const [main, ...sidecars] = base?.containers ?? [];
  const pullSecrets = config.get("kubernetes.container.image.pullSecrets")?.match(/[^,\s]+/g) ?? [];
  const volumes: V1Volume[] = [
    { name: "hibana-secret", secret: { secretName: id } },
    { name: "hibana-scratch", emptyDir: {} },
    { name: "hibana-off-heap", emptyDir: { medium: "Memory" } },
  ];
  return {
    ...Struct.omit(template, "apiVersion", "kind", "status"),
    metadata: {
      ...Struct.omit(baseMetadata ?? {}, ...IDENTITY),
      labels: {
        ...baseMetadata?.labels,
        ...config.family(`kubernetes.${role}.label.*`),
        ...own.labels,
        "hibana/role": role,
      },
      annotations: {
        ...baseMetadata?.annotations,
        ...config.family(`kubernetes.${role}.annotation.*`),
        ...own.annotations,
        [CORES_ANNOTATION]: String(plan.cores),
      },
    },
    spec: {
      ...(role === "driver"
        ? { serviceAccountName: config.get("kubernetes.authenticate.driver.serviceAccountName") }
        : { automountServiceAccountToken: false }),
      enableServiceLinks: false,
      terminationGracePeriodSeconds: Math.ceil(config.get("worker.drainTimeout") / 1000),
      ...base,
      restartPolicy: "Never",
      nodeSelector: { ...base?.nodeSelector, ...config.family("kubernetes.node.selector.*") },
      imagePullSecrets: merged(
        "name",
        base?.imagePullSecrets,
        pullSecrets.map((name) => ({ name })),
      ),
      containers: [containerOf(config, plan, main), ...sidecars],
      volumes: merged("name", volumes, base?.volumes),
    },
  };
}

async function readTemplate(path: string | undefined): Promise<V1Pod> {
  if (path === undefined) return {};
  const [template, ...others] = (await readAsKubectl(await readFile(path, "utf8"))) as V1Pod[];
  if (template?.kind !== "Pod" || others.length > 0) throw new Error(`${path} must hold one object, of kind Pod.`);
  return template;
}

/** A pod without a name or an owner: the user's template, with the settings and Hibana's own needs laid over it. */
export function describePod(plan: PodPlan): Effect.Effect<V1Pod, ConfigError, Config> {
  return Effect.gen(function* () {
    const config = yield* Config;
    const key = `kubernetes.${plan.role}.podTemplateFile` as const;
    const pod = yield* Effect.tryPromise({
      try: async () => podOf(config, plan, await readTemplate(config.get(key))),
      catch: (cause) => new ConfigError({ message: `Cannot use "${key}": ${messageOf(cause)}`, cause }),
    });
    if (pod.spec?.containers[0].image) return pod;
    const message = 'Set "kubernetes.container.image" to an image with Hibana in it. deploy/Dockerfile builds one.';
    return yield* new ConfigError({ message });
  });
}
