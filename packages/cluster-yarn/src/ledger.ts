import {
  addRoom,
  CommonLedger,
  type CommonPolicy,
  type ContainerExit,
  type ContainerStatus,
  type JobStatus,
  RESTART_PAUSE_MS,
  type Room,
  type Slot,
  type Worker,
  type WorkerInfo,
} from "@hibana/cluster";
import { Asks, type RackOf } from "./asks.ts";
import { type ApplicationRecord, ATTEMPT_VARIABLE, type Completion, type Description, type Saved } from "./protocol.ts";
import { nothing, type Queue, type QueueSettings, QueueTree } from "./queues.ts";

export interface Policy extends CommonPolicy {
  readonly queues: QueueSettings;
  readonly minimumBytes: number;
  readonly maximumAmShare: number;
  readonly localityWaitMs: number;
  /** Without it, nothing is preempted. */
  readonly gracePeriodMs: number | undefined;
}

export type Container = Slot<Application>;
export type Node = Worker<Application>;

export interface Application {
  readonly order: number;
  readonly description: Description;
  readonly queue: Queue;
  /** What its user holds in its queue. */
  readonly usedByUser: { cores: number; memoryBytes: number };
  /** Its master's container and its executors'. */
  readonly slots: Set<Container>;
  master: Container | undefined;
  failedAttempts: number;
  lastFailure: string;
  /** Time until the next attempt may start. */
  pausedMs: number;
  killed: boolean;
  /** Set while its master is registered. */
  ownerId: string | undefined;
  /** Of its master's latest call to this leader, or -1. */
  sequence: number;
  executorSize: Room;
  asks: Asks;
  /** Grants that its master has not acknowledged. */
  readonly undelivered: Set<Container>;
  readonly completed: Map<string, Completion>;
  /** How long its requests have waited, and how long of that within its queue's guarantee. */
  waitedMs: number;
  starvedMs: number;
  clientSilentMs: number;
  masterSilentMs: number;
}

/** Whether the driver runs in the application master's container. */
export function isHosted({ description }: Application): boolean {
  return description.launch._tag === "Driver";
}

export function executorCount({ slots, master }: Application): number {
  return slots.size - (master ? 1 : 0);
}

/** What the resource manager knows. */
export class Ledger extends CommonLedger<Application, Saved, Policy> {
  readonly queues = new QueueTree(this.policy.queues);
  readonly applications = new Map<string, Application>();
  /** Nodes that are kept for these applications, one entry a container, while preemption makes room there. */
  readonly claims = new Map<Node, Application[]>();
  /** Containers that have been given notice, and how long ago. */
  doomed = new Map<Container, number>();
  readonly #byQueue = new Map<Queue, Set<Application>>(this.queues.leaves.map((leaf) => [leaf, new Set()]));
  readonly #byOwner = new Map<string, Application>();
  readonly #racks = new Map<string, string | undefined>();

  readonly rackOf: RackOf = (host) => this.#racks.get(host);

  /** Whether a node on this host has ever registered. */
  knowsHost(host: string): boolean {
    return this.#racks.has(host);
  }

  /** In order of arrival. */
  inQueue(queue: Queue): ReadonlySet<Application> {
    return this.#byQueue.get(queue) ?? new Set();
  }

  rounded({ cores, memoryBytes }: Room): Room {
    const { minimumBytes } = this.policy;
    return { cores, memoryBytes: Math.ceil(memoryBytes / minimumBytes) * minimumBytes };
  }

  add(description: Description, queue: Queue, order: number): Application {
    const peer = this.inQueue(queue)
      .values()
      .find((other) => other.description.user === description.user);
    const application: Application = {
      order,
      description,
      queue,
      usedByUser: peer?.usedByUser ?? nothing(),
      slots: new Set(),
      master: undefined,
      failedAttempts: 0,
      lastFailure: "",
      pausedMs: 0,
      killed: false,
      ownerId: undefined,
      sequence: -1,
      executorSize: this.rounded(description.executor),
      asks: new Asks(),
      undelivered: new Set(),
      completed: new Map(),
      waitedMs: 0,
      starvedMs: 0,
      clientSilentMs: 0,
      masterSilentMs: 0,
    };
    this.applications.set(description.id, application);
    this.#byQueue.get(queue)?.add(application);
    return application;
  }

  save({ order, description, failedAttempts, master, ownerId, killed }: Application): void {
    const placed = master && { workerId: master.worker.info.id, containerId: master.id };
    const record: ApplicationRecord = {
      _tag: "Application",
      order,
      description,
      failedAttempts,
      placed,
      ownerId,
      killed,
    };
    this.saveJob(description.id, record);
  }

  orderMaster(application: Application, node: Node, id: string): void {
    const { id: ownerId, master, launch } = application.description;
    const env = { [ATTEMPT_VARIABLE]: `${ownerId} ${id}` };
    application.master = this.order(node, application, { id, ownerId, ...this.rounded(master), env, launch });
    application.masterSilentMs = 0;
  }

  /** Forgets the registered master's requests and kills its executors. With an `ownerId`, registers another. */
  register(application: Application, ownerId: string | undefined, reason: string): void {
    for (const slot of application.slots) if (slot !== application.master) this.kill(slot, reason);
    if (application.ownerId !== undefined) this.#byOwner.delete(application.ownerId);
    if (ownerId !== undefined) this.#byOwner.set(ownerId, application);
    application.undelivered.clear();
    Object.assign(application, { ownerId, sequence: -1, asks: new Asks() });
  }

  end(application: Application, state: JobStatus["state"], detail: string): void {
    const { id, name } = application.description;
    this.applications.delete(id);
    this.#byQueue.get(application.queue)?.delete(application);
    this.retire(application, { id, kind: isHosted(application) ? "driver" : "application", name, state, detail });
    this.register(application, undefined, "its application ended");
  }

  /** An attempt has ended, or was lost with a node that an earlier leader knew. */
  masterEnded(application: Application, { outcome, reason }: ContainerExit): void {
    const { maxAttempts = Infinity } = application.description;
    // A hosted driver's work may not be safe to repeat, so there even the loss of a node counts.
    if (outcome === "failed" || isHosted(application)) application.failedAttempts++;
    application.master = undefined;
    if (application.killed) this.end(application, "killed", "It was killed on request.");
    else if (outcome === "finished" && isHosted(application)) this.end(application, "finished", "");
    else if (application.failedAttempts >= maxAttempts) {
      const detail = `Attempt ${maxAttempts} of ${maxAttempts} of its application master ended because ${reason}`;
      this.end(application, "failed", detail);
    } else {
      this.register(application, undefined, "its application master was lost");
      application.lastFailure = reason;
      application.pausedMs = outcome === "failed" && isHosted(application) ? RESTART_PAUSE_MS : 0;
      this.save(application);
    }
  }

  override addWorker(info: WorkerInfo, restored: boolean): Node {
    this.#racks.set(info.host, info.rack);
    return super.addWorker(info, restored);
  }

  override release(slot: Container): void {
    if (slot.owner?.master === slot) slot.owner.master = undefined;
    slot.owner?.undelivered.delete(slot);
    this.doomed.delete(slot);
    super.release(slot);
  }

  override endSlot(slot: Container, exit: ContainerExit, lost = false): void {
    const { owner } = slot;
    if (owner?.master === slot) {
      this.release(slot);
      this.masterEnded(owner, exit);
    } else super.endSlot(slot, exit, lost);
  }

  adopterOf({ ownerId }: ContainerStatus): Application | undefined {
    return this.#byOwner.get(ownerId);
  }

  isLive(ownerId: string): boolean {
    return this.applications.has(ownerId) || this.#byOwner.has(ownerId);
  }

  slotEnded({ id: containerId }: Container, owner: Application, exit: ContainerExit, lost: boolean): void {
    owner.completed.set(containerId, { containerId, exit, lost });
    this.wakeMaster(owner);
  }

  override slotConfirmed(slot: Container, owner: Application): void {
    if (slot !== owner.master) this.wakeMaster(owner);
  }

  wakeMaster({ master }: Application): void {
    if (master) this.wake(master.id);
  }

  protected override charge(slot: Container, owner: Application, sign: 1 | -1): void {
    for (const queue of owner.queue.lineage) addRoom(queue.used, slot, sign);
    addRoom(owner.usedByUser, slot, sign);
  }
}
