import { ClusterState, type MasterPolicy, type Room, type Slot, type Worker } from "@hibana/cluster";
import type { YarnApplication } from "./application.ts";
import type { RackOf } from "./asks.ts";
import { type QueueSettings, QueueTree } from "./queues.ts";

export interface YarnPolicy extends MasterPolicy {
  readonly queues: QueueSettings;
  readonly minimumBytes: number;
  readonly maximumAmShare: number;
  readonly localityWaitMs: number;
  /** Without it, nothing is preempted. */
  readonly gracePeriodMs: number | undefined;
}

/** The cluster, and how it is shared among the queues. */
export class CapacityBook {
  readonly cluster: ClusterState<YarnApplication>;
  readonly policy: YarnPolicy;
  readonly queues: QueueTree;
  /** Nodes that are kept for these applications, one entry a container, while preemption makes room there. */
  readonly claims = new Map<Worker, YarnApplication[]>();
  /** Containers that have been given notice, and how long ago. */
  doomed = new Map<Slot, number>();
  readonly rackOf: RackOf = (host) => this.cluster.racks.get(host);

  constructor(term: number, policy: YarnPolicy) {
    this.cluster = new ClusterState(term, policy);
    this.policy = policy;
    this.queues = new QueueTree(policy.queues);
  }

  rounded({ cores, memoryBytes }: Room): Room {
    const { minimumBytes } = this.policy;
    return { cores, memoryBytes: Math.ceil(memoryBytes / minimumBytes) * minimumBytes };
  }

  whyExecutorTooLarge(size: Room): string | undefined {
    const settings = '"executor.cores", "executor.memory" or "executor.memoryOverhead"';
    return this.cluster.tooLarge("an executor", this.rounded(size), settings);
  }
}
