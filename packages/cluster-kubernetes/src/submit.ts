import { readFile } from "node:fs/promises";
import {
  attempt,
  type ClusterAddress,
  dropArchive,
  type Messaging,
  makeArchiveStore,
  messagingLayer,
  putArchive,
  readAccess,
  type Submission,
} from "@hibana/cluster";
import { ClusterError, Config, type ConfigError, type Settings } from "@hibana/core";
import type { V1Job, V1Pod } from "@kubernetes/client-node";
import * as Effect from "effect/Effect";
import { type Api, type ApiError, cannot, isFinal } from "./api/client.ts";
import { CODE_FILE, type DriverOrder } from "./pod/order.ts";
import { describePod, metadataOf, ownedBy, type PodPlan, secretOf } from "./pod/spec.ts";

/** A Secret holds 1 MiB, and the order and its files need some of that. */
const MAX_CODE_IN_SECRET_BYTES = 768 * 1024;
const FOREVER = 2 ** 31 - 1;
const FILE_KEYS = [
  "ssl.ca",
  "ssl.cert",
  "ssl.key",
  "nats.credentials",
  "scheduler.allocation.file",
  "kubernetes.executor.podTemplateFile",
] as const;

/** Marks a Job whose code is in NATS. */
export const NATS_ANNOTATION = "hibana/code-in-nats";

type Failure = ClusterError | ConfigError;

function natsAt(list: string): ClusterAddress {
  return { manager: "k8s", servers: list.split(",").map((server) => server.trim()) };
}

/** Uses the cluster's NATS servers from this machine. */
export function onNats(
  use: Effect.Effect<void, ClusterError, Messaging | Config>,
): Effect.Effect<void, Failure, Config> {
  return Effect.flatMap(Config, (config) =>
    Effect.provide(use, messagingLayer(natsAt(config.get("kubernetes.submission.nats")))),
  );
}

function storeInNats(driverId: string, archive: Uint8Array): Effect.Effect<void, ClusterError, Config> {
  const size = `The script and its packages take ${Math.ceil(archive.length / 1024)} KiB, too much for a Secret`;
  const advice =
    'Apply deploy/nats.yaml, and set "kubernetes.submission.nats" to an address that reaches it from here.';
  return Effect.mapError(
    onNats(Effect.zipRight(makeArchiveStore, putArchive(driverId, archive))),
    ({ message }) => new ClusterError({ message: `${size}, so they go through NATS. ${advice}\n${message}` }),
  );
}

function jobOf(config: Settings, plan: PodPlan, template: V1Pod, { supervise, nats }: DriverOrder): V1Job {
  const metadata = metadataOf(plan);
  return {
    metadata: { ...metadata, annotations: { ...metadata.annotations, ...(nats && { [NATS_ANNOTATION]: "true" }) } },
    spec: {
      // Until its Secret exists.
      suspend: true,
      template,
      backoffLimit: supervise ? FOREVER : 0,
      // Never two copies of a driver at once.
      podReplacementPolicy: "Failed",
      ttlSecondsAfterFinished: Math.ceil(config.get("kubernetes.driver.retention") / 1000),
    },
  };
}

/** A Job that may never have its pod would only wait in silence. */
function tryPod(api: Api, pod: V1Pod): Effect.Effect<unknown, ApiError> {
  return Effect.catchIf(
    api.create("pods", pod, { dryRun: "All" }),
    (error) => !isFinal(error),
    () => Effect.void,
  );
}

/** Runs a script's driver as the pod of a Job. If any step fails, nothing is left behind. */
export function submitDriver(
  api: Api,
  submission: Submission,
  archive: Uint8Array,
): Effect.Effect<void, Failure, Config> {
  return Effect.gen(function* () {
    const config = yield* Config;
    const { driverId: id, name, cores, memoryBytes, supervise } = submission;
    const plan: PodPlan = {
      role: "driver",
      id,
      name,
      cores,
      memoryBytes,
      env: config.family("kubernetes.driverEnv.*"),
    };
    const template = yield* describePod(plan);
    const fileKeys = FILE_KEYS.filter((key) => config.get(key) !== undefined);
    const files: Record<string, Uint8Array> = {};
    for (const key of fileKeys) files[key] = yield* attempt(`read "${key}"`, () => readFile(config.get(key) ?? ""));

    const nats = archive.length > MAX_CODE_IN_SECRET_BYTES ? natsAt(config.get("kubernetes.nats")) : undefined;
    if (nats) yield* storeInNats(id, archive);
    else files[CODE_FILE] = archive;
    const conf = {
      ...submission.launch.conf,
      "app.name": name,
      "kubernetes.namespace": api.namespace,
      "cluster.secret": nats && (yield* readAccess).secret,
    };
    const launch = { ...submission.launch, conf };
    const order: DriverOrder = { _tag: "Driver", driverId: id, launch, supervise, fileKeys, nats };

    const undo = Effect.all([
      Effect.ignore(api.remove("jobs", id)),
      nats ? Effect.ignore(onNats(dropArchive(id))) : Effect.void,
    ]);
    yield* api.create("jobs", jobOf(config, plan, template, order)).pipe(
      Effect.flatMap((job) => api.create("secrets", secretOf(plan, ownedBy(job), order, files))),
      Effect.zipRight(tryPod(api, { ...template, metadata: { ...template.metadata, name: id } })),
      Effect.zipRight(api.patch("jobs", id, { spec: { suspend: false } })),
      cannot("submit the driver"),
      Effect.onError(() => undo),
    );
  });
}
