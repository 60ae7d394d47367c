import type { ContainerStatus } from "../agent/container.ts";
import type { Orders, WorkerBeat } from "./protocol.ts";
import type { ClusterState, Worker } from "./state.ts";

const NO_ORDERS: Orders = { _tag: "Orders", launch: [], kill: [], acknowledge: [], remove: [] };

/** A container that this leader did not order is an earlier leader's executor, or else was given up and must go. */
function discover(cluster: ClusterState, worker: Worker, found: ContainerStatus): void {
  const { id, ownerId, cores, memoryBytes } = found;
  const job = cluster.ownerOf(ownerId);
  const owner = worker.restored && job?.adopts?.(found) ? job : undefined;
  const toKill = owner ? undefined : "the master had given it up";
  const slot = cluster.hold({ id, cores, memoryBytes, worker, owner, toKill });
  owner?.slotConfirmed?.(slot);
}

function reconcile(cluster: ClusterState, worker: Worker, containers: readonly ContainerStatus[]): void {
  const reported = new Set(containers.map((container) => container.id));
  for (const container of containers) {
    const slot = worker.slots.get(container.id);
    if (slot && container.exit) cluster.endSlot(slot, container.exit);
    else if (slot?.toLaunch) {
      slot.toLaunch = undefined;
      slot.owner?.slotConfirmed?.(slot);
    } else if (!slot && !container.exit) discover(cluster, worker, container);
  }
  for (const slot of worker.slots.values()) {
    if (reported.has(slot.id) || (slot.toLaunch && !worker.draining)) continue;
    // It never started, so even a driver that is not supervised may be placed again.
    if (slot.toLaunch) cluster.release(slot);
    else cluster.endSlot(slot, { outcome: "stopped", reason: slot.toKill ?? "its worker no longer has it" });
  }
}

/** Gives the orders, or the reason for a refusal. `place` may add to the orders of a worker whose heartbeat counts. */
export function answerWorker(
  cluster: ClusterState,
  beat: WorkerBeat,
  place: (worker: Worker) => void,
): Orders | string {
  const info = beat.worker;
  let worker = cluster.workers.get(info.id);
  if (!worker) {
    worker = cluster.addWorker(info, false);
    cluster.commands.push({ _tag: "Save", key: `worker.${info.id}`, value: { _tag: "Worker", info } });
    cluster.log(`Worker ${info.id} on ${info.host} has registered.`);
  }
  if (worker.info.instance !== info.instance) {
    const timeout = cluster.policy.workerTimeoutMs / 1000;
    return `Another worker has the id ${info.id}. If that one has died, its id is free after ${timeout} s.`;
  }
  if (beat.sequence <= worker.sequence) return NO_ORDERS;
  worker.sequence = beat.sequence;
  worker.silentMs = 0;
  if (beat.term !== cluster.term) return NO_ORDERS;
  if (!worker.known) cluster.changed = true;
  worker.draining = beat.draining;
  reconcile(cluster, worker, beat.containers);
  worker.known = true;
  worker.restored = false;
  place(worker);
  const slots = [...worker.slots.values()];
  return {
    _tag: "Orders",
    launch: slots.flatMap((slot) => slot.toLaunch ?? []),
    kill: slots.flatMap(({ id, toKill }) => (toKill === undefined ? [] : { containerId: id, reason: toKill })),
    acknowledge: beat.containers.filter((container) => container.exit).map((container) => container.id),
    remove: beat.owners.filter((id) => !cluster.ownerOf(id)),
  };
}
