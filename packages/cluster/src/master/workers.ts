import type { ContainerStatus } from "../agent/container.ts";
import type { CommonLedger, Holder, Worker } from "./ledger.ts";
import { type CommonAnswer, NOTED, type Orders, type WorkerBeat, type WorkerRequest } from "./protocol.ts";

const NO_ORDERS: Orders = { _tag: "Orders", launch: [], kill: [], acknowledge: [], remove: [] };

type Books<Owner extends Holder<Owner>> = CommonLedger<Owner, unknown>;

/** A container that this leader did not order is an earlier leader's executor, or else was given up and must go. */
function discover<Owner extends Holder<Owner>>(
  ledger: Books<Owner>,
  worker: Worker<Owner>,
  found: ContainerStatus,
): void {
  const { id, cores, memoryBytes } = found;
  const owner = worker.restored ? ledger.adopterOf(found) : undefined;
  const toKill = owner ? undefined : "the master had given it up";
  const slot = ledger.hold({ id, cores, memoryBytes, worker, owner, toLaunch: undefined, toKill });
  if (owner) ledger.slotConfirmed(slot, owner);
}

function reconcile<Owner extends Holder<Owner>>(
  ledger: Books<Owner>,
  worker: Worker<Owner>,
  containers: readonly ContainerStatus[],
): void {
  const reported = new Set(containers.map((container) => container.id));
  for (const container of containers) {
    const slot = worker.slots.get(container.id);
    if (slot && container.exit) ledger.endSlot(slot, container.exit);
    else if (slot?.toLaunch) {
      slot.toLaunch = undefined;
      if (slot.owner) ledger.slotConfirmed(slot, slot.owner);
    } else if (!slot && !container.exit) discover(ledger, worker, container);
  }
  for (const slot of worker.slots.values()) {
    if (reported.has(slot.id) || (slot.toLaunch && !worker.draining)) continue;
    // It never started, so even a driver that is not supervised may be placed again.
    if (slot.toLaunch) ledger.release(slot);
    else ledger.endSlot(slot, { outcome: "stopped", reason: slot.toKill ?? "its worker no longer has it" });
  }
}

/** Gives the worker if its report counts, and otherwise the answer. */
function hearWorker<Owner extends Holder<Owner>>(ledger: Books<Owner>, beat: WorkerBeat): Worker<Owner> | CommonAnswer {
  const info = beat.worker;
  let worker = ledger.workers.get(info.id);
  if (!worker) {
    worker = ledger.addWorker(info, false);
    ledger.commands.push({ _tag: "Save", key: `worker.${info.id}`, value: { _tag: "Worker", info } });
    ledger.log(`Worker ${info.id} on ${info.host} has registered.`);
  }
  if (worker.info.instance !== info.instance) {
    const timeout = ledger.policy.workerTimeoutMs / 1000;
    const reason = `Another worker has the id ${info.id}. If that one has died, its id is free after ${timeout} s.`;
    return { _tag: "Refused", reason };
  }
  if (beat.sequence <= worker.sequence) return NO_ORDERS;
  worker.sequence = beat.sequence;
  worker.silentMs = 0;
  if (beat.term !== ledger.term) return NO_ORDERS;
  if (!worker.known) ledger.changed = true;
  worker.draining = beat.draining;
  reconcile(ledger, worker, beat.containers);
  worker.known = true;
  worker.restored = false;
  return worker;
}

/** Takes in what a worker says. `place` may add to the orders of a worker whose heartbeat counts. */
export function answerWorker<Owner extends Holder<Owner>>(
  ledger: Books<Owner>,
  request: WorkerRequest,
  place: (worker: Worker<Owner>) => void,
): CommonAnswer {
  if (request._tag === "WorkerLeft") {
    const worker = ledger.workers.get(request.worker.id);
    if (worker?.info.instance === request.worker.instance) ledger.removeWorker(worker, "has shut down");
    return NOTED;
  }
  const worker = hearWorker(ledger, request);
  if ("_tag" in worker) return worker;
  place(worker);
  const slots = [...worker.slots.values()];
  return {
    _tag: "Orders",
    launch: slots.flatMap((slot) => slot.toLaunch ?? []),
    kill: slots.flatMap(({ id, toKill }) => (toKill === undefined ? [] : { containerId: id, reason: toKill })),
    acknowledge: request.containers.filter((container) => container.exit).map((container) => container.id),
    remove: request.owners.filter((id) => !ledger.isLive(id)),
  };
}
