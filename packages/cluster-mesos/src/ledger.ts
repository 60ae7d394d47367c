import {
  addRoom,
  CommonLedger,
  type CommonPolicy,
  type ContainerExit,
  type ContainerStatus,
  type Driver,
  Drivers,
  fits,
  type JobStatus,
  type Room,
  type Slot,
  type Worker,
} from "@hibana/cluster";
import type { FrameworkInfo, Saved, Update } from "./protocol.ts";

export interface Policy extends CommonPolicy {
  /** By role. Any other weighs 1. */
  readonly weights: ReadonlyMap<string, number>;
  readonly offerTimeoutMs: number;
}

export type Job = Framework | Driver<Framework>;
export type Agent = Worker<Job>;

export interface Tallies {
  /** What tasks hold. */
  readonly used: { cores: number; memoryBytes: number };
  /** That, and what is on offer. */
  readonly allocated: { cores: number; memoryBytes: number };
}

function emptyTallies(): Tallies {
  return { used: { cores: 0, memoryBytes: 0 }, allocated: { cores: 0, memoryBytes: 0 } };
}

export interface Role extends Tallies {
  readonly weight: number;
}

export interface OpenOffer extends Room {
  readonly id: string;
  readonly agent: Agent;
  readonly framework: Framework;
  ageMs: number;
}

/** Hides an agent for as long as it has no more to offer than was declined. */
export interface Filter extends Room {
  remainingMs: number;
}

export interface Framework extends Tallies {
  readonly kind: "framework";
  readonly info: FrameworkInfo;
  readonly role: Role;
  /** Its tasks. */
  readonly slots: Set<Slot<Job>>;
  readonly offers: Map<string, OpenOffer>;
  readonly filters: Map<Agent, Filter>;
  /** The latest state of each task, until the framework acknowledges it. */
  readonly updates: Map<string, Update>;
  /** Of its latest call to this leader, or -1. */
  sequence: number;
  wantsOffers: boolean;
  /** When it last got an offer, counted in offers, so that equal frameworks take turns. */
  lastOffer: number;
  silentMs: number;
}

export function isExecutor(task: Room): boolean {
  return task.memoryBytes > 0;
}

function count(tally: keyof Tallies, room: Room, framework: Framework, sign: 1 | -1): void {
  addRoom(framework[tally], room, sign);
  addRoom(framework.role[tally], room, sign);
}

/** What the master knows. */
export class Ledger extends CommonLedger<Job, Saved, Policy> {
  readonly frameworks = new Map<string, Framework>();
  readonly drivers: Drivers<Framework> = new Drivers(this);
  /** An agent is in one offer at a time. */
  readonly offers = new Map<Agent, OpenOffer>();
  #nextOffer = 0;

  add(info: FrameworkInfo): Framework {
    const peer = this.frameworks.values().find((other) => other.info.role === info.role);
    const framework: Framework = {
      kind: "framework",
      info,
      role: peer?.role ?? { weight: this.policy.weights.get(info.role) ?? 1, ...emptyTallies() },
      ...emptyTallies(),
      slots: new Set(),
      offers: new Map(),
      filters: new Map(),
      updates: new Map(),
      sequence: -1,
      wantsOffers: false,
      lastOffer: -1,
      silentMs: 0,
    };
    this.frameworks.set(info.id, framework);
    return framework;
  }

  end(framework: Framework, state: JobStatus["state"], detail: string): void {
    const { id, name } = framework.info;
    this.frameworks.delete(id);
    this.changed = true;
    for (const offer of framework.offers.values()) this.withdraw(offer);
    this.retire(framework, { id, kind: "application", name, state, detail });
  }

  /** Offers all that is free on the agent. The id bears the term, so no other leader honours it. */
  offer(agent: Agent, framework: Framework): void {
    framework.lastOffer = this.#nextOffer++;
    const offer = {
      id: `offer-${this.term.toString(36)}-${framework.lastOffer}`,
      agent,
      framework,
      ...agent.free,
      ageMs: 0,
    };
    this.offers.set(agent, offer);
    framework.offers.set(offer.id, offer);
    count("allocated", offer, framework, 1);
    this.wake(framework.info.id);
  }

  /** The offer has been answered or rescinded. */
  withdraw(offer: OpenOffer): void {
    this.offers.delete(offer.agent);
    offer.framework.offers.delete(offer.id);
    count("allocated", offer, offer.framework, -1);
    this.changed = true;
  }

  rescindOn(agent: Agent): void {
    const offer = this.offers.get(agent);
    if (offer) this.withdraw(offer);
  }

  post(framework: Framework, update: Update): void {
    framework.updates.set(update.taskId, update);
    this.wake(framework.info.id);
  }

  /** A submitted driver may take what is on offer. */
  override hold(slot: Slot<Job>): Slot<Job> {
    super.hold(slot);
    const offer = this.offers.get(slot.worker);
    if (offer && !fits(offer, slot.worker.free)) this.withdraw(offer);
    return slot;
  }

  override removeWorker(agent: Agent, why: string): void {
    this.rescindOn(agent);
    super.removeWorker(agent, why);
  }

  adopterOf({ ownerId }: ContainerStatus): Job | undefined {
    return this.frameworks.get(ownerId);
  }

  isLive(ownerId: string): boolean {
    return this.frameworks.has(ownerId) || this.drivers.byId.has(ownerId);
  }

  override slotConfirmed({ id }: Slot<Job>, owner: Job): void {
    if (owner.kind === "framework") this.post(owner, { taskId: id, state: "running", reason: "" });
  }

  slotEnded(slot: Slot<Job>, owner: Job, exit: ContainerExit, lost: boolean): void {
    if (owner.kind === "driver") {
      this.drivers.ended(owner, exit);
      return;
    }
    this.post(owner, { taskId: slot.id, state: lost ? "lost" : exit.outcome, reason: exit.reason });
    // The framework may have died with its executor, and could not then give these back.
    for (const other of isExecutor(slot) && !lost ? slot.worker.slots.values() : [])
      if (other.owner === owner && !isExecutor(other)) this.kill(other, "its executor ended");
  }

  protected override charge(room: Room, owner: Job, sign: 1 | -1): void {
    if (owner.kind === "driver") return;
    count("used", room, owner, sign);
    count("allocated", room, owner, sign);
  }
}
