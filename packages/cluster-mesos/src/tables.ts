import { dominantShare, percentOf, type StatusTable } from "@hibana/cluster";
import type { OfferBook } from "./offers.ts";

/** Each framework's standing in fair sharing, and the offers that await an answer, as operators see them. */
export function offerTables(book: OfferBook): StatusTable[] {
  const { applications, total } = book.cluster;
  const frameworks = Array.from(applications.values(), ({ info, role, allocated, wantsOffers, filters }) => [
    info.name,
    info.role,
    role.weight,
    percentOf(dominantShare(total, allocated)),
    wantsOffers ? "yes" : "no",
    Array.from(filters.keys(), (agent) => agent.info.id).join(", "),
  ]);
  const offers = Array.from(book.offers.values(), ({ id, agent, framework, cores, memoryBytes, ageMs }) => [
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
