import { hidePasswords, invariant } from "@hibana/core";
import type { ContainerExit, ContainerSpec } from "../agent/container.ts";
import type { DeadNode, JobState, JobStatus } from "./admin.ts";
import { Chronicle } from "./chronicle.ts";
import type { SubmittedDriver } from "./drivers.ts";
import type { ApplicationJob, ClusterJob } from "./job.ts";
import type { MasterCommand } from "./machine.ts";
import { addRoom, describeRoom, emptyTally, fits, type Room, type Tally } from "./placement.ts";
import type { WorkerInfo } from "./protocol.ts";

export const KILLED = "The application was killed on request.";
export const RECOVERING = "A new master is taking over.";

export interface MasterPolicy {
  readonly workerTimeoutMs: number;
  readonly retainedJobs: number;
}

/** A container's share of a worker. It is held from the order to start until the worker reports the end. */
export interface Slot extends Room {
  readonly id: string;
  readonly worker: Worker;
  /** Nothing for a container that only has to go. */
  owner: ClusterJob | undefined;
  /** Set until the worker reports that it has the container. */
  toLaunch?: ContainerSpec;
  /** Why it should be killed. */
  toKill?: string;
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
  readonly free: Tally;
}

export function isUsable(worker: Worker): boolean {
  return worker.known && !worker.draining;
}

/** What every master knows: its workers, their containers and its jobs. Every map is in order of arrival. */
export class ClusterState<Application extends ApplicationJob = ApplicationJob> {
  readonly term: number;
  readonly policy: MasterPolicy;
  readonly workers = new Map<string, Worker>();
  readonly total = emptyTally();
  /** The rack of every host on which a worker has ever registered. */
  readonly racks = new Map<string, string | undefined>();
  readonly drivers = new Map<string, SubmittedDriver>();
  readonly applications = new Map<string, Application>();
  /** Applications whose executors run under another id than their own, by that id. */
  readonly aliases = new Map<string, Application>();
  readonly ended = new Map<string, JobStatus>();
  readonly commands: MasterCommand[] = [];
  readonly chronicle = new Chronicle(this.commands);
  /** Until what earlier leaders saved has reported or timed out, nothing new is placed. */
  recovering = true;
  /** Whether something has happened that may let more be placed. */
  changed = true;
  nextOrder = 0;
  /** Called when a worker has less to give than it had, or has gone. */
  onShrink: ((worker: Worker) => void) | undefined;
  readonly #woken = new Set<string>();
  #nextContainer = 0;

  constructor(term: number, policy: MasterPolicy) {
    this.term = term;
    this.policy = policy;
  }

  /** The live job under whose id workers keep containers and files. */
  ownerOf(ownerId: string): ClusterJob | undefined {
    return this.aliases.get(ownerId) ?? this.applications.get(ownerId) ?? this.drivers.get(ownerId);
  }

  log(text: string): void {
    this.commands.push({ _tag: "Log", text });
  }

  wake(id: string): void {
    if (!this.#woken.has(id)) this.commands.push({ _tag: "Wake", id });
    this.#woken.add(id);
  }

  takeCommands(): readonly MasterCommand[] {
    this.#woken.clear();
    return this.commands.splice(0);
  }

  saveJob(id: string, value: unknown): void {
    this.commands.push({ _tag: "Save", key: `job.${id}`, value });
  }

  addWorker(info: WorkerInfo, restored: boolean): Worker {
    const free = { cores: info.cores, memoryBytes: info.memoryBytes };
    const worker = { info, known: false, restored, draining: false, silentMs: 0, sequence: -1, slots: new Map(), free };
    this.workers.set(info.id, worker);
    this.chronicle.forgetWorker(info.id);
    this.racks.set(info.host, info.rack);
    addRoom(this.total, info);
    return worker;
  }

  removeWorker(worker: Worker, why: string, state: DeadNode["state"] = "dead"): void {
    const { id } = worker.info;
    this.workers.delete(id);
    this.onShrink?.(worker);
    addRoom(this.total, worker.info, -1);
    for (const slot of worker.slots.values())
      this.endSlot(slot, { outcome: "stopped", reason: `its worker ${id} ${why}` }, true);
    invariant(worker.free.cores === worker.info.cores, "a worker without containers has all its cores free");
    // Last, so that no saved driver is ever on a worker that is not saved.
    this.commands.push({ _tag: "Erase", key: `worker.${id}` });
    this.chronicle.bury(worker.info, state, `It ${why}.`);
    this.log(`Worker ${id} ${why}.`);
    this.changed = true;
  }

  newContainerId(): string {
    return `container-${this.term.toString(36)}-${this.#nextContainer++}`;
  }

  hold(slot: Slot): Slot {
    invariant(!slot.worker.slots.has(slot.id), "a container has one slot");
    slot.worker.slots.set(slot.id, slot);
    addRoom(slot.worker.free, slot, -1);
    slot.owner?.slots.add(slot);
    slot.owner?.charge?.(slot, 1);
    if (slot.owner) this.chronicle.noteSlot(slot.owner, slot);
    this.onShrink?.(slot.worker);
    return slot;
  }

  order(worker: Worker, owner: ClusterJob, spec: ContainerSpec): Slot {
    const { id, cores, memoryBytes } = spec;
    if (this.recovering) invariant(worker.restored, "a recovering master only repeats saved orders");
    else invariant(isUsable(worker) && fits(spec, worker.free), "a container goes where there is room");
    return this.hold({ id, cores, memoryBytes, worker, owner, toLaunch: spec });
  }

  release(slot: Slot): void {
    invariant(slot.worker.slots.has(slot.id), "a slot is released once");
    slot.worker.slots.delete(slot.id);
    addRoom(slot.worker.free, slot);
    disown(slot);
    this.changed = true;
  }

  endSlot(slot: Slot, exit: ContainerExit, lost = false): void {
    const { owner } = slot;
    this.release(slot);
    owner?.slotEnded(slot, exit, lost);
  }

  kill(slot: Slot, reason: string): void {
    slot.toKill ??= reason;
    slot.toLaunch = undefined;
    this.wake(slot.worker.info.id);
  }

  /** Records a job's end. Its containers are killed, and hold their shares until they are gone. */
  end(job: ClusterJob, state: JobState, detail = ""): void {
    const { kind, info } = job;
    const { id } = info;
    const live = this.drivers.get(id) === job ? this.drivers : this.applications;
    invariant(live.get(id) === job, "a job ends once");
    live.delete(id);
    // The detail may quote the end of a log.
    this.recordEnd(this.chronicle.endedStatus(job, { state, detail: hidePasswords(detail) }));
    this.chronicle.forget(id);
    for (const slot of job.slots) {
      disown(slot);
      this.kill(slot, `its ${kind} ended`);
    }
    if (kind === "driver") this.commands.push({ _tag: "DropArchive", driverId: id });
    else this.wake(id);
    for (const oldest of this.ended.keys().take(Math.max(0, this.ended.size - this.policy.retainedJobs))) {
      this.ended.delete(oldest);
      this.commands.push({ _tag: "Erase", key: `job.${oldest}` });
    }
    job.retired?.();
  }

  /** It may replace an earlier record. */
  recordEnd(status: JobStatus): void {
    this.ended.set(status.id, status);
    this.saveJob(status.id, { _tag: "Ended", order: this.nextOrder++, status });
    this.log(`${status.id} has ended as ${status.state}. ${status.detail.split("\n")[0]}`);
  }

  /** Gives a new application its place in the order of arrival. */
  admit({ id, name, about }: ClusterJob["info"], arrival: string): number {
    const { chronicle } = this;
    chronicle.note(id, { about, startTime: this.ended.get(id)?.startTime ?? chronicle.nowMs });
    if (about?.driverId && this.drivers.has(about.driverId)) chronicle.introduce(about.driverId, about);
    this.ended.delete(id);
    this.log(`${id} (${name}) ${arrival}.`);
    return this.nextOrder++;
  }

  /** Why an application that has ended may not register again. One that was only silent for a while may. */
  whyEnded(id: string): string | undefined {
    const ended = this.ended.get(id);
    return ended && ended.state !== "lost" ? ended.detail || "The application has finished." : undefined;
  }

  /** Why a driver's heartbeat is refused: its id is another's, or it is new and could never have an executor. */
  whyRefused({ id, driver }: ClusterJob["info"], executor: Room, overCap?: string): string | undefined {
    const known = this.applications.get(id)?.info;
    if (known)
      return known.driver?.token === driver?.token ? undefined : `Another application already has the id ${id}.`;
    const settings = '"executor.cores" or "executor.memory"';
    return this.whyEnded(id) ?? overCap ?? this.tooLarge("an executor", executor, settings);
  }

  /** Says so if there are workers, and none would be large enough even if it were idle. */
  tooLarge(what: string, need: Room, settings?: string): string | undefined {
    if (this.workers.size === 0 || this.workers.values().some((worker) => fits(need, worker.info))) return undefined;
    const sizes = new Set(this.workers.values().map((worker) => describeRoom(worker.info)));
    const offered = [...sizes].slice(0, 3).join("; ");
    const advice = settings ? ` Lower ${settings}.` : "";
    return `No worker is large enough for ${what} of ${describeRoom(need)}: they offer ${offered}.${advice}`;
  }
}

function disown(slot: Slot): void {
  slot.owner?.slots.delete(slot);
  slot.owner?.charge?.(slot, -1);
  slot.owner = undefined;
}
