import type { ClusterJob } from "./job.ts";
import { describeRoom, fits, type Room } from "./placement.ts";
import { type ClusterState, isUsable, type Slot, type Worker } from "./state.ts";

const MAX_NAMED = 3;

function listed(items: readonly string[]): string {
  const more = items.length - MAX_NAMED;
  return more > 0 ? `${items.slice(0, MAX_NAMED).join(", ")} and ${more} more` : items.join(" and ");
}

function whyUnusable(workers: readonly Worker[]): string {
  const draining = workers.filter((worker) => worker.draining).map(({ info }) => info.id);
  const unknown = workers.filter((worker) => !worker.draining).map(({ info }) => info.id);
  return [
    draining.length > 0 && `${listed(draining)} ${draining.length === 1 ? "is" : "are"} draining`,
    unknown.length > 0 && `${listed(unknown)} ${unknown.length === 1 ? "has" : "have"} yet to report`,
  ]
    .filter(Boolean)
    .join(", and ");
}

/** Why no worker can give a job a container now. `others` is what its manager calls other applications. */
export function whyWaiting(cluster: ClusterState, job: ClusterJob, what: string, need: Room, others: string): string {
  if (cluster.workers.size === 0) return "The cluster has no workers.";
  const large = [...cluster.workers.values()].filter(({ info }) => fits(need, info));
  const usable = large.filter(isUsable);
  if (usable.length === 0)
    return (
      cluster.tooLarge(what, need) ?? `No worker that is large enough for ${what} takes work: ${whyUnusable(large)}.`
    );
  if (usable.some(({ free }) => fits(need, free))) return `The room for ${what} is on offer or promised to others.`;

  const ownDriver = cluster.chronicle.of(job.info.id).about?.driverId;
  const holderOf = ({ owner, id }: Slot): string => {
    if (!owner) return "containers that are stopping";
    if (owner.info.id === ownDriver && (owner !== job || id === job.master?.id)) return "its own driver";
    if (owner === job) return id === job.master?.id ? "its own application master" : "its own executors";
    return owner.kind === "driver" && !owner.master ? "other drivers" : others;
  };
  const withCores = usable.filter(({ free }) => free.cores >= need.cores);
  const lacking = withCores.length > 0 ? "memoryBytes" : "cores";
  const slots = (withCores.length > 0 ? withCores : usable).flatMap((worker) => [...worker.slots.values()]);
  const holders = [...new Set(slots.filter((slot) => slot[lacking] > 0).map(holderOf))];
  const verb = holders.length === 1 && /(driver|master)$/.test(holders[0]) ? "holds" : "hold";
  const most = Math.floor(Math.max(...withCores.map(({ free }) => free.memoryBytes)) / 2 ** 20);
  const why =
    lacking === "cores"
      ? `${listed(holders)} ${verb} them`
      : `memory is short. Where cores are free, at most ${most} MiB is, and ${listed(holders)} ${verb} the rest`;
  const spare = large.filter((worker) => !isUsable(worker) && fits(need, worker.free));
  const aside = spare.length > 0 ? ` There would be room, but ${whyUnusable(spare)}.` : "";
  return `No worker has ${describeRoom(need)} free for ${what}: ${why}.${aside}`;
}
