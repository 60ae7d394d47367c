import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createContext, executorLocal } from "hibana";
import { makeCertificate } from "../../packages/cluster/test/support.ts";
import { cases } from "../conformance/suite.ts";
import { areGone, commandLine, descendants } from "./processes.ts";
import { CLI, ROOT, startCluster, temporaryFolder, until, visit, visitors } from "./support.ts";

const IDLE_JOB = join(import.meta.dir, "idle-job.ts");

async function startIdleJob(master, env) {
  const job = Bun.spawn([...CLI, "run", "--master", master, IDLE_JOB], { env: { ...process.env, ...env } });
  const { value } = await job.stdout.getReader().read();
  return Object.assign(job, { executors: JSON.parse(new TextDecoder().decode(value)) });
}

describe("local-cluster", () => {
  test.each([
    ["Bun", [process.execPath]],
    ["Deno", [join(ROOT, "node_modules/.bin/deno"), "run", "-A"]],
  ])("passes the conformance cases on %s", async (_, runtime) => {
    const run = await Bun.$`${runtime} ${join(ROOT, "test/conformance/run.ts")} ${"local-cluster[2,1,1024]"}`
      .nothrow()
      .quiet();
    expect(run.stderr.toString()).toBe("");
    expect(run.text()).toBe(`${cases.length} of ${cases.length} cases agree with Spark\n`);
  });

  test.each(["ends", "is killed"])("leaves nothing running when a script that never stops it %s", async (how) => {
    using folder = temporaryFolder();
    const job = await startIdleJob("local-cluster[1,1,256]", { TMPDIR: folder.path });
    const family = descendants(job.pid);
    expect(family).toContain(job.executors[0]);
    job.kill(how === "ends" ? "SIGUSR2" : "SIGKILL");
    expect(await job.exited).toBe(how === "ends" ? 0 : 137);
    await until(() => areGone(...family));
  });

  test("carries large values, with TLS on both planes", async () => {
    using folder = temporaryFolder();
    await using sc = await createContext({
      master: "local-cluster[2,1,512]",
      conf: (await makeCertificate(folder.path)).conf,
    });
    const table = sc.broadcast(new Uint8Array(8 << 20).fill(3));
    const copies = await sc
      .range(0, 4, 1, 4)
      .map((n) => [n, table.value])
      .partitionBy(2)
      .values()
      .collect();
    expect(copies.map((copy) => Buffer.compare(copy, table.value))).toEqual([0, 0, 0, 0]);
  });

  test.each([
    ["local-cluster[2,1]", {}, "expected local-cluster[workers,cores,MB]"],
    ["local-cluster[1,1,512]", { "nats.server": "/no/such/nats-server" }, "apt-get install nats-server"],
    ["standalon://host:4222", {}, 'Did you mean "standalone"?'],
    ["standalone://user:password@host", {}, 'Bad master "standalone://…@host"'],
  ])("%s with %j is refused", async (master, conf, message) => {
    await expect(createContext({ master, conf })).rejects.toThrow(message);
  });
});

describe("a running cluster", () => {
  let cluster: Awaited<ReturnType<typeof startCluster>>;
  beforeAll(async () => {
    cluster = await startCluster();
  });
  afterAll(() => cluster[Symbol.asyncDispose]());
  const isIdle = async () => (await cluster.status()).nodes.every((node) => node.coresUsed === 0);

  test("a second application says why it waits, and runs when the first has stopped", async () => {
    await using first = await cluster.context();
    await using second = await cluster.context();
    const count = second
      .range(0, 100)
      .count()
      .then((value) => value);
    const [{ reason }] = await until(
      () => second.heard("ResourcesAwaited").length > 0 && second.heard("ResourcesAwaited"),
    );
    expect(reason).toContain("earlier applications hold them");
    await first.stop();
    expect(await count).toBe(100);
  });

  test("executors get executorEnv but not the secret, and run disposers at the end", async () => {
    const { folder } = cluster;
    await using sc = await cluster.context({ "cores.max": 1, "executorEnv.COLOUR": "red" });
    const client = executorLocal(
      () => process.env.COLOUR,
      () => visit(folder, "disposed"),
    );
    expect(
      await sc
        .range(0, 1)
        .map(() => [client(), process.env.HIBANA_SECRET])
        .collect(),
    ).toEqual([["red", undefined]]);
    await sc.stop();
    expect(visitors(folder, "disposed")).toHaveLength(1);
  });

  test("a request that no worker could satisfy is refused at once", async () => {
    await expect(cluster.context({ "executor.memory": "3g" })).rejects.toThrow("No worker is large enough");
  });

  test("executors that can never start fail the job, with what they said", async () => {
    const failing = async () => {
      await using sc = await cluster.context({ "executorEnv.BUN_OPTIONS": "--preload=/no/such/preload.ts" });
      await sc.range(0, 1).count();
    };
    await expect(failing()).rejects.toThrow(/executors in a row failed.*no\/such\/preload/s);
  });

  test("dynamic allocation asks for executors and gives them back, and their shuffle output is still read", async () => {
    const { folder } = cluster;
    await using sc = await cluster.context({
      "dynamicAllocation.enabled": true,
      "dynamicAllocation.schedulerBacklogTimeout": "50ms",
      "dynamicAllocation.executorIdleTimeout": "300ms",
    });
    const counts = sc
      .range(0, 4, 1, 4)
      .map((n) => {
        visit(folder, "dynamic");
        return [n % 2, n];
      })
      .reduceByKey((a, b) => a + b);
    expect(await counts.count()).toBe(2);
    await until(isIdle);
    expect(await counts.values().sum()).toBe(6);
    expect(visitors(folder, "dynamic")).toHaveLength(4);
  });

  test("a killed driver's executors are freed", async () => {
    await until(isIdle);
    const job = await startIdleJob(cluster.env.HIBANA_MASTER, cluster.env);
    job.kill("SIGKILL");
    await until(() => areGone(...job.executors));
    await until(isIdle);
  });

  test("a second worker with the same id is refused", async () => {
    const twin = cluster.startWorker("w0");
    expect((await twin.ended).code).toBe(1);
    expect(twin.log()).toContain("Another worker has the id w0");
    expect((await cluster.status()).nodes).toHaveLength(2);
  });

  test("killing an application fails its jobs, and its executors' output can be read", async () => {
    await using sc = await cluster.context();
    await sc.range(0, 1).foreach(() => console.log("said by a task"));
    const endless = sc
      .range(0, 1)
      .foreach(() => Bun.sleepSync(1e6))
      .then(undefined, (error) => error);
    expect((await cluster.cli("kill", sc.applicationId)).stdout).toBe(`${sc.applicationId} was killed.\n`);
    expect((await endless).message).toContain("killed on request");
    expect((await cluster.cli("logs", sc.applicationId)).stdout).toContain("said by a task\n");
  });

  test("the secret is in no log and on no command line", async () => {
    await using _ = await cluster.context();
    const logs = await Array.fromAsync(new Bun.Glob("**/*.log").scan({ cwd: cluster.folder, absolute: true }));
    const pids = [...cluster.masters, ...cluster.workers].flatMap(({ pid }) => [pid, ...descendants(pid)]);
    const commandLines = pids.map(commandLine).join();
    expect(commandLines).toContain("container.ts");
    expect(logs.map((log) => readFileSync(log, "utf8")).join() + commandLines).not.toContain(cluster.nats.secret);
  });
});
