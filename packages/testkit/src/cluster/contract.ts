import { ok } from "node:assert";
import type { Conf, HibanaContext } from "@hibana/core";
import type { Contract } from "../storage/faults.ts";
import { eventually, type RunningExecutor, WatchedApplication } from "./application.ts";

export type { RunningExecutor };

/** How to run a cluster manager, and how to hurt it. A fault that is left out is not checked. */
export interface ManagerUnderTest<Cluster> {
  /** Gives a healthy cluster, on which an application gets two executors of one core, on two hosts. */
  start(): Cluster | Promise<Cluster>;
  /** Called after each check, also one that failed. It may keep the cluster for the next `start`. */
  stop?(cluster: Cluster): unknown;
  /** `createContext`, with these settings added. */
  connect(cluster: Cluster, conf: Conf): Promise<HibanaContext>;
  /** Each ends its target abruptly, as a crash would. */
  killExecutor(cluster: Cluster, executor: RunningExecutor): unknown;
  killNode?(cluster: Cluster, host: string): unknown;
  /** Another master must take over, be it a standby or a restarted one. */
  killMaster?(cluster: Cluster): unknown;
  /** Whether the cluster holds nothing for any application. With it, every check also looks for leaks. */
  isIdle?(cluster: Cluster): boolean | Promise<boolean>;
}

const DYNAMIC: Conf = {
  "dynamicAllocation.enabled": true,
  "dynamicAllocation.maxExecutors": 2,
  "dynamicAllocation.schedulerBacklogTimeout": "50ms",
  "dynamicAllocation.executorIdleTimeout": "500ms",
};

async function checkReplacement(
  application: WatchedApplication,
  strike: (executor: RunningExecutor) => unknown,
): Promise<void> {
  const victim = await application.survive(strike);
  const executors = await application.spreadOver(2);
  ok(!executors.some(({ id }) => id === victim.id), "An executor's id must never be reused.");
}

async function checkDynamicAllocation(application: WatchedApplication): Promise<void> {
  const busy = await application.spreadOver(2);
  const sums = application.sums();
  await application.checkSums(sums);
  const gone = (): string[] => application.heard("ExecutorRemoved").map(({ executorId }) => executorId);
  await eventually("released idle executors", () => busy.every(({ id }) => gone().includes(id)));
  // The shuffle's files are now with a node, or lost. Either way the answer must be the same.
  await application.checkSums(sums);
  const failed = application.heard("TaskEnded").filter(({ status }) => status === "failed");
  ok(failed.length === 0, "Releasing an executor must fail no task.");
}

/** What every cluster manager must do, checked with real jobs. */
export function clusterContract<Cluster>(manager: ManagerUnderTest<Cluster>): Contract {
  const { killNode, killMaster, isIdle } = manager;

  function check(
    conf: Conf,
    body: (application: WatchedApplication, cluster: Cluster) => Promise<unknown>,
  ): () => Promise<void> {
    return async () => {
      const cluster = await manager.start();
      try {
        const sc = await manager.connect(cluster, conf);
        await body(new WatchedApplication(sc), cluster).finally(sc.stop);
        if (isIdle) await eventually("freed what a stopped application held", () => isIdle(cluster));
      } finally {
        await manager.stop?.(cluster);
      }
    };
  }

  return {
    "spreads jobs over two hosts, and shuffles between them": check({}, async (application) => {
      const hosts = new Set((await application.spreadOver(2)).map(({ host }) => host));
      ok(hosts.size === 2, "The executors must be on two hosts.");
      await application.checkSums(application.sums());
    }),
    "survives the loss of an executor, and replaces it": check({}, (application, cluster) =>
      checkReplacement(application, (executor) => manager.killExecutor(cluster, executor)),
    ),
    "adds executors while tasks wait, releases idle ones, and adds them again": check(DYNAMIC, checkDynamicAllocation),
    ...(killMaster && {
      "keeps its executors through the loss of the master, and gets more from the next": check(
        {},
        async (application, cluster) => {
          await application.spreadOver(2);
          await Promise.all([killMaster(cluster), application.checkSums(application.sums())]);
          await application.spreadOver(2);
          ok(application.heard("ExecutorRemoved").length === 0, "Losing the master must cost no executor.");
          await checkReplacement(application, (executor) => manager.killExecutor(cluster, executor));
        },
      ),
    }),
    ...(killNode && {
      "survives the loss of a node, at no cost in attempts": check({ "task.maxFailures": 1 }, (application, cluster) =>
        application.survive(({ host }) => killNode(cluster, host)),
      ),
    }),
  };
}
