import { readFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import {
  attempt,
  dropArchive,
  getArchive,
  type Installation,
  messagingLayer,
  runExecutor,
  runPacked,
  WIRE_VERSION,
} from "@hibana/cluster";
import { ClusterError, type Conf, Config } from "@hibana/core";
import { type ExecutorServices, scratchFolder, sharedMemoryFolder } from "@hibana/executor";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import { CODE_FILE, type DriverOrder, type ExecutorOrder, ORDER_FILE, type PodOrder, VARIABLES } from "./order.ts";

type Pod = Readonly<Record<keyof typeof VARIABLES | "scratch", string>>;

function execute(
  order: ExecutorOrder,
  pod: Pod,
  services: ExecutorServices,
): Effect.Effect<number, Error, Scope.Scope> {
  return Effect.gen(function* () {
    const { contact, cores, memoryBytes, tls } = order;
    const launch = { _tag: "Executor", driver: contact } as const;
    const container = {
      spec: { id: pod.podName, ownerId: contact.applicationId, cores, memoryBytes, env: {}, launch },
      host: pod.nodeName,
      network: { address: pod.podIp, bindAddress: pod.podIp, tls },
      localDir: pod.scratch,
      offHeapDir: yield* sharedMemoryFolder(pod.scratch),
    };
    return yield* Effect.as(runExecutor(container, contact, services), 0);
  });
}

function drive(order: DriverOrder, pod: Pod, cli: URL): Effect.Effect<number, Error> {
  return Effect.gen(function* () {
    const { driverId, launch, nats } = order;
    const conf = {
      ...launch.conf,
      ...Object.fromEntries(order.fileKeys.map((key) => [key, join(pod.secretFolder, key)])),
      "cluster.host": pod.podIp,
      "kubernetes.driver.pod.name": pod.podName,
    };
    const place = { mirror: join(pod.scratch, "code"), cwd: process.cwd(), conf };
    if (!nats) {
      const archive = yield* attempt("read the submitted script", () => readFile(join(pod.secretFolder, CODE_FILE)));
      return yield* runPacked(archive, launch, place, cli);
    }
    const onNats = Layer.provideMerge(messagingLayer(nats), Config.layer(conf as Conf));
    const drop = Effect.ignore(Effect.provide(dropArchive(driverId), onNats));
    const archive = yield* Effect.provide(getArchive(driverId), onNats);
    if (!order.supervise) yield* drop;
    const code = yield* runPacked(archive, launch, place, cli);
    if (order.supervise && code === 0) yield* drop;
    return code;
  });
}

/** What `hibana pod` does: it becomes the executor or driver that its Secret describes. Gives the exit code. */
export function runPod({ executorServices, cli }: Installation): Effect.Effect<number, Error> {
  return Effect.gen(function* () {
    const given = Object.entries(VARIABLES).map(([field, name]) => [field, process.env[name]]);
    if (given.some(([, value]) => !value))
      return yield* new ClusterError({ message: "`hibana pod` runs only in the pods that k8s:// creates." });
    const pod: Pod = { ...Object.fromEntries(given), scratch: yield* scratchFolder(tmpdir()) };
    const order: PodOrder = yield* attempt("read this pod's order", async () =>
      JSON.parse(await readFile(join(pod.secretFolder, ORDER_FILE), "utf8")),
    );
    if (order.version !== WIRE_VERSION) {
      const message = `The image has Hibana ${WIRE_VERSION}, but the application has ${order.version}. Build the image again.`;
      return yield* new ClusterError({ message });
    }
    return yield* order._tag === "Executor" ? execute(order, pod, executorServices) : drive(order, pod, cli);
  }).pipe(Effect.scoped);
}
