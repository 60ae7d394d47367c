import { CoarseFramework, FineFramework, mesosMaster } from "@hibana/cluster-mesos";
import { standaloneMaster } from "@hibana/cluster-standalone";
import { ContainerBook, resourceManager } from "@hibana/cluster-yarn";
import { SimulatedCluster } from "./simulated-cluster.ts";

/** A master on so many nodes, and how to start an application there that asks for its cores one by one. */
export type Allocator = (nodes: number) => {
  readonly cluster: Pick<
    SimulatedCluster<never, never, never>,
    "masterMs" | "requests" | "coresUsed" | "settle" | "passSecond"
  >;
  start(id: string, cores: number): void;
};

const common = { workerTimeoutMs: 15_000, retainedJobs: 200 };
const executor = { cores: 1, memoryBytes: 2 ** 30 };

function driverOf(applicationId: string) {
  return { applicationId, token: applicationId, place: { address: "driver", port: 1 }, timeoutMs: 1 };
}

const standalone: Allocator = (nodes) => {
  const policy = { ...common, spreadOut: true, defaultCores: undefined, maxExecutorRetries: 10 };
  const cluster = new SimulatedCluster(standaloneMaster(1, [], policy), nodes);
  const start = (id: string, maxCores: number): void => {
    const size = { maxCores, executorCores: 1, executorMemoryBytes: executor.memoryBytes };
    const description = { id, name: id, driver: driverOf(id), env: {}, ...size };
    cluster.join(id, () => {
      cluster.ask({ _tag: "ApplicationBeat", description, connected: 0, registered: 0, heard: [] });
      return false;
    });
  };
  return { cluster, start };
};

const yarn: Allocator = (nodes) => {
  const queues = { capacity: { a: 50, b: 50 }, maximumCapacity: {}, userLimitFactor: {} };
  const limits = { minimumBytes: 2 ** 27, maximumAmShare: 0.1, localityWaitMs: 500, gracePeriodMs: 15_000 };
  const cluster = new SimulatedCluster(resourceManager(1, [], { ...common, queues, ...limits }), nodes);
  const targets = new Map<string, number>();
  const planOf = (id: string) => ({ driver: driverOf(id), env: {}, executor, container: executor });
  cluster.onProgram = ({ id: attemptId, ownerId }) => {
    const book = new ContainerBook({ applicationId: ownerId, attemptId }, planOf(ownerId));
    const wishes = { executors: targets.get(ownerId) ?? 0, hosts: [], connected: 0, registered: 0 };
    cluster.join(attemptId, () => {
      const answer = cluster.ask(book.call(wishes));
      return answer._tag === "Allocation" && book.hear(answer).length > 0;
    });
  };
  const start = (id: string, cores: number): void => {
    targets.set(id, cores);
    const place = { queue: targets.size % 2 ? "a" : "b", user: id, master: { cores: 0, memoryBytes: 2 ** 29 } };
    const description = { id, name: id, ...place, executor, launch: { _tag: "Manager", program: planOf(id) } } as const;
    cluster.join(id, () => {
      cluster.ask({ _tag: "Submit", description });
      return false;
    });
  };
  return { cluster, start };
};

function mesos(coarse: boolean): Allocator {
  return (nodes) => {
    const policy = { ...common, weights: new Map(), offerTimeoutMs: 3000 };
    const cluster = new SimulatedCluster(mesosMaster(1, [], policy), nodes);
    const start = (id: string, maxCores: number): void => {
      const info = { id, name: id, role: "default", driver: driverOf(id), env: {}, least: executor, yields: !coarse };
      const limits = { maxCores, maxExecutors: Infinity, initialExecutors: undefined, refuseMs: 5000 };
      const options = { info, ...limits, executorMemoryBytes: executor.memoryBytes };
      const framework = coarse ? new CoarseFramework(options, 1) : new FineFramework(options, 0, () => {});
      const none = new Map<string, number>();
      framework.setDemand({
        pendingTasks: maxCores,
        runningTasks: none,
        preferredHosts: none,
        targetExecutors: undefined,
      });
      cluster.join(id, () => {
        const answer = cluster.ask(framework.nextCall());
        if (answer._tag === "Events") framework.hear(answer);
        return framework.hasNews;
      });
    };
    return { cluster, start };
  };
}

export const allocators: Readonly<Record<string, Allocator>> = {
  standalone,
  yarn,
  "mesos, coarse": mesos(true),
  "mesos, fine": mesos(false),
};
