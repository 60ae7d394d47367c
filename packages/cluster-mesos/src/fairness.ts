import { fits, isUsable, type Room, type Slot } from "@hibana/cluster";
import { type Agent, type Framework, isExecutor, type Job, type Ledger, type Tallies } from "./ledger.ts";

// Weighted dominant resource fairness: among roles, and then among the frameworks of a role.

/** Shares are fractions, so equal ones may differ by rounding. */
const EPSILON = 1e-9;

export function dominantShare({ total }: Ledger, { cores, memoryBytes }: Room, fewerCores = 0): number {
  return Math.max((cores - fewerCores) / (total.cores || 1), memoryBytes / (total.memoryBytes || 1));
}

/** Negative if `a` has the smaller share, positive if `b` has, with `b` holding so many cores fewer. */
function compareShares(ledger: Ledger, by: keyof Tallies, a: Framework, b: Framework, fewerCores = 0): number {
  const difference =
    a.role === b.role
      ? dominantShare(ledger, a[by]) - dominantShare(ledger, b[by], fewerCores)
      : dominantShare(ledger, a.role[by]) / a.role.weight -
        dominantShare(ledger, b.role[by], fewerCores) / b.role.weight;
  return Math.abs(difference) < EPSILON ? 0 : difference;
}

/** Offers do not count here: a framework would be asked to give back the very core that it is being offered. */
function outranks(ledger: Ledger, rival: Framework, holder: Framework, fewerCores: number): boolean {
  return compareShares(ledger, "used", rival, holder, fewerCores) < 0;
}

function wouldLookAt(framework: Framework, agent: Agent, room: Room): boolean {
  const filter = framework.filters.get(agent);
  return !filter || !fits(room, filter);
}

/** The least that the framework can do anything with on the agent. */
export function leastOn(framework: Framework, agent: Agent): Room {
  const { yields, least } = framework.info;
  const isSeated = (task: Slot<Job>): boolean => task.owner === framework && isExecutor(task);
  return yields && agent.slots.values().some(isSeated) ? { cores: 1, memoryBytes: 0 } : least;
}

/** Whether the rival could use the agent, once those with larger shares had given their cores there back. */
function couldWin(ledger: Ledger, rival: Framework, agent: Agent): boolean {
  const need = leastOn(rival, agent);
  const freed = { ...agent.free, cores: Math.max(need.cores, agent.free.cores + 1) };
  if (!fits(need, freed) || !wouldLookAt(rival, agent, freed)) return false;
  const given = new Map<Framework, number>();
  let cores = agent.free.cores;
  for (const task of agent.slots.values()) {
    if (isExecutor(task) || task.owner?.kind !== "framework") continue;
    given.set(task.owner, (given.get(task.owner) ?? 0) + 1);
    if (task.toKill !== undefined || outranks(ledger, rival, task.owner, given.get(task.owner) ?? 0)) cores++;
  }
  return cores >= freed.cores;
}

/** Offers each agent's free resources to the framework with the smallest share that has not filtered them. */
export function makeOffers(ledger: Ledger): void {
  const hungry = [...ledger.frameworks.values()].filter((framework) => framework.wantsOffers);
  if (hungry.length === 0) return;
  const wide = hungry.filter(({ info }) => info.least.cores > 1);
  for (const agent of ledger.workers.values()) {
    if (agent.free.cores < 1 || !isUsable(agent) || ledger.offers.has(agent)) continue;
    // Cores pile up for an executor that needs several, or busy frameworks would take each back as it came free.
    const savers = wide.filter(
      (rival) => leastOn(rival, agent).cores > agent.free.cores && couldWin(ledger, rival, agent),
    );
    let poorest: Framework | undefined;
    for (const framework of hungry) {
      if (!wouldLookAt(framework, agent, agent.free)) continue;
      if (savers.some((saver) => saver === framework || !outranks(ledger, framework, saver, 0))) continue;
      const order =
        poorest && (compareShares(ledger, "allocated", framework, poorest) || framework.lastOffer - poorest.lastOffer);
      if (order === undefined || order < 0) poorest = framework;
    }
    if (poorest) ledger.offer(agent, poorest);
  }
}

/** The agents on which a core that this framework gave back would go to another. */
export function contestedAgents(ledger: Ledger, holder: Framework): string[] {
  if (!holder.info.yields) return [];
  const rivals = [...ledger.frameworks.values()].filter(
    (rival) => rival.wantsOffers && rival.offers.size === 0 && outranks(ledger, rival, holder, 1),
  );
  if (rivals.length === 0) return [];
  const cores = holder.slots.values().filter((task) => !isExecutor(task));
  const contested: string[] = [];
  for (const [agent, tasks] of Map.groupBy(cores, (task) => task.worker)) {
    // A core that is on its way back may settle the matter.
    if (!isUsable(agent) || tasks.some((task) => task.toKill !== undefined)) continue;
    if (rivals.some((rival) => couldWin(ledger, rival, agent))) contested.push(agent.info.id);
  }
  return contested;
}
