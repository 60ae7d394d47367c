import { expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { StorageLevel } from "hibana";
import { areGone } from "./processes.ts";
import { EXPECTED, holdShuffle, MAP_TASKS, startCluster, until, visit, visitors } from "./support.ts";

const QUICK_TIMEOUT = { "worker.timeout": "3s", "executor.heartbeatInterval": "200ms" };
const workerOf = (cluster, executor) => cluster.workers.find((worker) => worker.pid === executor.worker);

test.each([true, false])("an executor is killed mid-shuffle, and its worker serves its files: %p", async (served) => {
  await using cluster = await startCluster();
  await using sc = await cluster.context(served ? {} : { "shuffle.service.enabled": false });
  const job = await holdShuffle(sc, cluster.folder);
  process.kill(job.executors[0].pid, "SIGKILL");
  await until(() => sc.heard("ExecutorAdded").some(({ executor }) => executor.id === "2"));
  expect(await job.finish()).toEqual(EXPECTED);
  expect(job.mapRuns() === MAP_TASKS).toBe(served);
  expect(sc.heard("ExecutorRemoved").map((event) => event.reason)).toEqual(["its process was killed by SIGKILL"]);

  await sc.stop();
  const leftOnWorkers = () => readdirSync(cluster.scratch).flatMap((name) => readdirSync(join(cluster.scratch, name)));
  await until(() => leftOnWorkers().length === 0);
  expect(await cluster.status(sc.applicationId)).toMatchObject({ state: "finished" });
});

test("a worker is killed mid-shuffle, and takes its executor with it", async () => {
  await using cluster = await startCluster({ conf: QUICK_TIMEOUT });
  await using sc = await cluster.context();
  const job = await holdShuffle(sc, cluster.folder);
  workerOf(cluster, job.executors[0]).signal("SIGKILL");
  await until(() => areGone(job.executors[0].pid));
  expect(await job.finish()).toEqual(EXPECTED);
  expect(job.mapRuns()).toBeGreaterThan(MAP_TASKS);
  await until(async () => (await cluster.status()).nodes.length === 1);
});

test("a paused worker is given up, and works again once it is resumed", async () => {
  await using cluster = await startCluster({ conf: QUICK_TIMEOUT });
  await using sc = await cluster.context();
  const job = await holdShuffle(sc, cluster.folder);
  const { pid, worker } = job.executors[0];
  for (const paused of [pid, worker]) process.kill(paused, "SIGSTOP");
  expect(await job.finish()).toEqual(EXPECTED);
  expect(sc.heard("ExecutorRemoved")[0].reason).toMatch(/its worker w\d was silent for 3 s/);
  for (const paused of [pid, worker]) process.kill(paused, "SIGCONT");
  await until(() => areGone(pid));
  await until(async () =>
    (
      await sc
        .range(0, 8, 1, 8)
        .map(() => process.ppid)
        .collect()
    ).includes(worker),
  );
});

test("a running job does not notice the leader's death, and a deposed leader exits", async () => {
  await using cluster = await startCluster({ masters: 3 });
  await using sc = await cluster.context();
  const job = await holdShuffle(sc, cluster.folder);
  const first = await cluster.leader();
  first.signal("SIGKILL");
  await first.ended;
  const second = await cluster.leader();
  expect(second.log()).toMatch(/on standby.*is recovering.*is alive/s);
  expect(await cluster.status(sc.applicationId)).toMatchObject({ state: "running", cores: 2 });

  process.kill(second.pid, "SIGSTOP");
  await until(() => cluster.masters.every((master) => master.log().includes("is alive")));
  process.kill(second.pid, "SIGCONT");
  expect((await second.ended).code).toBe(1);
  expect(second.log()).toContain("is deposed");
  expect(await job.finish()).toEqual(EXPECTED);
  expect([job.mapRuns(), sc.heard("ExecutorRemoved")]).toEqual([MAP_TASKS, []]);

  process.kill(job.executors[0].pid, "SIGKILL");
  await until(() => sc.heard("ExecutorAdded").some(({ executor }) => executor.id === "2"));
});

test("NATS restarts mid-shuffle, and an executor that died meanwhile is replaced", async () => {
  await using cluster = await startCluster();
  await using sc = await cluster.context();
  const job = await holdShuffle(sc, cluster.folder);
  await cluster.nats.kill();
  process.kill(job.executors[0].pid, "SIGKILL");
  await until(() => sc.heard("ExecutorRemoved").length === 1);
  await cluster.nats.start();
  await until(() => sc.heard("ExecutorAdded").some(({ executor }) => executor.id === "2"));
  expect(await job.finish()).toEqual(EXPECTED);
  expect([...cluster.masters, ...cluster.workers].map((daemon) => daemon.running)).toEqual([true, true, true]);
});

test("SIGTERM lets a worker's running task finish, and then it leaves", async () => {
  await using cluster = await startCluster();
  await using sc = await cluster.context();
  const job = await holdShuffle(sc, cluster.folder);
  const worker = workerOf(cluster, job.executors[0]);
  worker.signal("SIGTERM");
  await until(() => sc.heard("ExecutorResized").length === 1);
  expect((await cluster.status()).nodes.map((node) => node.state).sort()).toEqual(["alive", "draining"]);
  expect(await job.finish()).toEqual(EXPECTED);
  expect((await worker.ended).code).toBe(0);
  expect(sc.heard("TaskEnded").filter((event) => event.status === "executorLost")).toEqual([]);
  expect((await cluster.status()).nodes).toHaveLength(1);
});

test("replicated and off-heap blocks outlive a killed executor, and others do not", async () => {
  await using cluster = await startCluster();
  await using sc = await cluster.context();
  const { folder } = cluster;
  const levels = ["MEMORY_ONLY_2", "DISK_ONLY_2", "OFF_HEAP", "MEMORY_ONLY"];
  const cached = levels.map((level) =>
    sc
      .range(0, 4000, 1, 4)
      .mapPartitions((numbers) => {
        visit(folder, level);
        while (new Set(visitors(folder, level).map(({ pid }) => pid)).size < 2) Bun.sleepSync(10);
        return numbers;
      })
      .persist(StorageLevel[level]),
  );
  const sums = async () => {
    for (const rdd of cached) expect(await rdd.sum()).toBe(7_998_000);
  };
  await sums();
  process.kill(visitors(folder, "OFF_HEAP")[0].pid, "SIGKILL");
  await until(() => sc.heard("ExecutorAdded").some(({ executor }) => executor.id === "2"));
  await sums();
  expect(levels.map((level) => visitors(folder, level).length > 4)).toEqual([false, false, false, true]);
});

test("a driver that is busy for longer than every timeout keeps its executors", async () => {
  await using cluster = await startCluster({ workers: 1, conf: { ...QUICK_TIMEOUT, "worker.timeout": "2s" } });
  await using sc = await cluster.context({ "executor.heartbeatInterval": "200ms", "network.timeout": "2s" });
  const pids = () =>
    sc
      .range(0, 1, 1, 1)
      .map(() => process.pid)
      .collect();
  const before = await pids();
  Bun.sleepSync(3000);
  await Bun.sleep(500);
  expect(await pids()).toEqual(before);
});
