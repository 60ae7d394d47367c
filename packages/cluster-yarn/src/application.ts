import {
  type ApplicationJob,
  addRoom,
  type ContainerExit,
  type ContainerStatus,
  DRIVER_VARIABLE,
  emptyTally,
  endOfRun,
  type JobProgress,
  KILLED,
  ON_REQUEST,
  RECOVERING,
  RESTART_PAUSE_MS,
  type Room,
  type Slot,
  type Tally,
  type Worker,
} from "@hibana/cluster";
import { hidePasswords, invariant } from "@hibana/core";
import { Asks } from "./asks.ts";
import { obstacleTo } from "./assignment.ts";
import type { CapacityBook } from "./capacity.ts";
import {
  type ApplicationRecord,
  type ApplicationStanding,
  ATTEMPT_VARIABLE,
  type Completion,
  type Description,
} from "./protocol.ts";
import type { Queue } from "./queues.ts";

/** For how many worker timeouts an application master may be silent. It is a process that has yet to start. */
const MASTER_PATIENCE = 4;

/** An application as the resource manager sees it. Its slots are its master's container and its executors'. */
export class YarnApplication implements ApplicationJob {
  /** It is a driver if that runs in the application master's container. */
  readonly kind: "driver" | "application";
  readonly info: Description;
  readonly queue: Queue;
  /** What its user holds in its queue. */
  readonly usedByUser: Tally;
  readonly slots = new Set<Slot>();
  /** Grants that its master has not acknowledged. */
  readonly undelivered = new Set<Slot>();
  readonly completed = new Map<string, Completion>();
  /** Set while its master is registered. */
  ownerId: string | undefined;
  /** Of its master's latest call to this leader. */
  sequence = -1;
  executorSize: Room;
  asks = new Asks();
  /** How long its requests have waited, and how long of that within its queue's guarantee. */
  waitedMs = 0;
  starvedMs = 0;
  pausedMs = 0;
  isKilled = false;
  silentMs = 0;
  masterSilentMs = 0;
  readonly #book: CapacityBook;
  readonly #order: number;
  #lastMaster: Slot | undefined;
  #failedAttempts = 0;
  #lastFailure = "";

  constructor(book: CapacityBook, info: Description, queue: Queue, order: number) {
    this.kind = info.launch._tag === "Driver" ? "driver" : "application";
    this.info = info;
    this.queue = queue;
    this.usedByUser = queue.members.values().find((peer) => peer.info.user === info.user)?.usedByUser ?? emptyTally();
    this.executorSize = book.rounded(info.executor);
    this.#book = book;
    this.#order = order;
    book.cluster.applications.set(info.id, this);
    queue.members.add(this);
  }

  /** Its master's container, while it holds one. */
  get master(): Slot | undefined {
    return this.#lastMaster?.owner && this.#lastMaster;
  }

  get queueName(): string {
    return this.queue.path;
  }

  get #executors(): number {
    return this.slots.size - (this.master ? 1 : 0);
  }

  restore({ failedAttempts, placed, ownerId }: ApplicationRecord): void {
    const node = placed && this.#book.cluster.workers.get(placed.workerId);
    this.#failedAttempts = failedAttempts;
    this.register(ownerId, "");
    if (placed && node) this.startMasterOn(node, placed.containerId);
    this.wakeMaster();
  }

  save(): void {
    const { info: description, master, ownerId } = this;
    const placed = master && { workerId: master.worker.info.id, containerId: master.id };
    const attempts = { failedAttempts: this.#failedAttempts, placed, ownerId, killed: this.isKilled };
    const record: ApplicationRecord = { _tag: "Application", order: this.#order, description, ...attempts };
    this.#book.cluster.saveJob(description.id, record);
  }

  startMasterOn(node: Worker, id: string): void {
    invariant(!this.master, "an application has one master at a time");
    const { id: ownerId, master, launch } = this.info;
    const env = { [ATTEMPT_VARIABLE]: `${ownerId} ${id}`, [DRIVER_VARIABLE]: ownerId };
    const spec = { id, ownerId, ...this.#book.rounded(master), env, launch };
    this.#lastMaster = this.#book.cluster.order(node, this, spec);
    this.masterSilentMs = 0;
  }

  wakeMaster(): void {
    if (this.master) this.#book.cluster.wake(this.master.id);
  }

  /** Forgets the registered master's requests and kills its executors. With an `ownerId`, registers another. */
  register(ownerId: string | undefined, reason: string): void {
    const { cluster } = this.#book;
    for (const slot of this.slots) if (slot !== this.master) cluster.kill(slot, reason);
    if (this.ownerId !== undefined) cluster.aliases.delete(this.ownerId);
    if (ownerId !== undefined) cluster.aliases.set(ownerId, this);
    this.undelivered.clear();
    Object.assign(this, { ownerId, sequence: -1, asks: new Asks() });
  }

  standing(): ApplicationStanding {
    const executors = this.#executors;
    const restart = this.pausedMs > 0 ? `It starts again, as ${this.#lastFailure}` : undefined;
    const obstacle = this.#book.cluster.recovering ? RECOVERING : (restart ?? obstacleTo(this.#book, this));
    const settled = obstacle !== undefined || (this.sequence >= 0 && this.asks.count === 0);
    return { executors, settled, waiting: executors === 0 ? obstacle : undefined };
  }

  status(): JobProgress {
    const { master, queue } = this;
    const { waiting } = this.standing();
    const place = `It is in queue ${queue.path}${master ? `, with its master on ${master.worker.info.id}` : ""}.`;
    return { state: master && (this.kind === "driver" || !waiting) ? "running" : "waiting", detail: waiting ?? place };
  }

  /** A hosted driver counts as killed only once it has ended. */
  kill(): void {
    this.isKilled = true;
    if (this.kind === "driver" && this.master) {
      this.save();
      this.#book.cluster.kill(this.master, ON_REQUEST);
    } else this.#book.cluster.end(this, "killed", KILLED);
  }

  adopts({ ownerId }: ContainerStatus): boolean {
    return ownerId === this.ownerId;
  }

  /** A hosted master is silent whenever its driver is busy or has no context. Its node tells when it ends. */
  isVouchedFor(): boolean {
    return this.kind === "driver" || this.#book.cluster.recovering || this.#executors > 0;
  }

  tick(elapsedMs: number): void {
    const { cluster, policy } = this.#book;
    if (this.asks.count > 0 && !cluster.recovering) this.waitedMs += elapsedMs;
    this.masterSilentMs += elapsedMs;
    if (this.masterSilentMs > policy.workerTimeoutMs) this.asks = new Asks();
    if (this.kind === "application" && this.master && this.masterSilentMs > MASTER_PATIENCE * policy.workerTimeoutMs)
      cluster.kill(this.master, "it was silent for too long");
  }

  charge(slot: Slot, sign: 1 | -1): void {
    for (const queue of this.queue.lineage) addRoom(queue.used, slot, sign);
    addRoom(this.usedByUser, slot, sign);
    if (sign < 0) this.undelivered.delete(slot);
  }

  slotConfirmed(slot: Slot): void {
    if (slot !== this.master) this.wakeMaster();
  }

  slotEnded(slot: Slot, exit: ContainerExit, lost: boolean): void {
    if (slot === this.#lastMaster) this.#attemptEnded(exit, lost);
    else this.completed.set(slot.id, { containerId: slot.id, exit, lost });
    this.wakeMaster();
  }

  retired(): void {
    this.queue.members.delete(this);
    this.register(undefined, "its application ended");
  }

  #attemptEnded(exit: ContainerExit, lost: boolean): void {
    const { outcome, reason } = exit;
    const { cluster } = this.#book;
    const { maxAttempts = Infinity } = this.info;
    const isHosted = this.kind === "driver";
    // A hosted driver's work may not be safe to repeat, so there even the loss of a node counts.
    if (outcome === "failed" || isHosted) this.#failedAttempts++;
    if (this.isKilled || (outcome === "finished" && isHosted) || this.#failedAttempts >= maxAttempts) {
      const because = `Attempt ${maxAttempts} of ${maxAttempts} of its application master ended because ${reason}`;
      const { state, detail } = isHosted
        ? endOfRun(cluster, this, exit, because, lost)
        : ({ state: "failed", detail: because } as const);
      cluster.end(this, state, detail);
    } else {
      if (isHosted) cluster.chronicle.introduce(this.info.id, undefined);
      this.register(undefined, "its application master was lost");
      this.#lastFailure = hidePasswords(reason);
      this.pausedMs = outcome === "failed" && isHosted ? RESTART_PAUSE_MS : 0;
      this.save();
    }
  }
}
