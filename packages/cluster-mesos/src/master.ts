import { MasterMachine } from "@hibana/cluster";
import { contestedAgents, makeOffers, wakeHolders } from "./fairness.ts";
import { type MesosPolicy, OfferBook } from "./offers.ts";
import type { Call, Events, FrameworkInfo, Saved } from "./protocol.ts";
import { Subscriber } from "./subscriber.ts";
import { offerTables } from "./tables.ts";

/** Decides only who is offered what. Each framework decides what to run with it. */
export function mesosMaster(
  term: number,
  saved: readonly Saved[],
  policy: MesosPolicy,
): MasterMachine<Call, Events, Saved> {
  const book = new OfferBook(term, policy);
  const { cluster } = book;

  /** Gives the framework, or the reason why it is refused. */
  function subscribe(info: FrameworkInfo): Subscriber | string {
    const known = cluster.whyRefused(info, info.least) ?? cluster.applications.get(info.id);
    if (known) return known;
    const order = cluster.admit(info, `has subscribed in role ${info.role}`);
    cluster.saveJob(info.id, { _tag: "Framework", order, info } satisfies Saved);
    return new Subscriber(book, info);
  }

  return new MasterMachine(cluster, saved, {
    restore: ({ info }) => cluster.wake(new Subscriber(book, info).info.id),
    answer(call, allocate) {
      const framework = subscribe(call.info);
      if (typeof framework === "string") return framework;
      framework.hear(call);
      allocate();
      if (call.revive) wakeHolders(book, framework);
      const offers = Array.from(framework.offers.values(), ({ id, agent: { info }, cores, memoryBytes }) => {
        return { id, agentId: info.id, host: info.host, cores, memoryBytes };
      });
      return {
        _tag: "Events",
        offers,
        updates: [...framework.updates.values()],
        contested: contestedAgents(book, framework),
        agents: cluster.workers.size,
        clusterCores: cluster.total.cores,
        waiting: framework.whyWaiting(),
      };
    },
    workerReported: (agent) => book.review(agent),
    allocate: () => makeOffers(book),
    tables: () => offerTables(book),
  });
}
