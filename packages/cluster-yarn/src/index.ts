import {
  type ClusterProvider,
  fixedSizeDefaults,
  type ManagerPlugin,
  type MasterPolicy,
  natsProvider,
  runMaster,
} from "@hibana/cluster";
import { Config, ConfigError, type Settings } from "@hibana/core";
import * as Effect from "effect/Effect";
import { runApplicationMaster } from "./application-master.ts";
import type { YarnPolicy } from "./capacity.ts";
import { containerFor } from "./describe.ts";
import { serveAsDriver } from "./driver-role.ts";
import { serveAsNodeManager } from "./node-manager.ts";
import { Manager, Saved } from "./protocol.ts";
import { QueueTree } from "./queues.ts";
import { resourceManager } from "./resource-manager.ts";

export { ContainerBook } from "./container-book.ts";
export { resourceManager };

function policyOf(config: Settings): Omit<YarnPolicy, keyof MasterPolicy> {
  return {
    queues: {
      capacity: config.family("yarn.capacity.*"),
      maximumCapacity: config.family("yarn.maximumCapacity.*"),
      userLimitFactor: config.family("yarn.userLimitFactor.*"),
    },
    minimumBytes: config.get("yarn.minimumAllocation"),
    maximumAmShare: config.get("yarn.maximumAmShare"),
    localityWaitMs: config.get("yarn.localityWait"),
    gracePeriodMs: config.get("yarn.preemption") ? config.get("yarn.preemption.gracePeriod") : undefined,
  };
}

export const yarnManager: ManagerPlugin = {
  master: Effect.gen(function* () {
    const policy = policyOf(yield* Config);
    // A standby must not find out that its queues are wrong only when it is needed.
    yield* Effect.try({
      try: () => new QueueTree(policy.queues),
      catch: (error) => new ConfigError({ message: (error as RangeError).message }),
    });
    return yield* runMaster({
      channel: Manager,
      saved: Saved,
      start: (term, saved, common) => resourceManager(term, saved, { ...common, ...policy }),
    });
  }),
  worker: serveAsNodeManager,
  application: serveAsDriver,
  container: runApplicationMaster,
  fitLocalCluster(size, config) {
    const cores = config.get("executor.cores") ?? Math.min(size.cores, config.get("cores.max") ?? Infinity);
    const each = Math.max(1, Math.floor(size.cores / cores));
    const container = containerFor({ cores, memoryBytes: size.memoryBytes }, config);
    const overhead = container.memoryBytes - size.memoryBytes + config.get("yarn.minimumAllocation");
    const master = config.get("yarn.am.memory") + config.get("yarn.minimumAllocation");
    return {
      memoryBytes: size.memoryBytes + each * overhead + master,
      conf: { "executor.cores": cores, "executor.instances": size.workers * each },
    };
  },
};

export const yarnProvider: ClusterProvider = { ...natsProvider("yarn", yarnManager), defaults: fixedSizeDefaults };
