import { afterAll, beforeAll, describe, expect, setDefaultTimeout, test } from "bun:test";
import { existsSync, mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createContext } from "hibana";
import { hibana, ROOT, startCluster, temporaryFolder, until, visit, visitors } from "./support.ts";

setDefaultTimeout(120_000);

/** One cluster of two workers, each with one core, for a group of tests. */
function useCluster(options) {
  const holder = {};
  beforeAll(async () => Object.assign(holder, await startCluster(options)));
  afterAll(() => holder[Symbol.asyncDispose]());
  return holder;
}

/** Runs two tasks that hold their cores until `finish` is called. */
async function occupy(sc, cluster) {
  const folder = mkdtempSync(join(cluster.folder, "gate-"));
  const result = sc
    .range(0, 2, 1, 2)
    .mapPartitions(async function* (numbers) {
      visit(folder, "task");
      while (!existsSync(join(folder, "open"))) await sleep(10);
      yield* numbers;
    })
    .collect()
    .then((numbers) => numbers);
  await Promise.race([result, until(() => visitors(folder, "task").length === 2)]);
  return () => {
    writeFileSync(join(folder, "open"), "");
    return result;
  };
}

const sum = (sc) => sc.range(0, 100, 1, 4).sum().then(Number);
const coresOf = async (cluster, sc) => (await cluster.status(sc.applicationId)).cores;

async function submit(cluster, body, ...flags) {
  const script = join(mkdtempSync(join(cluster.folder, "script-")), "job.ts");
  writeFileSync(script, `import { createContext } from "${ROOT}/packages/hibana/src/index.ts";\n${body}`);
  const id = (
    await cluster.cli("run", "--deploy-mode", "cluster", "--driver-memory", "128m", ...flags, script)
  ).stdout.trim();
  const { state, detail } = await until(async () => {
    const job = await cluster.status(id);
    return /finished|failed/.test(job.state) && job;
  });
  return { state, detail, log: (await cluster.cli("logs", id)).stdout };
}

test("under standalone, a second application waits until an idle first one stops", async () => {
  await using cluster = await startCluster();
  await using first = await cluster.context();
  await (await occupy(first, cluster))();
  await using second = await cluster.context({ "scheduler.resourceWarningDelay": "100ms" });
  const result = sum(second);
  const { reason } = await until(() => second.heard("ResourcesAwaited")[0]);
  expect(reason).toContain("earlier applications hold them");
  expect([await coresOf(cluster, first), second.heard("TaskStarted")]).toEqual([2, []]);
  await first.stop();
  expect(await result).toBe(4950);
});

describe("YARN-like", () => {
  const queues = { "yarn.capacity.default": 50, "yarn.capacity.prod": 50, "yarn.preemption.gracePeriod": "500ms" };
  const cluster = useCluster({ manager: "yarn", conf: queues });
  const small = { "executor.memory": "256m" };

  test("a second application wins back its queue's guarantee, and the first loses no attempt", async () => {
    await using first = await cluster.context({ ...small, "task.maxFailures": 1 });
    const finish = await occupy(first, cluster);
    await using second = await cluster.context({ ...small, "yarn.queue": "prod" });
    expect(await sum(second)).toBe(4950);
    expect([await coresOf(cluster, first), await coresOf(cluster, second)]).toEqual([1, 1]);
    expect(await finish()).toEqual([0, 1]);
    const reasons = first.heard("ExecutorRemoved").map(({ reason }) => reason);
    expect(reasons).toEqual(["it was preempted, to give queue prod its guarantee"]);
    await second.stop();
    await until(async () => (await coresOf(cluster, first)) === 2);
  });

  test("a container past its memory is killed, and the job's error says so", async () => {
    const conf = { "executor.memory": "64m", "executor.instances": 1, "task.maxFailures": 1 };
    await using sc = await cluster.context(conf);
    const hog = sc.range(0, 1, 1, 1).mapAsync(async () => {
      const ballast = Buffer.alloc(600 * 2 ** 20, 1);
      await sleep(100_000);
      return ballast.length;
    });
    const error = await hog.count().then(undefined, (error) => error);
    expect(error.message).toMatch(/killed for using \d+ MiB of memory in a container of 512 MiB.*memoryOverhead/);
    expect(await sum(sc)).toBe(4950);
  });

  test("so is a hosted driver, with advice of its own", async () => {
    const body =
      "const ballast = Buffer.alloc(600 * 2 ** 20, 1); await Bun.sleep(100_000); console.log(ballast.length);";
    const { state, detail } = await submit(cluster, body, "--conf", "yarn.maxAppAttempts=1");
    expect(detail).toMatch(/killed for using \d+ MiB of memory in a container of 512 MiB. Raise "driver.memory"/);
    expect(state).toBe("failed");
  });

  test("an executor starts on the host that the waiting tasks prefer", async () => {
    const dynamic = { "dynamicAllocation.enabled": true, "dynamicAllocation.schedulerBacklogTimeout": "10ms" };
    for (const host of ["w0", "w1"]) {
      await until(async () => (await cluster.status()).nodes.every((node) => node.memoryUsedBytes === 0));
      await using sc = await cluster.context({ ...small, ...dynamic });
      await sc.source({ partitions: [0], compute: (number) => [number], preferredLocations: () => [host] }).count();
      expect(sc.heard("ExecutorAdded").map(({ executor }) => executor.host)).toEqual([host]);
    }
  });

  test("an application master that crashes is started again, up to the limit", async () => {
    await using sc = await cluster.context(small);
    const masters = () =>
      cluster.workers
        .flatMap((worker) => {
          const started = worker
            .log()
            .matchAll(new RegExp(`Container (\\S+) of ${sc.applicationId} started as process (\\d+)`, "g"));
          return [...started].map(([, id, pid]) => ({ number: Number(id.split("-").at(-1)), pid: Number(pid) }));
        })
        .sort((a, b) => a.number - b.number);
    await (await occupy(sc, cluster))();
    // Each attempt's own container comes before those of its two executors.
    process.kill(masters()[0].pid, "SIGKILL");
    await until(() => sc.heard("ExecutorRemoved").length === 2);
    await (await occupy(sc, cluster))();
    process.kill(masters()[3].pid, "SIGKILL");
    await until(() => sc.heard("ExecutorRemoved").length === 4);
    const error = await sum(sc).catch((error) => error);
    expect(error.message).toContain(
      "Attempt 2 of 2 of its application master ended because its process was killed by SIGKILL",
    );
  });

  test("in cluster mode the master hosts the driver, takes the flags, and is retried", async () => {
    const marker = JSON.stringify(join(cluster.folder, "tried"));
    const body = `
      import { existsSync, writeFileSync } from "node:fs";
      if (!existsSync(${marker})) { writeFileSync(${marker}, ""); throw new Error("the first attempt fails"); }
      for (const round of [1, 2]) {
        await using sc = await createContext();
        const { stdout } = Bun.spawnSync([process.execPath, "${ROOT}/packages/hibana/src/cli/main.ts", "status", "--json"]);
        const { jobs, tables: [{ columns, rows }] } = JSON.parse(stdout.toString());
        const live = jobs.filter(({ state }) => state === "running");
        const mebibytes = rows.find(([queue]) => queue === "prod")[columns.indexOf("MiB")];
        console.log(round, await sc.range(0, 100).sum(), mebibytes, live.map(({ kind, detail }) => kind + ": " + detail).join());
      }`;
    const flags = ["--queue", "prod", "--num-executors", "1", "--executor-cores", "1", "--executor-memory", "256m"];
    const { state, log } = await submit(cluster, body, ...flags);
    expect(log).toContain("the first attempt fails");
    for (const round of [1, 2])
      expect(log).toMatch(
        new RegExp(
          `^${round} 4950 ${128 + 384 + 256 + 384} driver: It is in queue prod, with its master on w\\d.$`,
          "m",
        ),
      );
    expect(state).toBe("finished");
  });

  test.each([
    [
      { "yarn.queue": "prd" },
      'No queue "prd" takes applications. Set --queue or "yarn.queue" to one of: default, prod.',
    ],
    [{ "executor.memory": "2g" }, "No worker is large enough for an executor of 1 core and 2432 MiB"],
    // Each further thread's heap adds to the overhead.
    [{ "executor.cores": 4 }, "No worker is large enough for an executor of 4 cores and 2176 MiB"],
    [{ "executor.cores": 2, "cores.max": 1 }, 'Raise "cores.max"'],
  ])("refuses %j", (conf, message) => expect(cluster.context(conf)).rejects.toThrow(message));

  test("a master refuses queues that do not add up", async () => {
    const { code, stderr } = await hibana(["master", "--conf", "yarn.capacity.a=60"], cluster.env);
    expect(stderr).toEndWith("The capacities of the queues under root come to 60%, and must come to 100%.\n");
    expect(code).toBe(1);
  });
});

describe("Mesos-like", () => {
  const cluster = useCluster({ manager: "mesos" });
  const fine = { "mesos.coarse": false, "executor.memory": "256m" };

  test("fine-grained, a second application uses the cores of an idle first one, which keeps its cache and shuffle", async () => {
    await using first = await cluster.context(fine);
    await (await occupy(first, cluster))();
    const folder = mkdtempSync(join(cluster.folder, "computed-"));
    const counted = (name) => (items) => {
      visit(folder, name);
      return items;
    };
    const cached = first.range(0, 100, 1, 4).mapPartitions(counted("cached")).cache();
    const shuffled = first.range(0, 100, 1, 4).mapPartitions(counted("shuffled")).repartition(2);
    expect([await cached.sum(), await shuffled.sum()]).toEqual([4950, 4950]);

    await using second = await cluster.context(fine);
    const finish = await occupy(second, cluster);
    expect([await coresOf(cluster, first), await coresOf(cluster, second)]).toEqual([0, 2]);
    await finish();
    await until(async () => (await coresOf(cluster, second)) === 0);

    expect([await cached.sum(), await shuffled.sum()]).toEqual([4950, 4950]);
    expect([visitors(folder, "cached").length, visitors(folder, "shuffled").length]).toEqual([4, 4]);
    expect(first.heard("ExecutorRemoved")).toEqual([]);
  });

  test("fine-grained, a second application gets its share from a first one that never runs out of tasks", async () => {
    await using first = await cluster.context(fine);
    const endless = first
      .range(0, 10_000, 1, 10_000)
      .mapAsync(() => sleep(100))
      .count()
      .then(Number, (error) => error._tag);
    await until(() => new Set(first.heard("TaskEnded").map(({ task }) => task.executorId)).size === 2);
    await using second = await cluster.context(fine);
    expect(await sum(second)).toBe(4950);
    await until(async () => (await coresOf(cluster, first)) === 2);
    await first.stop();
    expect(await endless).toBe("JobCancelledError");
  });

  test("coarse-grained, an idle application keeps its cores, up to cores.max", async () => {
    await using first = await cluster.context({ "cores.max": 1 });
    await using second = await cluster.context();
    expect([await sum(first), await sum(second)]).toEqual([4950, 4950]);
    expect([await coresOf(cluster, first), await coresOf(cluster, second)]).toEqual([1, 1]);
  });

  test("runs a submitted driver", async () => {
    const body = "await using sc = await createContext(); console.log(await sc.range(0, 100).sum());";
    expect(await submit(cluster, body, "--conf", "mesos.coarse=false")).toMatchObject({
      state: "finished",
      log: "4950\n",
    });
  });
});

test.each(["yarn", "mesos"])("local-cluster[…] gives all its cores to an application under %s", async (manager) => {
  using folder = temporaryFolder();
  await using sc = await createContext({ master: "local-cluster[1,2,512]", conf: { "localCluster.manager": manager } });
  expect(await (await occupy(sc, { folder: folder.path }))()).toEqual([0, 1]);
});
