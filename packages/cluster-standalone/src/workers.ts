import type { ContainerExit, ContainerStatus, NodeStatus } from "@hibana/cluster";
import { executorEnded, wantOf } from "./applications.ts";
import { driverEnded } from "./drivers.ts";
import type { Ledger, Slot, Worker } from "./ledger.ts";
import type { Orders, WorkerBeat, WorkerInfo } from "./protocol.ts";

export const NO_ORDERS: Orders = { _tag: "Orders", launch: [], kill: [], acknowledge: [], remove: [] };

export function addWorker(ledger: Ledger, info: WorkerInfo, restored: boolean): Worker {
  const free = { cores: info.cores, memoryBytes: info.memoryBytes };
  const worker = { info, known: false, restored, draining: false, silentMs: 0, sequence: -1, slots: new Map(), free };
  ledger.workers.set(info.id, worker);
  return worker;
}

function slotEnded(ledger: Ledger, slot: Slot, exit: ContainerExit): void {
  ledger.release(slot);
  if (slot.owner?.kind === "application") executorEnded(ledger, slot.owner, exit);
  else if (slot.owner) driverEnded(ledger, slot.owner, exit);
}

export function removeWorker(ledger: Ledger, worker: Worker, why: string): void {
  const { id } = worker.info;
  const reason = `its worker ${id} ${why}`;
  ledger.workers.delete(id);
  for (const slot of worker.slots.values()) {
    if (slot.owner?.kind === "application") slot.owner.lost.set(slot.id, reason);
    slotEnded(ledger, slot, { outcome: "stopped", reason });
  }
  // Last, so that no saved driver is ever on a worker that is not saved.
  ledger.commands.push({ _tag: "Erase", key: `worker.${id}` });
  ledger.log(`Worker ${id} ${why}.`);
  ledger.changed = true;
}

/** A container that this leader did not order is an earlier leader's executor, or else was given up and must go. */
function discover(ledger: Ledger, worker: Worker, { id, ownerId, cores, memoryBytes }: ContainerStatus): void {
  const application = worker.restored ? ledger.applications.get(ownerId) : undefined;
  const owner = application && wantOf(ledger, application).cores >= cores ? application : undefined;
  const toKill = owner ? undefined : "the master had given it up";
  ledger.hold({ id, cores, memoryBytes, worker, owner, toLaunch: undefined, toKill });
}

function reconcile(ledger: Ledger, worker: Worker, containers: readonly ContainerStatus[]): void {
  const reported = new Set(containers.map((container) => container.id));
  for (const container of containers) {
    const slot = worker.slots.get(container.id);
    if (slot && container.exit) slotEnded(ledger, slot, container.exit);
    else if (slot) slot.toLaunch = undefined;
    else if (!container.exit) discover(ledger, worker, container);
  }
  for (const slot of worker.slots.values()) {
    if (reported.has(slot.id) || (slot.toLaunch && !worker.draining)) continue;
    // It never started, so even a driver that is not supervised may be placed again.
    if (slot.toLaunch) ledger.release(slot);
    else slotEnded(ledger, slot, { outcome: "stopped", reason: slot.toKill ?? "its worker no longer has it" });
  }
}

/** Gives the worker if its report counts, and otherwise the answer. */
export function hearWorker(ledger: Ledger, beat: WorkerBeat): Worker | "duplicate" | "stale" {
  const info = beat.worker;
  let worker = ledger.workers.get(info.id);
  if (!worker) {
    worker = addWorker(ledger, info, false);
    ledger.commands.push({ _tag: "Save", key: `worker.${info.id}`, value: { _tag: "Worker", info } });
    ledger.log(`Worker ${info.id} on ${info.host} has registered.`);
  }
  if (worker.info.instance !== info.instance) return "duplicate";
  if (beat.sequence <= worker.sequence) return "stale";
  worker.sequence = beat.sequence;
  worker.silentMs = 0;
  if (beat.term !== ledger.term) return "stale";
  if (!worker.known) ledger.changed = true;
  worker.draining = beat.draining;
  reconcile(ledger, worker, beat.containers);
  worker.known = true;
  worker.restored = false;
  return worker;
}

export function ordersFor(ledger: Ledger, worker: Worker, beat: WorkerBeat): Orders {
  const slots = [...worker.slots.values()];
  return {
    _tag: "Orders",
    launch: slots.flatMap((slot) => slot.toLaunch ?? []),
    kill: slots.flatMap(({ id, toKill }) => (toKill === undefined ? [] : { containerId: id, reason: toKill })),
    acknowledge: beat.containers.filter((container) => container.exit).map((container) => container.id),
    remove: beat.owners.filter((id) => !ledger.applications.has(id) && !ledger.drivers.has(id)),
  };
}

export function workerStatus({ info, known, draining, free }: Worker): NodeStatus {
  const { id, host, cores, memoryBytes } = info;
  const state = !known ? "unknown" : draining ? "draining" : "alive";
  return {
    id,
    host,
    state,
    cores,
    memoryBytes,
    coresUsed: cores - free.cores,
    memoryUsedBytes: memoryBytes - free.memoryBytes,
  };
}
