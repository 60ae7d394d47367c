import { describe, expect, test } from "bun:test";
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../../cluster/support.ts";
import { ONE_EXECUTOR } from "../namespace.ts";
import { rig } from "../rig.ts";

const SOON = { ...ONE_EXECUTOR, "scheduler.resourceWarningDelay": "100ms" };

const waitedFor = (sc, words) => until(() => sc.heard("ResourcesAwaited").find(({ reason }) => reason.includes(words)));

describe("troubles are explained", () => {
  test("OOMKilled", async () => {
    await using space = await rig.open();
    const small = { "executor.memory": "200m", "kubernetes.executor.memoryOverhead": "200m" };
    const sc = await space.context({ ...ONE_EXECUTOR, ...small, "task.maxFailures": 1 });
    const greedy = sc.range(0, 1, 1, 1).mapAsync(async () => {
      const ballast = Buffer.alloc(400 * 2 ** 20, 1);
      await sleep(2 ** 30);
      return ballast.length;
    });
    await expect(Promise.resolve(greedy.count())).rejects.toThrow(
      /its pod \S+-exec-\d was OOMKilled at its memory limit of 400Mi\. Raise "kubernetes\.executor\.memoryOverhead"/,
    );
    expect(await sc.range(0, 10).sum()).toBe(45);
  });

  test("ImagePullBackOff, which fails the job in the end", async () => {
    await using space = await rig.open();
    const image = { "kubernetes.container.image": "hibana:typo", "kubernetes.container.image.pullTimeout": "500ms" };
    const sc = await space.context({ ...ONE_EXECUTOR, ...image });
    await expect(Promise.resolve(sc.range(0, 1).count())).rejects.toThrow(
      /cannot pull the image hibana:typo \(ImagePullBackOff: .*Check "kubernetes\.container\.image"/,
    );
    await until(async () => (await space.list("pods")).length === 0);
  });

  test("a pod that fits on no node, which runs once one has room", async () => {
    await using space = await rig.open();
    const sc = await space.context({ ...SOON, "executor.memory": "40g" });
    const sum = Promise.resolve(sc.range(0, 10).sum());
    const { reason } = await waitedFor(sc, "fits on no node");
    expect(reason).toMatch(
      /Unschedulable: 0\/2 nodes .* 2 Insufficient memory.*It asks for 1 CPU and 57600Mi of memory/s,
    );
    expect((await space.status()).jobs).toMatchObject([
      { state: "waiting", detail: expect.stringContaining("2 Insufficient memory") },
    ]);
    const resize = (memory) =>
      rig.plane.api("PATCH", "/api/v1/nodes/node-a/status", { status: { allocatable: { memory } } });
    await resize("64Gi");
    expect(await sum.finally(() => resize("32Gi"))).toBe(45);
  });

  test("a full quota, which is waited out", async () => {
    await using space = await rig.open();
    await space.apply({
      apiVersion: "v1",
      kind: "ResourceQuota",
      metadata: { name: "none" },
      spec: { hard: { pods: 0 } },
    });
    const quota = `/api/v1/namespaces/${space.name}/resourcequotas/none`;
    await until(async () => (await rig.plane.api("GET", quota)).status.used);
    const sc = await space.context(SOON);
    const sum = Promise.resolve(sc.range(0, 10).sum());
    await waitedFor(sc, "exceeded quota: none");
    await rig.plane.api("DELETE", quota);
    expect(await sum).toBe(45);
  });

  test("pods that crash as they start, with the end of the log", async () => {
    await using space = await rig.open();
    const broken = {
      "executorEnv.TMPDIR": space.write("file", "no folder"),
      "kubernetes.executor.maxStartFailures": 2,
    };
    const sc = await space.context({ ...ONE_EXECUTOR, ...broken });
    await expect(Promise.resolve(sc.range(0, 1).count())).rejects.toThrow(
      /2 executors in a row did not start.*exited with code 1, and its log ends:\nCannot make a scratch folder/,
    );
  });

  test("a pod that the server will never take", async () => {
    await using space = await rig.open();
    const sc = await space.context({ "kubernetes.executor.label.team": "no spaces" });
    await expect(Promise.resolve(sc.range(0, 1).count())).rejects.toThrow(
      /Cannot create an executor pod: .*Invalid value: "no spaces"/,
    );
  });
});
