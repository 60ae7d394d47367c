import { addRoom, ClusterState, fits, type MasterPolicy, type Room, type Worker } from "@hibana/cluster";
import { invariant } from "@hibana/core";
import type { Subscriber } from "./subscriber.ts";

export interface MesosPolicy extends MasterPolicy {
  /** By role. Any other weighs 1. */
  readonly weights: ReadonlyMap<string, number>;
  readonly offerTimeoutMs: number;
}

export interface OpenOffer extends Room {
  readonly id: string;
  readonly agent: Worker;
  readonly framework: Subscriber;
  ageMs: number;
}

export function isExecutor(task: Room): boolean {
  return task.memoryBytes > 0;
}

/** The cluster, and what of it is on offer. */
export class OfferBook {
  readonly cluster: ClusterState<Subscriber>;
  readonly policy: MesosPolicy;
  /** An agent is in one offer at a time. */
  readonly offers = new Map<Worker, OpenOffer>();
  #nextOffer = 0;

  constructor(term: number, policy: MesosPolicy) {
    this.cluster = new ClusterState(term, policy);
    this.cluster.onShrink = (agent) => this.review(agent);
    this.policy = policy;
  }

  /** Offers all that is free on the agent. The id bears the term, so no other leader honours it. */
  offer(agent: Worker, framework: Subscriber): void {
    invariant(!this.offers.has(agent), "an agent is in one offer at a time");
    framework.lastOffer = this.#nextOffer++;
    const id = `offer-${this.cluster.term.toString(36)}-${framework.lastOffer}`;
    const offer = { id, agent, framework, ...agent.free, ageMs: 0 };
    this.offers.set(agent, offer);
    framework.offers.set(id, offer);
    for (const { allocated } of [framework, framework.role]) addRoom(allocated, offer);
    this.cluster.wake(framework.info.id);
  }

  /** The offer has been answered or rescinded. */
  withdraw(offer: OpenOffer): void {
    const { agent, framework } = offer;
    invariant(this.offers.get(agent) === offer, "an offer is withdrawn once");
    this.offers.delete(agent);
    framework.offers.delete(offer.id);
    for (const { allocated } of [framework, framework.role]) addRoom(allocated, offer, -1);
    this.cluster.changed = true;
  }

  /** Rescinds an offer whose agent drains or has gone, or whose room a submitted driver has taken. */
  review(agent: Worker): void {
    const offer = this.offers.get(agent);
    if (offer && (agent.draining || !this.cluster.workers.has(agent.info.id) || !fits(offer, agent.free)))
      this.withdraw(offer);
  }
}
