import {
  addRoom,
  dominantShare,
  EPSILON,
  emptyTally,
  fits,
  isUsable,
  type Room,
  type Slot,
  type Tally,
  type Worker,
} from "@hibana/cluster";
import type { YarnApplication } from "./application.ts";
import { type ContainerNeed, needOf, ownLimit } from "./assignment.ts";
import type { CapacityBook } from "./capacity.ts";
import type { Queue } from "./queues.ts";

/** Under this manager, only applications hold slots. */
function ownerOf(slot: Slot): YarnApplication | undefined {
  return slot.owner as YarnApplication | undefined;
}

/** The cluster as it would be if every claim were met. It is worked out afresh at each tick. */
class PreemptionPlan {
  /** Each container to preempt, and the queue that it makes way for. */
  readonly victims = new Map<Slot, Queue>();
  readonly #book: CapacityBook;
  readonly #tallies = new Map<Room, Tally>();

  constructor(book: CapacityBook) {
    this.#book = book;
    for (const node of book.cluster.workers.values())
      for (const slot of node.slots.values()) if (slot.toKill !== undefined) this.#vacate(slot, 1);
  }

  /** Claims room for as many of an application's containers as its queue's guarantee covers. */
  claimFor(application: YarnApplication, { size, count }: ContainerNeed): void {
    const { cluster, doomed, claims } = this.#book;
    // Room that is free comes first, and then that of containers which have had notice already.
    const cost = (node: Worker): number =>
      fits(size, this.#after(node.free)) ? 0 : node.slots.values().some((slot) => doomed.has(slot)) ? 1 : 2;
    const nodes = Map.groupBy(cluster.workers.values().filter(isUsable), cost);
    let left = count;
    for (const node of [0, 1, 2].flatMap((tier) => nodes.get(tier) ?? [])) {
      while (left > 0 && this.#isEntitled(application, size) && this.#makeRoom(application.queue, node, size)) {
        addRoom(this.#after(node.free), size, -1);
        addRoom(this.#after(application.usedByUser), size);
        for (const queue of application.queue.lineage) {
          addRoom(this.#after(queue.used), size);
          addRoom(queue.claimed, size);
        }
        claims.set(node, [...(claims.get(node) ?? []), application]);
        left--;
      }
    }
  }

  /** The planned value of one of the tallies. */
  #after(tally: Room): Tally {
    if (!this.#tallies.has(tally)) this.#tallies.set(tally, { ...tally });
    return this.#tallies.get(tally) as Tally;
  }

  #share(tally: Room, ...more: Room[]): number {
    return dominantShare(this.#book.cluster.total, this.#after(tally), ...more);
  }

  #isEntitled({ queue, usedByUser }: YarnApplication, size: Room): boolean {
    return (
      this.#share(queue.used, size) <= queue.guarantee + EPSILON &&
      this.#share(usedByUser, size) <= queue.userLimit + EPSILON
    );
  }

  #vacate(slot: Slot, sign: 1 | -1): void {
    addRoom(this.#after(slot.worker.free), slot, sign);
    for (const queue of ownerOf(slot)?.queue.lineage ?? []) addRoom(this.#after(queue.used), slot, -sign);
  }

  /** Only an executor goes, and only if its queue is over its guarantee at every level that the claimant's is not in. */
  #mayPreempt(slot: Slot, claimant: Queue): boolean {
    const owner = ownerOf(slot);
    if (!owner || owner.master === slot || slot.toKill !== undefined || this.victims.has(slot)) return false;
    const isOver = (queue: Queue): boolean => this.#share(queue.used) > queue.guarantee + EPSILON;
    return (
      isOver(owner.queue) && owner.queue.lineage.every((queue) => claimant.lineage.includes(queue) || isOver(queue))
    );
  }

  /** Picks victims until the container fits on the node and under every maximum, or else picks none. */
  #makeRoom(claimant: Queue, node: Worker, size: Room): boolean {
    const picked: Slot[] = [];
    const pick = (candidates: () => Iterable<Slot>, isEnough: () => boolean): boolean => {
      if (isEnough()) return true;
      const newestFirst = [...candidates()].reverse();
      const noticed = (slot: Slot): number => this.#book.doomed.get(slot) ?? -1;
      for (const slot of newestFirst.sort((a, b) => noticed(b) - noticed(a))) {
        if (!this.#mayPreempt(slot, claimant)) continue;
        picked.push(slot);
        this.victims.set(slot, claimant);
        this.#vacate(slot, 1);
        if (isEnough()) return true;
      }
      return false;
    };
    const isMade =
      pick(
        () => node.slots.values(),
        () => fits(size, this.#after(node.free)),
      ) &&
      claimant.lineage.every((queue) =>
        pick(
          () => this.#containersUnder(queue),
          () => this.#share(queue.used, size) <= queue.maximum + EPSILON,
        ),
      );
    for (const slot of isMade ? [] : picked) {
      this.victims.delete(slot);
      this.#vacate(slot, -1);
    }
    return isMade;
  }

  #containersUnder(queue: Queue): Iterable<Slot> {
    const members = this.#book.cluster.applications.values().filter((each) => each.queue.lineage.includes(queue));
    return members.flatMap((application) => application.slots);
  }
}

/** What an application needs, if the next container is within its queue's guarantee. */
function rightfulNeed(book: CapacityBook, application: YarnApplication): ContainerNeed | undefined {
  const need = needOf(book, application);
  const { used, guarantee } = application.queue;
  const isWithin = need && dominantShare(book.cluster.total, used, need.size) <= guarantee + EPSILON;
  return isWithin && !ownLimit(book, application, need.size) ? need : undefined;
}

/**
 * Wins guarantees back. Victims get notice, and are killed if they are still in the way after the grace period. The
 * nodes concerned are kept for the claimants meanwhile, or a borrower would take each piece as it came free.
 */
export function preempt(book: CapacityBook, elapsedMs: number, gracePeriodMs: number): void {
  book.claims.clear();
  for (const queue of book.queues.all) Object.assign(queue.claimed, emptyTally());
  let plan: PreemptionPlan | undefined;
  for (const application of book.cluster.applications.values()) {
    const need = rightfulNeed(book, application);
    application.starvedMs = need ? application.starvedMs + elapsedMs : 0;
    // Until then it may only be waiting for the hosts that it prefers.
    if (!need || application.starvedMs <= 2 * book.policy.localityWaitMs) continue;
    plan ??= new PreemptionPlan(book);
    plan.claimFor(application, need);
  }
  const earlier = book.doomed;
  book.doomed = new Map();
  for (const [slot, claimant] of plan?.victims ?? []) {
    const noticeMs = (earlier.get(slot) ?? -elapsedMs) + elapsedMs;
    book.doomed.set(slot, noticeMs);
    if (!earlier.has(slot)) ownerOf(slot)?.wakeMaster();
    if (noticeMs >= gracePeriodMs)
      book.cluster.kill(slot, `it was preempted, to give queue ${claimant.path} its guarantee`);
  }
}
