import {
  addRoom,
  describeRoom,
  dominantShare,
  EPSILON,
  fits,
  isUsable,
  percentOf,
  type Room,
  type Worker,
  whyWaiting,
} from "@hibana/cluster";
import { invariant } from "@hibana/core";
import type { YarnApplication } from "./application.ts";
import type { Reach } from "./asks.ts";
import type { CapacityBook } from "./capacity.ts";

export interface ContainerNeed {
  readonly size: Room;
  readonly count: number;
}

/** The containers that an application could use now: first its master's, and then what that asks for. */
export function needOf(book: CapacityBook, application: YarnApplication): ContainerNeed | undefined {
  const { master, asks, executorSize, info, pausedMs } = application;
  if (master) return asks.count > 0 ? { size: executorSize, count: asks.count } : undefined;
  return pausedMs > 0 ? undefined : { size: book.rounded(info.master), count: 1 };
}

/** The limit on users or on application masters that forbids one more container, and which no preemption would lift. */
export function ownLimit(book: CapacityBook, application: YarnApplication, size: Room): string | undefined {
  const { queue, usedByUser, info } = application;
  if (dominantShare(book.cluster.total, usedByUser, size) > queue.userLimit + EPSILON)
    return `User ${info.user} may hold only ${percentOf(queue.userLimit)}% of the cluster in queue ${queue.path}.`;
  if (application.master) return undefined;
  const masters = [...queue.members].flatMap(({ master }) => master ?? []);
  const limit = queue.maximum * book.policy.maximumAmShare;
  if (masters.length === 0 || dominantShare(book.cluster.total, ...masters, size) <= limit + EPSILON) return undefined;
  return `Application masters in queue ${queue.path} may hold only ${percentOf(limit)}% of the cluster ("yarn.maximumAmShare").`;
}

/** Any limit that forbids one more container. Claims count as used, except against a container that is one. */
function limitOn(book: CapacityBook, application: YarnApplication, size: Room, isClaim = false): string | undefined {
  const full = application.queue.lineage.find(
    (queue) =>
      queue.maximum < 1 &&
      dominantShare(book.cluster.total, queue.used, size, ...(isClaim ? [] : [queue.claimed])) >
        queue.maximum + EPSILON,
  );
  if (!full) return ownLimit(book, application, size);
  return `Another ${describeRoom(size)} would take queue ${full.path} past its maximum of ${percentOf(full.maximum)}% of the cluster.`;
}

function isOpenTo(book: CapacityBook, node: Worker, application: YarnApplication, size: Room): boolean {
  return isUsable(node) && fits(size, node.free) && (book.claims.get(node)?.includes(application) ?? true);
}

/** Why the application's next container cannot be granted now, if it wants one. */
export function obstacleTo(book: CapacityBook, application: YarnApplication): string | undefined {
  const size = needOf(book, application)?.size;
  if (!size) return undefined;
  const limit = book.cluster.workers.size > 0 ? limitOn(book, application, size) : undefined;
  if (limit || book.cluster.workers.values().some((node) => isOpenTo(book, node, application, size))) return limit;
  return whyWaiting(
    book.cluster,
    application,
    application.master ? "an executor" : "an application master",
    size,
    "other containers",
  );
}

function reachOf({ policy }: CapacityBook, { waitedMs }: YarnApplication): Reach {
  if (waitedMs < policy.localityWaitMs) return "host";
  return waitedMs < 2 * policy.localityWaitMs ? "rack" : "any";
}

function grant(book: CapacityBook, application: YarnApplication, node: Worker, isClaim: boolean): boolean {
  const size = needOf(book, application)?.size;
  if (!size || !fits(size, node.free) || limitOn(book, application, size, isClaim)) return false;
  if (!application.master) {
    // The place is saved before the node hears of it, so that no later leader starts a second copy.
    application.startMasterOn(node, book.cluster.newContainerId());
    application.save();
  } else if (application.asks.take(node.info, isClaim ? "any" : reachOf(book, application), book.rackOf)) {
    invariant(application.ownerId !== undefined, "only a registered master asks for containers");
    const share = { id: book.cluster.newContainerId(), ownerId: application.ownerId, ...size };
    application.undelivered.add(
      book.cluster.order(node, application, { ...share, env: {}, launch: { _tag: "Manager" } }),
    );
  } else return false;
  if (isClaim) for (const queue of application.queue.lineage) addRoom(queue.claimed, size, -1);
  if (application.asks.count === 0) application.waitedMs = 0;
  return true;
}

/**
 * Grants at most one container on a node that has just reported, which spreads an application out. A node that gets one
 * reports again at once.
 */
export function assign(book: CapacityBook, node: Worker): void {
  if (!isUsable(node) || node.free.memoryBytes < book.policy.minimumBytes) return;
  const claimants = book.claims.get(node);
  if (claimants) {
    const isLive = (claimant: YarnApplication): boolean => claimant.queue.members.has(claimant);
    const served = claimants.findIndex((claimant) => isLive(claimant) && grant(book, claimant, node, true));
    if (served >= 0) claimants.splice(served, 1);
    if (claimants.length === 0) book.claims.delete(node);
    return;
  }
  for (const queue of book.queues.byNeed(book.cluster.total))
    for (const application of queue.members) if (grant(book, application, node, false)) return;
}

/** Asks the nodes that suit an application best to report now, rather than at their next heartbeat. */
export function summonNodes(book: CapacityBook, application: YarnApplication): void {
  const need = needOf(book, application);
  if (!need || limitOn(book, application, need.size)) return;
  const { hosts } = application.asks;
  const rank = ({ info, free }: Worker): number => free.cores / info.cores + (hosts.has(info.host) ? 2 : 0);
  const open = book.cluster.workers.values().filter((node) => isOpenTo(book, node, application, need.size));
  for (const node of [...open].sort((a, b) => rank(b) - rank(a)).slice(0, need.count)) book.cluster.wake(node.info.id);
}
