import { afterAll, describe, test } from "bun:test";
import { inProcessTransportLayer, LocalExecutors, localClusterManagerLayer } from "@hibana/executor";
import { clusterContract } from "@hibana/testkit";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { createContext } from "hibana";
import { executorServices } from "../../packages/hibana/src/executor-services.ts";
import { startCluster, until } from "./support.ts";

function register(manager) {
  for (const [name, check] of Object.entries(clusterContract(manager))) test(name, check, 120_000);
}

describe("local", () => {
  // This is the layer that `local[1]` names, opened so that one of its executors can be crashed.
  register({
    start: () => ({}),
    connect(cluster, conf) {
      const clusterManager = localClusterManagerLayer({ cores: 1, executors: 2, services: executorServices }).pipe(
        Layer.tap((built) => Effect.sync(() => (cluster.executors = Context.get(built, LocalExecutors)))),
        Layer.provideMerge(inProcessTransportLayer),
      );
      return createContext({ conf, plugins: { clusterManager } });
    },
    killExecutor: (cluster, { id }) => Effect.runPromise(cluster.executors.crash(id)),
  });
});

describe.each([
  ["standalone", "standalone", {}],
  ["YARN-like", "yarn", {}],
  ["Mesos-like, coarse", "mesos", {}],
  ["Mesos-like, fine", "mesos", { "mesos.coarse": false }],
])("%s", (_, manager, conf) => {
  let shared = null;
  const dispose = async () => {
    await shared?.[Symbol.asyncDispose]();
    shared = null;
  };
  afterAll(dispose, 60_000);

  register({
    async start() {
      shared ??= await startCluster({ manager, conf: { "worker.timeout": "5s", "master.leaseTimeout": "1s" } });
      return shared;
    },
    stop: (cluster) => cluster.workers.every((worker) => worker.running) || dispose(),
    connect: (cluster, more) => cluster.context({ ...conf, ...more }),
    killExecutor: (_, { pid }) => process.kill(pid, "SIGKILL"),
    killNode: (cluster, host) => cluster.workers[Number(host.slice(1))].signal("SIGKILL"),
    async killMaster(cluster) {
      const leader = await cluster.leader();
      leader.signal("SIGKILL");
      await until(() => !leader.running);
      cluster.startMaster();
      await cluster.leader();
    },
    isIdle: async (cluster) =>
      (await cluster.status()).nodes?.every((node) => node.coresUsed + node.memoryUsedBytes === 0),
  });
});
