import { fits, isUsable, type Room } from "@hibana/cluster";
import { type Agent, type Framework, isExecutor, type Ledger } from "./ledger.ts";

// Weighted dominant resource fairness: among roles, and then among the frameworks of a role.

/** Shares are fractions, so equal ones may differ by rounding. */
const EPSILON = 1e-9;

export function dominantShare({ total }: Ledger, { cores, memoryBytes }: Room, fewerCores = 0): number {
  return Math.max((cores - fewerCores) / total.cores, memoryBytes / total.memoryBytes);
}

/** Negative if `a` has the smaller share, positive if `b` has, with `b` holding so many cores fewer. */
function compareShares(ledger: Ledger, a: Framework, b: Framework, fewerCores = 0): number {
  const difference =
    a.role === b.role
      ? dominantShare(ledger, a.allocated) - dominantShare(ledger, b.allocated, fewerCores)
      : dominantShare(ledger, a.role.allocated) / a.role.weight -
        dominantShare(ledger, b.role.allocated, fewerCores) / b.role.weight;
  return Math.abs(difference) < EPSILON ? 0 : difference;
}

function wouldLookAt(framework: Framework, agent: Agent, room: Room): boolean {
  const filter = framework.filters.get(agent);
  return !filter || !fits(room, filter);
}

/** Offers each agent's free resources to the framework with the smallest share that has not filtered them. */
export function makeOffers(ledger: Ledger): void {
  const hungry = [...ledger.frameworks.values()].filter((framework) => framework.wantsOffers);
  if (hungry.length === 0) return;
  for (const agent of ledger.workers.values()) {
    if (agent.free.cores < 1 || !isUsable(agent) || ledger.offers.has(agent)) continue;
    let poorest: Framework | undefined;
    for (const framework of hungry) {
      if (!wouldLookAt(framework, agent, agent.free)) continue;
      if (!poorest || (compareShares(ledger, framework, poorest) || framework.lastOffer - poorest.lastOffer) < 0)
        poorest = framework;
    }
    if (poorest) ledger.offer(agent, poorest);
  }
}

/** The agents on which a core that this framework gave back would go to another. */
export function contestedAgents(ledger: Ledger, holder: Framework): string[] {
  if (!holder.info.yields) return [];
  const rivals = [...ledger.frameworks.values()].filter(
    (rival) => rival.wantsOffers && rival.offers.size === 0 && compareShares(ledger, rival, holder, 1) < 0,
  );
  if (rivals.length === 0) return [];
  const cores = holder.slots.values().filter((task) => !isExecutor(task));
  const contested: string[] = [];
  for (const [agent, tasks] of Map.groupBy(cores, (task) => task.worker)) {
    const freed = { ...agent.free, cores: agent.free.cores + 1 };
    // A core that is on its way back may settle the matter.
    if (!isUsable(agent) || tasks.some((task) => task.toKill !== undefined)) continue;
    if (rivals.some((rival) => wouldLookAt(rival, agent, freed))) contested.push(agent.info.id);
  }
  return contested;
}
