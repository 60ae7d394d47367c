import { dominantShare, EPSILON, fits, isUsable, type Room, type Worker } from "@hibana/cluster";
import { isExecutor, type OfferBook } from "./offers.ts";
import { Subscriber, type Tallies } from "./subscriber.ts";

// Weighted dominant resource fairness: among roles, and then among the frameworks of a role.

/** Negative if `a` has the smaller share, positive if `b` has, with `b` holding so many cores fewer. */
function compareShares(book: OfferBook, by: keyof Tallies, a: Subscriber, b: Subscriber, fewerCores = 0): number {
  const { total } = book.cluster;
  const fewer = { cores: -fewerCores, memoryBytes: 0 };
  const difference =
    a.role === b.role
      ? dominantShare(total, a[by]) - dominantShare(total, b[by], fewer)
      : dominantShare(total, a.role[by]) / a.role.weight - dominantShare(total, b.role[by], fewer) / b.role.weight;
  return Math.abs(difference) < EPSILON ? 0 : difference;
}

/** Offers do not count here: a framework would be asked to give back the very core that it is being offered. */
function outranks(book: OfferBook, rival: Subscriber, holder: Subscriber, fewerCores: number): boolean {
  return compareShares(book, "used", rival, holder, fewerCores) < 0;
}

function wouldLookAt(framework: Subscriber, agent: Worker, room: Room): boolean {
  const filter = framework.filters.get(agent);
  return !filter || !fits(room, filter);
}

/** Whether the rival could use the agent, once those with larger shares had given their cores there back. */
function couldWin(book: OfferBook, rival: Subscriber, agent: Worker): boolean {
  const need = rival.leastOn(agent);
  const freed = { ...agent.free, cores: Math.max(need.cores, agent.free.cores + 1) };
  if (!fits(need, freed) || !wouldLookAt(rival, agent, freed)) return false;
  const given = new Map<Subscriber, number>();
  let cores = agent.free.cores;
  for (const task of agent.slots.values()) {
    if (isExecutor(task) || !(task.owner instanceof Subscriber)) continue;
    given.set(task.owner, (given.get(task.owner) ?? 0) + 1);
    if (task.toKill !== undefined || outranks(book, rival, task.owner, given.get(task.owner) ?? 0)) cores++;
  }
  return cores >= freed.cores;
}

/** Offers each agent's free resources to the framework with the smallest share that has not filtered them. */
export function makeOffers(book: OfferBook): void {
  const hungry = [...book.cluster.applications.values()].filter((framework) => framework.wantsOffers);
  if (hungry.length === 0) return;
  const wide = hungry.filter(({ info }) => info.least.cores > 1);
  for (const agent of book.cluster.workers.values()) {
    if (agent.free.cores < 1 || !isUsable(agent) || book.offers.has(agent)) continue;
    // Cores pile up for an executor that needs several, or busy frameworks would take each back as it came free.
    const savers = wide.filter(
      (rival) => rival.leastOn(agent).cores > agent.free.cores && couldWin(book, rival, agent),
    );
    let poorest: Subscriber | undefined;
    for (const framework of hungry) {
      if (!wouldLookAt(framework, agent, agent.free)) continue;
      if (savers.some((saver) => saver === framework || !outranks(book, framework, saver, 0))) continue;
      const order =
        poorest && (compareShares(book, "allocated", framework, poorest) || framework.lastOffer - poorest.lastOffer);
      if (order === undefined || order < 0) poorest = framework;
    }
    if (poorest) book.offer(agent, poorest);
  }
}

/** The agents on which a core that this framework gave back would go to another. */
export function contestedAgents(book: OfferBook, holder: Subscriber): string[] {
  if (!holder.info.yields) return [];
  const rivals = [...book.cluster.applications.values()].filter(
    (rival) => rival.wantsOffers && rival.offers.size === 0 && outranks(book, rival, holder, 1),
  );
  if (rivals.length === 0) return [];
  const cores = holder.slots.values().filter((task) => !isExecutor(task));
  const contested: string[] = [];
  for (const [agent, tasks] of Map.groupBy(cores, (task) => task.worker)) {
    // A core that is on its way back may settle the matter.
    if (!isUsable(agent) || tasks.some((task) => task.toKill !== undefined)) continue;
    if (rivals.some((rival) => couldWin(book, rival, agent))) contested.push(agent.info.id);
  }
  return contested;
}

/** Tells those who hold what a framework waits for, which they would otherwise hear only at their next heartbeat. */
export function wakeHolders(book: OfferBook, waiter: Subscriber): void {
  if (!waiter.wantsOffers || waiter.offers.size > 0) return;
  for (const holder of book.cluster.applications.values())
    if (holder.used.cores > 0 && contestedAgents(book, holder).length > 0) book.cluster.wake(holder.info.id);
}
