import { describe, expect, test } from "bun:test";
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { StorageLevel } from "hibana";
import { EXPECTED, holdShuffle, until, visit, visitors } from "../../cluster/support.ts";
import { RUNTIMES } from "../../support/programs.ts";
import { ONE_EXECUTOR } from "../namespace.ts";
import { rig } from "../rig.ts";

describe("executor pods", () => {
  test("have requests, limits, labels and an owner, take credentials from a Secret, and are cleaned up", async () => {
    await using space = await rig.open();
    const password = 'p4ss $(HIBANA_POD_IP) "word"\n';
    const sc = await space.context({
      ...ONE_EXECUTOR,
      "app.name": "Ünusual: name/with, everything",
      "executor.cores": 2,
      "executor.memory": "1000m",
      "executorEnv.PASSWORD": password,
      "kubernetes.executor.request.cores": "500m",
      "kubernetes.executor.limit.cores": "3",
      "kubernetes.executor.label.example.com/team": "search",
      "kubernetes.executor.annotation.note": "some text",
      "kubernetes.node.selector.kubernetes.io/hostname": "node-b",
    });
    const seen = sc.range(0, 1, 1, 1).map(() => globalThis.process.env.PASSWORD);
    expect(await seen.collect()).toEqual([password]);

    const [[pod], [lease], [secret]] = await Promise.all(["pods", "leases", "secrets"].map(space.list));
    expect(pod.spec.nodeName).toBe("node-b");
    expect(pod.spec.containers[0].resources).toEqual({
      requests: { cpu: "500m", memory: "1912Mi" },
      limits: { cpu: "3", memory: "1912Mi" },
    });
    expect(pod.metadata.labels).toEqual({
      "app.kubernetes.io/managed-by": "hibana",
      "example.com/team": "search",
      "hibana/id": lease.metadata.name,
      "hibana/role": "executor",
    });
    expect(pod.metadata.annotations.note).toBe("some text");
    for (const { metadata } of [pod, secret])
      expect(metadata.ownerReferences).toMatchObject([{ kind: "Lease", uid: lease.metadata.uid }]);
    const { contact } = JSON.parse(Buffer.from(secret.data["order.json"], "base64"));
    for (const hidden of [contact.token, "p4ss"]) expect(JSON.stringify([pod, lease])).not.toContain(hidden);
    const job = { id: lease.metadata.name, name: "Ünusual: name/with, everything", state: "running", cores: 2 };
    expect((await space.status()).jobs).toMatchObject([job]);
    expect((await space.cli("logs", job.id)).stdout).toContain(`Executor 0 of ${job.id} is running.`);

    await sc.stop();
    await until(space.isEmpty);
  });

  test("come with waiting tasks and go when idle, under dynamic allocation", async () => {
    await using space = await rig.open();
    const sc = await space.context({
      "dynamicAllocation.enabled": true,
      "dynamicAllocation.maxExecutors": 3,
      "dynamicAllocation.schedulerBacklogTimeout": "50ms",
      "dynamicAllocation.executorIdleTimeout": "200ms",
    });
    expect(await space.list("pods")).toEqual([]);
    const { folder } = space;
    const held = sc.range(0, 8, 1, 8).mapPartitions(async function* (numbers) {
      visit(folder, "task");
      while (!existsSync(join(folder, "open"))) await sleep(10);
      yield* numbers;
    });
    const count = held.count();
    await Promise.race([count, until(() => visitors(folder, "task").length === 3)]);
    expect(await space.list("pods")).toHaveLength(3);
    space.write("open", "yes");
    expect(await count).toBe(8);
    await until(async () => (await space.list("pods")).length === 0);
    expect(sc.heard("ExecutorRemoved").map(({ reason }) => reason)).toEqual(Array(3).fill("it was released"));
  });

  test("finish their tasks when evicted, and are replaced", async () => {
    await using space = await rig.open();
    const sc = await space.context({ "task.maxFailures": 1 });
    const shuffle = await holdShuffle(sc, space.folder);
    const [{ metadata }] = await space.list("pods");
    const eviction = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name: metadata.name } };
    await rig.plane.api("POST", `${space.pathOf("pods")}/${metadata.name}/eviction`, eviction);
    await until(() => sc.heard("ExecutorAdded").length === 3);
    expect(await shuffle.finish()).toEqual(EXPECTED);
    await until(() => sc.heard("ExecutorRemoved").length === 1);
    await until(async () => (await space.list("pods")).length === 2);
  });

  test("shuffle over TLS with one certificate, which names no pod's address", async () => {
    await using space = await rig.open();
    const [cert, key] = ["cert.pem", "key.pem"].map((name) => join(space.folder, name));
    const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=hibana -addext subjectAltName=DNS:hibana".split(" ");
    execFileSync("openssl", [...request, "-out", cert, "-keyout", key], { stdio: "ignore" });
    const sc = await space.context({ "ssl.ca": cert, "ssl.cert": cert, "ssl.key": key });
    expect(await (await holdShuffle(sc, space.folder)).finish()).toEqual(EXPECTED);
  });

  test("on one node keep their OFF_HEAP blocks, though they share no memory", async () => {
    await using space = await rig.open();
    const sc = await space.context({ "kubernetes.node.selector.kubernetes.io/hostname": "node-a" });
    await until(() => sc.heard("ExecutorAdded").length === 2);
    const noise = sc
      .range(0, 16, 1, 16)
      .map(() => Math.random())
      .persist(StorageLevel.OFF_HEAP);
    const first = await noise.collect();
    expect(await noise.collect()).toEqual(first);
    expect(await noise.coalesce(1).collect()).toEqual(first);
  });

  test.each(["Bun", "Deno"])("go when a script on %s ends without stopping its context", async (runtime) => {
    await using space = await rig.open();
    const script = space.script("console.log(await sc.range(0, 10).sum());");
    const env = { ...process.env, ...space.env, NO_COLOR: "1", DENO_NO_UPDATE_CHECK: "1" };
    const child = Bun.spawn([...RUNTIMES[runtime], script], { env, cwd: space.folder });
    expect([await child.stdout.text(), await child.exited]).toEqual(["45\n", 0]);
    await until(space.isEmpty);
  });

  test("end when their driver is killed, and the next application removes only them", async () => {
    await using space = await rig.open();
    const idle = { "dynamicAllocation.enabled": true };
    await space.context(idle);
    const script = space.script("await sc.range(0, 1).count();\nprocess.kill(process.pid, 'SIGKILL');");
    await space.cli("run", "--num-executors", "1", "--conf", "kubernetes.driver.leaseTimeout=1s", script);
    await until(async () => (await space.list("pods"))[0].status.phase === "Succeeded");
    await until(async () => (await space.status()).jobs.some(({ state }) => state === "lost"));
    // The server dates a Lease in whole seconds.
    await until(async () => {
      await (await space.context(idle)).stop();
      return (await space.list("leases")).length === 1;
    });
    await until(async () => (await space.list("pods")).length === 0);
    expect((await space.status()).jobs).toMatchObject([{ state: "waiting" }]);
  });

  test("go when their application is killed, whose job then fails", async () => {
    await using space = await rig.open();
    const sc = await space.context({ ...ONE_EXECUTOR, "kubernetes.driver.leaseTimeout": "2s" });
    const failure = sc
      .range(0, 1)
      .mapAsync(() => sleep(2 ** 30))
      .count()
      .catch((error) => error.message);
    await until(() => sc.heard("TaskStarted").length);
    const [{ metadata }] = await space.list("leases");
    expect(await space.cli("kill", metadata.name)).toMatchObject({ code: 0 });
    expect(await failure).toContain("The application was killed");
    await until(space.isEmpty);
  });
});
