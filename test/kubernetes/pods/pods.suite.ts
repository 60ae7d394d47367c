import { beforeAll, describe, expect, test } from "bun:test";
import { join } from "node:path";
import { clusterContract } from "@hibana/testkit";
import { StorageLevel } from "hibana";
import { z } from "zod";
import { until } from "../../cluster/support.ts";
import { startControlPlane } from "../control-plane.ts";
import { manifest, ONE_EXECUTOR, openNamespace } from "../namespace.ts";
import { IMAGE, NATS_IMAGE } from "./image.ts";
import { killContainer, NODE_ADDRESS, startNode } from "./node.ts";

const folder = process.env.HIBANA_TEST_FOLDER;
if (!folder) throw new Error("Run this suite with `npm run test:kubernetes:pods`, which isolates it.");
let plane = null;

const open = () =>
  openNamespace(plane, {
    "kubernetes.container.image": IMAGE,
    "kubernetes.executor.request.cores": "100m",
    "kubernetes.driver.request.cores": "100m",
  });

// All of this ends with the suite's process namespace.
beforeAll(async () => {
  // There is no kube-proxy, so the server itself is at the address of the "kubernetes" Service.
  plane = await startControlPlane(folder, { host: NODE_ADDRESS, port: 443, services: "10.88.0.0/24" });
  await startNode(plane, folder);
}, 300_000);

describe("the cluster contract", () => {
  const contract = clusterContract({
    start: open,
    stop: (space) => space[Symbol.asyncDispose](),
    connect: (space, conf) => space.context(conf),
    async killExecutor(space, { id }) {
      // An executor may be at work before the kubelet has reported its container.
      const container = await until(async () => {
        for (const { metadata, status } of await space.list("pods")) {
          const containerId = status.containerStatuses?.[0].containerID;
          if (!containerId) continue;
          const log = await plane.api("GET", `${space.pathOf("pods")}/${metadata.name}/log`);
          if (log.includes(`Executor ${id} of`)) return containerId;
        }
      });
      killContainer(container);
    },
    isIdle: (space) => space.isEmpty(),
  });
  // There is one node.
  for (const [name, check] of Object.entries(contract)) if (!name.includes("two hosts")) test(name, check);
});

test("an executor is unprivileged, gets packages from its driver, and saves nothing that would vanish", async () => {
  await using space = await open();
  const sc = await space.context(ONE_EXECUTOR);
  const look = sc.range(0, 1, 1, 1).map(() => ({
    user: process.getuid(),
    hasToken: process.getBuiltinModule("node:fs").existsSync("/var/run/secrets/kubernetes.io"),
    parsed: z.coerce.number().parse("7"),
  }));
  expect(await look.persist(StorageLevel.OFF_HEAP).collect()).toEqual([{ user: 1000, hasToken: false, parsed: 7 }]);
  await expect(Promise.resolve(sc.range(0, 4).saveAsTextFile(join(space.folder, "out")))).rejects.toThrow("s3://");
});

test("the kubelet's failures to get an image are explained", async () => {
  await using space = await open();
  await using registry = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response("", { status: 404 }) });
  const failure = async (image) => {
    const conf = { "kubernetes.container.image": image, "kubernetes.container.image.pullTimeout": "100ms" };
    return (await space.context({ ...ONE_EXECUTOR, ...conf })).range(0, 1).count();
  };
  await expect(failure(`127.0.0.1:${registry.port}/hibana`)).rejects.toThrow(/cannot pull the image.*not found/);
  await expect(failure("No Such Name")).rejects.toThrow(/cannot use the image No Such Name \(InvalidImageName/);
});

test("a driver's pod uses in-cluster credentials, and code from the NATS of the manifest", async () => {
  await using space = await open();
  const token = "12ab-starts-like-a-number";
  const [configMap, , statefulSet] = manifest("nats.yaml");
  const { spec } = statefulSet.spec.template;
  spec.containers[0].image = NATS_IMAGE;
  spec.containers[0].readinessProbe.periodSeconds = 1;
  spec.volumes.push({ name: "data", emptyDir: {} });
  await space.apply(configMap);
  await space.apply({ apiVersion: "v1", kind: "Secret", metadata: { name: "hibana-nats" }, stringData: { token } });
  await space.apply({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "nats" },
    spec: { ...spec, serviceAccountName: "user" },
  });
  const nats = await until(async () =>
    (await space.list("pods")).find(({ status }) => status.containerStatuses?.[0].ready),
  );

  const script = space.largeScript(`
    import { createContext } from "hibana";
    const sc = await createContext();
    const sums = sc.range(0, 100, 1, 4).map((n) => [n % 2, n]).reduceByKey((a, b) => a + b);
    console.log(JSON.stringify([ballast.length, process.cwd(), (await sums.collect()).sort()]));`);
  const through = ["--conf", `kubernetes.nats=${nats.status.podIP}:4222`, "--conf", `cluster.secret=${token}`];
  const id = await space.submit(...through, script);
  expect(await space.ending(id)).toMatchObject({ state: "finished", detail: "" });
  expect((await space.cli("logs", id)).stdout).toBe('[2097152,"/opt/hibana",[[0,2450],[1,2500]]]\n');
});
