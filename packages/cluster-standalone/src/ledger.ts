import type { ContainerSpec, JobStatus, MasterCommand, Submission } from "@hibana/cluster";
import { describeRoom, fits, type Room } from "./placement.ts";
import type { Description, Saved, WorkerInfo } from "./protocol.ts";

export interface Policy {
  readonly workerTimeoutMs: number;
  readonly spreadOut: boolean;
  readonly defaultCores: number | undefined;
  readonly maxExecutorRetries: number;
  readonly retainedJobs: number;
}

/** A container's share of a worker. It is held from the order to start until the worker reports the end. */
export interface Slot extends Room {
  readonly id: string;
  readonly worker: Worker;
  /** Nothing for a container that only has to go. */
  owner: Application | Driver | undefined;
  /** Set until the worker reports that it has the container. */
  toLaunch: ContainerSpec | undefined;
  /** Why it should be killed. */
  toKill: string | undefined;
}

export interface Worker {
  readonly info: WorkerInfo;
  /** Whether it has reported under this term, so that its containers are known and no older master can add any. */
  known: boolean;
  /** Whether an earlier leader registered it, so that the executors in its first report are rightly there. */
  restored: boolean;
  draining: boolean;
  silentMs: number;
  sequence: number;
  readonly slots: Map<string, Slot>;
  readonly free: { cores: number; memoryBytes: number };
}

export interface Application {
  readonly kind: "application";
  readonly order: number;
  readonly description: Description;
  readonly slots: Set<Slot>;
  /** Whether it has reported to this leader. */
  known: boolean;
  /** Whether it has reported since an executor last ended. The end may have been for want of a driver. */
  answering: boolean;
  silentMs: number;
  /** Time until it may have more executors. */
  pausedMs: number;
  targetExecutors: number | undefined;
  registered: number;
  /** Abnormal exits since an executor last reached the driver. */
  failures: number;
  lastFailure: string;
  /** Reasons by container, until the driver has heard them. */
  readonly lost: Map<string, string>;
}

export interface Driver {
  readonly kind: "driver";
  readonly order: number;
  readonly submission: Submission;
  /** One at most. */
  readonly slots: Set<Slot>;
  killed: boolean;
  pausedMs: number;
  lastFailure: string;
}

export function idOf(job: Application | Driver): string {
  return job.kind === "application" ? job.description.id : job.submission.driverId;
}

export function coresOf(job: Application | Driver): number {
  return job.slots.values().reduce((sum, slot) => sum + slot.cores, 0);
}

export function executorSize({ executorCores = 1, executorMemoryBytes }: Description): Room {
  return { cores: executorCores, memoryBytes: executorMemoryBytes };
}

/** What a master knows, and the bookkeeping that every part of it shares. Maps are in order of arrival. */
export class Ledger {
  readonly term: number;
  readonly policy: Policy;
  readonly workers = new Map<string, Worker>();
  readonly applications = new Map<string, Application>();
  readonly drivers = new Map<string, Driver>();
  readonly ended = new Map<string, JobStatus>();
  readonly commands: MasterCommand<Saved>[] = [];
  /** Whether something has happened that may let more be placed. */
  changed = true;
  nextOrder = 0;
  #nextContainer = 0;

  constructor(term: number, policy: Policy) {
    this.term = term;
    this.policy = policy;
  }

  log(text: string): void {
    this.commands.push({ _tag: "Log", text });
  }

  wake(id: string): void {
    if (!this.commands.some((command) => command._tag === "Wake" && command.id === id))
      this.commands.push({ _tag: "Wake", id });
  }

  saveJob(id: string, value: Saved): void {
    this.commands.push({ _tag: "Save", key: `job.${id}`, value });
  }

  newContainerId(): string {
    return `container-${this.term.toString(36)}-${this.#nextContainer++}`;
  }

  hold(slot: Slot): Slot {
    slot.worker.slots.set(slot.id, slot);
    slot.worker.free.cores -= slot.cores;
    slot.worker.free.memoryBytes -= slot.memoryBytes;
    slot.owner?.slots.add(slot);
    return slot;
  }

  order(worker: Worker, owner: Application | Driver, spec: ContainerSpec): Slot {
    const { id, cores, memoryBytes } = spec;
    return this.hold({ id, cores, memoryBytes, worker, owner, toLaunch: spec, toKill: undefined });
  }

  release(slot: Slot): void {
    slot.worker.slots.delete(slot.id);
    slot.worker.free.cores += slot.cores;
    slot.worker.free.memoryBytes += slot.memoryBytes;
    slot.owner?.slots.delete(slot);
    this.changed = true;
  }

  kill(slot: Slot, reason: string): void {
    slot.toKill ??= reason;
    slot.toLaunch = undefined;
    this.wake(slot.worker.info.id);
  }

  /** Its containers are killed, and hold their shares until they are gone. */
  end(job: Application | Driver, state: JobStatus["state"], detail: string): void {
    const id = idOf(job);
    const { name } = job.kind === "application" ? job.description : job.submission;
    const status = { id, kind: job.kind, name, state, detail, cores: 0 };
    (job.kind === "application" ? this.applications : this.drivers).delete(id);
    this.ended.set(id, status);
    this.saveJob(id, { _tag: "Ended", order: this.nextOrder++, status });
    this.log(`${id} has ended as ${state}. ${detail.split("\n")[0]}`);
    for (const slot of job.slots) {
      slot.owner = undefined;
      this.kill(slot, `its ${job.kind} ended`);
    }
    if (job.kind === "driver") this.commands.push({ _tag: "DropArchive", driverId: id });
    else this.wake(id);
    for (const oldest of this.ended.keys().take(Math.max(0, this.ended.size - this.policy.retainedJobs))) {
      this.ended.delete(oldest);
      this.commands.push({ _tag: "Erase", key: `job.${oldest}` });
    }
  }

  /** Says so if there are workers, and none would be large enough even if it were idle. */
  tooLarge(what: string, need: Room): string | undefined {
    const sizes = Array.from(this.workers.values(), (worker) => worker.info);
    if (sizes.length === 0 || sizes.some((size) => fits(need, size))) return undefined;
    const offered = [...new Set(sizes.map(describeRoom))].slice(0, 3).join("; ");
    return `No worker is large enough for ${what} of ${describeRoom(need)}: they offer ${offered}.`;
  }

  whyWaiting(what: string, need: Room): string {
    if (this.workers.size === 0) return "The cluster has no workers.";
    return (
      this.tooLarge(what, need) ??
      `No worker has ${describeRoom(need)} free for ${what}: earlier applications hold them.`
    );
  }
}
