import type { ContainerExit, ContainerSpec, ContainerStatus } from "../agent/container.ts";
import type { JobStatus, NodeStatus, Verdict } from "./admin.ts";
import type { MasterCommand } from "./machine.ts";
import { describeRoom, fits, type Room } from "./placement.ts";
import type { CommonRecord, WorkerInfo } from "./protocol.ts";

export interface CommonPolicy {
  readonly workerTimeoutMs: number;
  readonly retainedJobs: number;
}

/** A container's share of a worker. It is held from the order to start until the worker reports the end. */
export interface Slot<Owner> extends Room {
  readonly id: string;
  readonly worker: Worker<Owner>;
  /** Nothing for a container that only has to go. */
  owner: Owner | undefined;
  /** Set until the worker reports that it has the container. */
  toLaunch: ContainerSpec | undefined;
  /** Why it should be killed. */
  toKill: string | undefined;
}

export interface Worker<Owner> {
  readonly info: WorkerInfo;
  /** Whether it has reported under this term, so that its containers are known and no older master can add any. */
  known: boolean;
  /** Whether an earlier leader registered it, so that the executors in its first report are rightly there. */
  restored: boolean;
  draining: boolean;
  silentMs: number;
  sequence: number;
  readonly slots: Map<string, Slot<Owner>>;
  readonly free: { cores: number; memoryBytes: number };
}

export interface Holder<Owner> {
  readonly slots: Set<Slot<Owner>>;
}

export function coresOf(job: { readonly slots: ReadonlySet<Room> }): number {
  return job.slots.values().reduce((sum, slot) => sum + slot.cores, 0);
}

export function addRoom(sum: { cores: number; memoryBytes: number }, room: Room, times = 1): void {
  sum.cores += times * room.cores;
  sum.memoryBytes += times * room.memoryBytes;
}

export function isUsable(worker: Worker<unknown>): boolean {
  return worker.known && !worker.draining;
}

/** The books that every master keeps: its workers, their containers, and the jobs that have ended. */
export abstract class CommonLedger<Owner extends Holder<Owner>, Saved, Policy extends CommonPolicy = CommonPolicy> {
  readonly term: number;
  readonly policy: Policy;
  /** Like every map here, it is in order of arrival. */
  readonly workers = new Map<string, Worker<Owner>>();
  readonly total = { cores: 0, memoryBytes: 0 };
  readonly ended = new Map<string, JobStatus>();
  readonly commands: MasterCommand<Saved | CommonRecord>[] = [];
  /** Whether something has happened that may let more be placed. */
  changed = true;
  nextOrder = 0;
  readonly #woken = new Set<string>();
  #nextContainer = 0;

  constructor(term: number, policy: Policy) {
    this.term = term;
    this.policy = policy;
  }

  /** Who may keep a container that an earlier leader ordered. */
  abstract adopterOf(container: ContainerStatus): Owner | undefined;
  /** Whether workers should keep this owner's files. */
  abstract isLive(ownerId: string): boolean;
  /** The slot has been released. `lost` means that its worker has gone, so that nobody else will say so. */
  abstract slotEnded(slot: Slot<Owner>, owner: Owner, exit: ContainerExit, lost: boolean): void;
  /** The worker has reported the container for the first time. */
  slotConfirmed(_slot: Slot<Owner>, _owner: Owner): void {}
  /** The slot counts against its owner from now on, or no longer. */
  protected charge(_slot: Slot<Owner>, _owner: Owner, _sign: 1 | -1): void {}

  log(text: string): void {
    this.commands.push({ _tag: "Log", text });
  }

  wake(id: string): void {
    if (!this.#woken.has(id)) this.commands.push({ _tag: "Wake", id });
    this.#woken.add(id);
  }

  takeCommands(): readonly MasterCommand<Saved | CommonRecord>[] {
    this.#woken.clear();
    return this.commands.splice(0);
  }

  saveJob(id: string, value: Saved | CommonRecord): void {
    this.commands.push({ _tag: "Save", key: `job.${id}`, value });
  }

  /** Takes in what earlier leaders saved: workers first, and then jobs in their order. */
  restore(saved: readonly (CommonRecord | (Saved & { order: number }))[], restoreJob: (record: Saved) => void): void {
    const orderOf = (record: object): number => (record as { order?: number }).order ?? -1;
    for (const record of saved.toSorted((a, b) => orderOf(a) - orderOf(b))) {
      const common = record as CommonRecord;
      if (common._tag === "Worker") this.wake(this.addWorker(common.info, true).info.id);
      else if (common._tag === "Ended") this.ended.set(common.status.id, common.status);
      else restoreJob(record as Saved);
      this.nextOrder = orderOf(record) + 1;
    }
  }

  /** Whether a worker that an earlier leader knew has neither reported nor timed out. */
  awaitsWorkers(): boolean {
    return this.workers.values().some((worker) => worker.restored);
  }

  addWorker(info: WorkerInfo, restored: boolean): Worker<Owner> {
    const free = { cores: info.cores, memoryBytes: info.memoryBytes };
    const worker = { info, known: false, restored, draining: false, silentMs: 0, sequence: -1, slots: new Map(), free };
    this.workers.set(info.id, worker);
    addRoom(this.total, info);
    return worker;
  }

  removeWorker(worker: Worker<Owner>, why: string): void {
    const { id } = worker.info;
    this.workers.delete(id);
    addRoom(this.total, worker.info, -1);
    for (const slot of worker.slots.values())
      this.endSlot(slot, { outcome: "stopped", reason: `its worker ${id} ${why}` }, true);
    // Last, so that no saved driver is ever on a worker that is not saved.
    this.commands.push({ _tag: "Erase", key: `worker.${id}` });
    this.log(`Worker ${id} ${why}.`);
    this.changed = true;
  }

  /** Completes "It …", for whoever has timed out. */
  get silence(): string {
    return `was silent for ${this.policy.workerTimeoutMs / 1000} s`;
  }

  ageWorkers(elapsedMs: number): void {
    for (const worker of this.workers.values()) {
      worker.silentMs += elapsedMs;
      if (worker.silentMs > this.policy.workerTimeoutMs) this.removeWorker(worker, this.silence);
    }
  }

  shortenPause(job: { pausedMs: number }, elapsedMs: number): void {
    if (job.pausedMs > 0 && job.pausedMs <= elapsedMs) this.changed = true;
    job.pausedMs = Math.max(0, job.pausedMs - elapsedMs);
  }

  newContainerId(): string {
    return `container-${this.term.toString(36)}-${this.#nextContainer++}`;
  }

  hold(slot: Slot<Owner>): Slot<Owner> {
    slot.worker.slots.set(slot.id, slot);
    addRoom(slot.worker.free, slot, -1);
    slot.owner?.slots.add(slot);
    if (slot.owner) this.charge(slot, slot.owner, 1);
    return slot;
  }

  order(worker: Worker<Owner>, owner: Owner, spec: ContainerSpec): Slot<Owner> {
    const { id, cores, memoryBytes } = spec;
    return this.hold({ id, cores, memoryBytes, worker, owner, toLaunch: spec, toKill: undefined });
  }

  release(slot: Slot<Owner>): void {
    slot.worker.slots.delete(slot.id);
    addRoom(slot.worker.free, slot);
    this.#disown(slot);
    this.changed = true;
  }

  endSlot(slot: Slot<Owner>, exit: ContainerExit, lost = false): void {
    const { owner } = slot;
    this.release(slot);
    if (owner) this.slotEnded(slot, owner, exit, lost);
  }

  kill(slot: Slot<Owner>, reason: string): void {
    slot.toKill ??= reason;
    slot.toLaunch = undefined;
    this.wake(slot.worker.info.id);
  }

  /** Records a job's end. Its containers are killed, and hold their shares until they are gone. */
  retire(job: Owner, ending: Omit<JobStatus, "cores">): void {
    const { id, kind, state, detail } = ending;
    const status = { ...ending, cores: 0 };
    this.ended.set(id, status);
    this.saveJob(id, { _tag: "Ended", order: this.nextOrder++, status });
    this.log(`${id} has ended as ${state}. ${detail.split("\n")[0]}`);
    for (const slot of job.slots) {
      this.#disown(slot);
      this.kill(slot, `its ${kind} ended`);
    }
    if (kind === "driver") this.commands.push({ _tag: "DropArchive", driverId: id });
    else this.wake(id);
    for (const oldest of this.ended.keys().take(Math.max(0, this.ended.size - this.policy.retainedJobs))) {
      this.ended.delete(oldest);
      this.commands.push({ _tag: "Erase", key: `job.${oldest}` });
    }
  }

  /** Why an application that has ended may not register again. One that was only silent for a while may. */
  whyEnded(id: string): string | undefined {
    const ended = this.ended.get(id);
    return ended && ended.state !== "lost" ? ended.detail || "The application has finished." : undefined;
  }

  /** The answer to a request to kill a job, given whether it was live before and is so still. */
  killVerdict(id: string, wasLive: boolean): Verdict {
    if (wasLive) return { accepted: true, message: this.isLive(id) ? `${id} is being killed.` : `${id} was killed.` };
    const state = this.ended.get(id)?.state;
    return {
      accepted: false,
      message: state ? `${id} has already ended as ${state}.` : `The master knows of no ${id}.`,
    };
  }

  /** Says so if there are workers, and none would be large enough even if it were idle. */
  tooLarge(what: string, need: Room): string | undefined {
    if (this.workers.size === 0 || this.workers.values().some((worker) => fits(need, worker.info))) return undefined;
    const sizes = new Set(this.workers.values().map((worker) => describeRoom(worker.info)));
    const offered = [...sizes].slice(0, 3).join("; ");
    return `No worker is large enough for ${what} of ${describeRoom(need)}: they offer ${offered}.`;
  }

  whyWaiting(what: string, need: Room, holders = "earlier applications"): string {
    if (this.workers.size === 0) return "The cluster has no workers.";
    return this.tooLarge(what, need) ?? `No worker has ${describeRoom(need)} free for ${what}: ${holders} hold them.`;
  }

  nodes(): NodeStatus[] {
    return Array.from(this.workers.values(), ({ info: { id, host, cores, memoryBytes }, known, draining, free }) => ({
      id,
      host,
      state: !known ? "unknown" : draining ? "draining" : "alive",
      cores,
      memoryBytes,
      coresUsed: cores - free.cores,
      memoryUsedBytes: memoryBytes - free.memoryBytes,
    }));
  }

  #disown(slot: Slot<Owner>): void {
    slot.owner?.slots.delete(slot);
    if (slot.owner) this.charge(slot, slot.owner, -1);
    slot.owner = undefined;
  }
}
