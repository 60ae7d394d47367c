import { addRoom, describeRoom, fits, isUsable, type Room } from "@hibana/cluster";
import type { Reach } from "./asks.ts";
import type { Application, Ledger, Node } from "./ledger.ts";
import { EPSILON, nothing, shareOf } from "./queues.ts";

export interface Need {
  readonly size: Room;
  readonly count: number;
}

/** The containers that an application could use now: first its master's, and then what that asks for. */
export function needOf(ledger: Ledger, application: Application): Need | undefined {
  const { master, asks, executorSize, description, pausedMs } = application;
  if (master) return asks.count > 0 ? { size: executorSize, count: asks.count } : undefined;
  return pausedMs > 0 ? undefined : { size: ledger.rounded(description.master), count: 1 };
}

function percent(share: number): string {
  return `${Math.round(share * 1000) / 10}%`;
}

/** The limit on users or on application masters that forbids one more container, and which no preemption would lift. */
export function ownLimit(ledger: Ledger, application: Application, size: Room): string | undefined {
  const { queue, usedByUser, description } = application;
  if (shareOf(ledger.total, usedByUser, size) > queue.userLimit + EPSILON)
    return `User ${description.user} may hold only ${percent(queue.userLimit)} of the cluster in queue ${queue.path}.`;
  if (application.master) return undefined;
  const masters = nothing();
  for (const { master } of ledger.inQueue(queue)) if (master) addRoom(masters, master);
  const limit = queue.maximum * ledger.policy.maximumAmShare;
  if (masters.memoryBytes === 0 || shareOf(ledger.total, masters, size) <= limit + EPSILON) return undefined;
  return `Application masters in queue ${queue.path} may hold only ${percent(limit)} of the cluster ("yarn.maximumAmShare").`;
}

/** Any limit that forbids one more container. Claims count as used, except against a container that is one. */
function limitOn(ledger: Ledger, application: Application, size: Room, isClaim = false): string | undefined {
  const full = application.queue.lineage.find(
    (queue) =>
      queue.maximum < 1 &&
      shareOf(ledger.total, queue.used, size, isClaim ? nothing() : queue.claimed) > queue.maximum + EPSILON,
  );
  if (!full) return ownLimit(ledger, application, size);
  return `Another ${describeRoom(size)} would take queue ${full.path} past its maximum of ${percent(full.maximum)} of the cluster.`;
}

function isOpenTo(ledger: Ledger, node: Node, application: Application, size: Room): boolean {
  return isUsable(node) && fits(size, node.free) && (ledger.claims.get(node)?.includes(application) ?? true);
}

/** Why the application's next container cannot be granted now, if it wants one. */
export function obstacleTo(ledger: Ledger, application: Application): string | undefined {
  const size = needOf(ledger, application)?.size;
  if (!size) return undefined;
  const limit = ledger.workers.size > 0 ? limitOn(ledger, application, size) : undefined;
  if (limit || ledger.workers.values().some((node) => isOpenTo(ledger, node, application, size))) return limit;
  return ledger.whyWaiting(application.master ? "an executor" : "an application master", size, "other containers");
}

function reachOf({ policy }: Ledger, { waitedMs }: Application): Reach {
  if (waitedMs < policy.localityWaitMs) return "host";
  return waitedMs < 2 * policy.localityWaitMs ? "rack" : "any";
}

function grant(ledger: Ledger, application: Application, node: Node, isClaim: boolean): boolean {
  const size = needOf(ledger, application)?.size;
  if (!size || !fits(size, node.free) || limitOn(ledger, application, size, isClaim)) return false;
  if (!application.master) {
    // The place is saved before the node hears of it, so that no later leader starts a second copy.
    ledger.orderMaster(application, node, ledger.newContainerId());
    ledger.save(application);
  } else if (application.asks.take(node.info, isClaim ? "any" : reachOf(ledger, application), ledger.rackOf)) {
    const share = { id: ledger.newContainerId(), ownerId: application.ownerId as string, ...size };
    application.undelivered.add(ledger.order(node, application, { ...share, env: {}, launch: { _tag: "Manager" } }));
  } else return false;
  if (isClaim) for (const queue of application.queue.lineage) addRoom(queue.claimed, size, -1);
  if (application.asks.count === 0) application.waitedMs = 0;
  return true;
}

/**
 * Grants at most one container on a node that has just reported, which spreads an application out. A node that gets one
 * reports again at once.
 */
export function assign(ledger: Ledger, node: Node): void {
  if (!isUsable(node) || node.free.memoryBytes < ledger.policy.minimumBytes) return;
  const claimants = ledger.claims.get(node);
  if (claimants) {
    const isLive = (claimant: Application): boolean => ledger.applications.get(claimant.description.id) === claimant;
    const served = claimants.findIndex((claimant) => isLive(claimant) && grant(ledger, claimant, node, true));
    if (served >= 0) claimants.splice(served, 1);
    if (claimants.length === 0) ledger.claims.delete(node);
    return;
  }
  for (const queue of ledger.queues.byNeed(ledger.total))
    for (const application of ledger.inQueue(queue)) if (grant(ledger, application, node, false)) return;
}

/** Asks the nodes that suit an application best to report now, rather than at their next heartbeat. */
export function summonNodes(ledger: Ledger, application: Application): void {
  const need = needOf(ledger, application);
  if (!need || limitOn(ledger, application, need.size)) return;
  const { hosts } = application.asks;
  const rank = ({ info, free }: Node): number => free.cores / info.cores + (hosts.has(info.host) ? 2 : 0);
  const open = ledger.workers.values().filter((node) => isOpenTo(ledger, node, application, need.size));
  for (const node of [...open].sort((a, b) => rank(b) - rank(a)).slice(0, need.count)) ledger.wake(node.info.id);
}
