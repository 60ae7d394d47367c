import {
  type ApplicationJob,
  type ClusterState,
  type ContainerExit,
  type ContainerStatus,
  coresOf,
  type ExecutorAllowance,
  executorSize,
  FailureStreak,
  type JobProgress,
  type MasterPolicy,
  placeExecutors,
  RECOVERING,
  type Slot,
  statusWhile,
  type Worker,
  whyWaiting,
} from "@hibana/cluster";
import type { ApplicationBeat, Description, News } from "./protocol.ts";

/** Between tries, once executors keep failing while others run. */
const FAILURE_PAUSE_MS = 10_000;

export interface StandalonePolicy extends MasterPolicy {
  readonly spreadOut: boolean;
  readonly defaultCores: number | undefined;
  readonly maxExecutorRetries: number;
}

/** An application as the standalone master sees it. */
export class StandaloneApplication implements ApplicationJob {
  readonly kind = "application";
  readonly info: Description;
  readonly slots = new Set<Slot>();
  /** Whether it has reported to this leader. */
  known = false;
  silentMs = 0;
  pausedMs = 0;
  readonly #cluster: ClusterState;
  readonly #policy: StandalonePolicy;
  readonly #failures: FailureStreak;
  /** Reasons by container, until the driver has heard them. */
  readonly #lost = new Map<string, string>();
  /** Whether it has reported since an executor last ended. The end may have been for want of a driver. */
  #answering = false;
  #targetExecutors: number | undefined;

  constructor(cluster: ClusterState, policy: StandalonePolicy, info: Description) {
    this.#cluster = cluster;
    this.#policy = policy;
    this.#failures = new FailureStreak(policy.maxExecutorRetries);
    this.info = info;
    cluster.applications.set(info.id, this);
  }

  /** Gives the reason if it has failed. */
  hear({ targetExecutors, registered, connected, heard }: ApplicationBeat): string | undefined {
    if (!this.#answering || this.#targetExecutors !== targetExecutors) this.#cluster.changed = true;
    this.known = this.#answering = true;
    this.silentMs = 0;
    this.#targetExecutors = targetExecutors;
    this.#failures.noteRegistered(registered);
    for (const containerId of heard) this.#lost.delete(containerId);
    if (!this.#failures.isFatal(connected)) return undefined;
    this.#cluster.end(this, "failed", this.#failures.describe());
    return this.#failures.describe();
  }

  news(): News {
    const lost = Array.from(this.#lost, ([containerId, reason]) => ({ containerId, reason }));
    return { _tag: "News", executors: this.slots.size, cores: coresOf(this.slots), lost, waiting: this.#whyWaiting() };
  }

  grantExecutors(usable: readonly Worker[]): void {
    const want = this.#want();
    if (!this.#answering || this.pausedMs > 0 || want.cores < 1 || want.executors < 1) return;
    const workers = usable.filter((worker) => worker.free.cores > 0).sort((a, b) => b.free.cores - a.free.cores);
    const { id: ownerId, driver, env, executorMemoryBytes: memoryBytes } = this.info;
    const rooms = workers.map((worker) => worker.free);
    for (const [index, executors] of placeExecutors(want, rooms, this.#policy.spreadOut).entries()) {
      for (const cores of executors) {
        const spec = { id: this.#cluster.newContainerId(), ownerId, cores, memoryBytes, env };
        this.#cluster.order(workers[index], this, { ...spec, launch: { _tag: "Executor", driver } });
        this.#cluster.wake(workers[index].info.id);
      }
    }
  }

  status(): JobProgress {
    return statusWhile(this.#whyWaiting());
  }

  adopts({ cores }: ContainerStatus): boolean {
    return this.#want().cores >= cores;
  }

  isVouchedFor(): boolean {
    return this.known && this.slots.size > 0;
  }

  slotEnded(slot: Slot, { outcome, reason }: ContainerExit, lost: boolean): void {
    if (lost) this.#lost.set(slot.id, reason);
    this.#answering = false;
    this.#cluster.wake(this.info.id);
    if (outcome !== "failed") return;
    this.#failures.add(reason);
    if (this.#failures.isAtLimit()) this.pausedMs = FAILURE_PAUSE_MS;
  }

  #want(): ExecutorAllowance {
    const { maxCores, maxExecutors = Infinity, executorCores, executorMemoryBytes } = this.info;
    const cores = (maxCores ?? this.#policy.defaultCores ?? Infinity) - coresOf(this.slots);
    const executors = Math.min(maxExecutors, this.#targetExecutors ?? Infinity) - this.slots.size;
    return { cores, executors, executorCores, executorMemoryBytes };
  }

  #whyWaiting(): string | undefined {
    if (this.slots.size > 0 || this.#targetExecutors === 0) return undefined;
    if (this.#cluster.recovering) return RECOVERING;
    if (!this.#answering) return "Its driver is silent.";
    if (this.pausedMs > 0) return `It pauses before the next executor. ${this.#failures.describe()}`;
    return whyWaiting(this.#cluster, this, "an executor", executorSize(this.info), "earlier applications");
  }
}
