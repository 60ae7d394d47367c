import type { StatusTable } from "@hibana/cluster";
import { dominantShare } from "./fairness.ts";
import type { Ledger } from "./ledger.ts";

/** Each framework's standing in fair sharing, and the offers that await an answer, as operators see them. */
export function offerTables(ledger: Ledger): StatusTable[] {
  const frameworks = Array.from(ledger.frameworks.values(), ({ info, role, allocated, wantsOffers, filters }) => [
    info.name,
    info.role,
    role.weight,
    Math.round(1000 * dominantShare(ledger, allocated) || 0) / 10,
    wantsOffers ? "yes" : "no",
    Array.from(filters.keys(), (agent) => agent.info.id).join(", "),
  ]);
  const offers = Array.from(ledger.offers.values(), ({ id, agent, framework, cores, memoryBytes, ageMs }) => [
    id,
    agent.info.id,
    framework.info.name,
    cores,
    Math.round(memoryBytes / 2 ** 20),
    Math.round(ageMs),
  ]);
  return [
    {
      title: "Frameworks",
      columns: ["Framework", "Role", "Weight", "Dominant share %", "Wants offers", "Has declined"],
      rows: frameworks,
    },
    { title: "Open offers", columns: ["Offer", "Worker", "To", "Cores", "MiB", "Age in ms"], rows: offers },
  ];
}
