import {
  type ApplicationJob,
  addRoom,
  type ContainerExit,
  type ContainerSpec,
  emptyTally,
  fits,
  type JobProgress,
  RECOVERING,
  type Room,
  type Slot,
  statusWhile,
  type Tally,
  type Worker,
  whyWaiting,
} from "@hibana/cluster";
import { isExecutor, type OfferBook, type OpenOffer } from "./offers.ts";
import type { Call, FrameworkInfo, Response, TaskInfo, Update } from "./protocol.ts";

export interface Tallies {
  /** What tasks hold. */
  readonly used: Tally;
  /** That, and what is on offer. */
  readonly allocated: Tally;
}

/** A framework as the master sees it. Its slots are its tasks. */
export class Subscriber implements ApplicationJob, Tallies {
  readonly kind = "application";
  readonly info: FrameworkInfo;
  readonly role: Tallies & { readonly weight: number };
  readonly used = emptyTally();
  readonly allocated = emptyTally();
  readonly slots = new Set<Slot>();
  readonly offers = new Map<string, OpenOffer>();
  /** Each hides an agent for as long as it has no more to offer than was declined. */
  readonly filters = new Map<Worker, Room & { remainingMs: number }>();
  /** The latest state of each task, until the framework acknowledges it. */
  readonly updates = new Map<string, Update>();
  wantsOffers = false;
  /** When it last got an offer, counted in offers, so that equal frameworks take turns. */
  lastOffer = -1;
  silentMs = 0;
  readonly #book: OfferBook;
  /** Of its latest call to this leader. */
  #sequence = -1;

  constructor(book: OfferBook, info: FrameworkInfo) {
    const peer = book.cluster.applications.values().find((other) => other.info.role === info.role);
    const weight = book.policy.weights.get(info.role) ?? 1;
    this.role = peer?.role ?? { weight, used: emptyTally(), allocated: emptyTally() };
    this.info = info;
    this.#book = book;
    book.cluster.applications.set(info.id, this);
  }

  get queueName(): string {
    return this.info.role;
  }

  hear(call: Call): void {
    const { cluster } = this.#book;
    if (call.sequence <= this.#sequence) return;
    cluster.changed ||= call.revive || call.suppress === this.wantsOffers;
    this.#sequence = call.sequence;
    this.silentMs = 0;
    this.wantsOffers = !call.suppress;
    for (const { taskId, state } of call.acknowledged)
      if (this.updates.get(taskId)?.state === state) this.updates.delete(taskId);
    if (call.revive) this.filters.clear();
    for (const response of call.responses) this.#respond(response);
    const unknown = new Set(call.tasks);
    for (const task of this.slots)
      if (!unknown.delete(task.id) && task.toKill === undefined) cluster.kill(task, "it was released");
    for (const taskId of cluster.recovering ? [] : unknown)
      if (!this.updates.has(taskId))
        this.updates.set(taskId, { taskId, state: "dropped", reason: "the master does not know of it" });
  }

  /** The least that it can do anything with on the agent. */
  leastOn(agent: Worker): Room {
    const isSeated = (task: Slot): boolean => task.owner === this && isExecutor(task);
    return this.info.yields && agent.slots.values().some(isSeated) ? { cores: 1, memoryBytes: 0 } : this.info.least;
  }

  whyWaiting(): string | undefined {
    if (!this.wantsOffers || this.allocated.cores > 0) return undefined;
    if (this.#book.cluster.recovering) return RECOVERING;
    const isDeclined = (agent: Worker): boolean => fits(this.leastOn(agent), agent.free);
    if (this.filters.keys().some(isDeclined)) return "It has declined the resources that are free.";
    const { least, yields } = this.info;
    if (yields && this.slots.size > 0)
      return "No core is free beside its executors: other frameworks or drivers hold them.";
    return whyWaiting(this.#book.cluster, this, "an executor", least, "other frameworks");
  }

  status(): JobProgress {
    return statusWhile(this.whyWaiting());
  }

  adopts(): boolean {
    return true;
  }

  isVouchedFor(): boolean {
    return this.#book.cluster.recovering || this.slots.values().some(isExecutor);
  }

  tick(elapsedMs: number): void {
    for (const [agent, filter] of this.filters) {
      filter.remainingMs -= elapsedMs;
      if (filter.remainingMs <= 0) this.#book.cluster.changed = this.filters.delete(agent);
    }
    for (const offer of this.offers.values()) {
      offer.ageMs += elapsedMs;
      if (offer.ageMs <= this.#book.policy.offerTimeoutMs) continue;
      this.#book.withdraw(offer);
      this.wantsOffers = false;
    }
  }

  charge(slot: Slot, sign: 1 | -1): void {
    for (const tally of [this.used, this.allocated, this.role.used, this.role.allocated]) addRoom(tally, slot, sign);
  }

  slotConfirmed({ id }: Slot): void {
    this.#post({ taskId: id, state: "running", reason: "" });
  }

  slotEnded(slot: Slot, exit: ContainerExit, lost: boolean): void {
    this.#post({ taskId: slot.id, state: lost ? "lost" : exit.outcome, reason: exit.reason });
    // The framework may have died with its executor, and could not then give these back.
    for (const other of isExecutor(slot) && !lost ? slot.worker.slots.values() : [])
      if (other.owner === this && !isExecutor(other)) this.#book.cluster.kill(other, "its executor ended");
  }

  retired(): void {
    this.#book.cluster.changed = true;
    for (const offer of this.offers.values()) this.#book.withdraw(offer);
  }

  #post(update: Update): void {
    this.updates.set(update.taskId, update);
    this.#book.cluster.wake(this.info.id);
  }

  /** An offer is usable once. Tasks that name no standing offer, or do not fit in it, are dropped as unknown. */
  #respond({ offerId, tasks, refuseMs }: Response): void {
    const offer = this.offers.get(offerId);
    if (!offer) return;
    this.#book.withdraw(offer);
    const { agent } = offer;
    const rest = { cores: offer.cores, memoryBytes: offer.memoryBytes };
    for (const task of tasks) {
      if (!fits(task, rest) || agent.slots.has(task.id)) continue;
      addRoom(rest, task, -1);
      this.#book.cluster.order(agent, this, specOf(this.info, task));
      this.#book.cluster.wake(agent.info.id);
    }
    if (refuseMs > 0) this.filters.set(agent, { ...rest, remainingMs: refuseMs });
  }
}

function specOf({ id: ownerId, driver, env }: FrameworkInfo, task: TaskInfo): ContainerSpec {
  return isExecutor(task)
    ? { ...task, ownerId, env, launch: { _tag: "Executor", driver } }
    : { ...task, ownerId, env: {}, launch: { _tag: "Manager" } };
}
