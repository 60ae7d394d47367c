import { Asks } from "./asks.ts";
import { obstacleTo, summonNodes } from "./assignment.ts";
import { type Application, executorCount, type Ledger } from "./ledger.ts";
import type { Allocate, Allocation, Standing } from "./protocol.ts";

// The resource manager's side of the conversation with an application master.

export const EXECUTOR_ADVICE = 'Lower "executor.cores", "executor.memory" or "executor.memoryOverhead".';

export function standingOf(ledger: Ledger, application: Application, recovering: boolean): Standing {
  const executors = executorCount(application);
  const restart = application.pausedMs > 0 ? `It starts again, as ${application.lastFailure}` : undefined;
  const obstacle = recovering ? "A new master is taking over." : (restart ?? obstacleTo(ledger, application));
  const settled = obstacle !== undefined || (application.sequence >= 0 && application.asks.count === 0);
  return { executors, settled, waiting: executors === 0 ? obstacle : undefined };
}

/** Whatever the master no longer holds is released, and it hears of whatever it holds that has gone. */
function compareHoldings(ledger: Ledger, application: Application, call: Allocate, recovering: boolean): void {
  const held = new Set(call.held);
  const released = new Set(call.released);
  for (const containerId of call.heard) application.completed.delete(containerId);
  for (const slot of application.slots) {
    const isHeld = held.delete(slot.id);
    if (released.delete(slot.id) || isHeld) application.undelivered.delete(slot);
    if (isHeld || slot === application.master || application.undelivered.has(slot)) continue;
    if (slot.toKill === undefined) ledger.kill(slot, "it was released");
  }
  for (const containerId of recovering ? [] : [...held, ...released]) {
    const exit = { outcome: "stopped", reason: "the resource manager no longer has its container" } as const;
    // It may merely have ended, in which case its node still serves its files.
    if (!application.completed.has(containerId))
      application.completed.set(containerId, { containerId, exit, lost: false });
  }
}

function noteAsks(ledger: Ledger, application: Application, call: Allocate): void {
  const before = application.asks.count;
  const known = call.hosts.filter(([host]) => ledger.knowsHost(host));
  const asks = new Asks(known, new Asks(call.hosts, call.anywhere).count - new Asks(known).count);
  // The master made this call before it heard of these.
  for (const { worker } of application.undelivered) asks.take(worker.info, "any", ledger.rackOf);
  application.asks = asks;
  if (asks.count === 0) application.waitedMs = 0;
  if (asks.count > before) summonNodes(ledger, application);
}

/** Takes in an allocate call. Gives the reason if it is refused. */
export function hearMaster(
  ledger: Ledger,
  application: Application,
  call: Allocate,
  recovering: boolean,
): string | undefined {
  if (application.ownerId !== call.ownerId) {
    const tooLarge = ledger.tooLarge("an executor", ledger.rounded(call.size));
    if (tooLarge) return `${tooLarge} ${EXECUTOR_ADVICE}`;
    ledger.register(application, call.ownerId, "its context was stopped");
    ledger.save(application);
  }
  if (call.sequence <= application.sequence) return undefined;
  Object.assign(application, { sequence: call.sequence, masterSilentMs: 0, executorSize: ledger.rounded(call.size) });
  compareHoldings(ledger, application, call, recovering);
  noteAsks(ledger, application, call);
  return undefined;
}

/** A grant is passed on only once its node holds it, so that the node will start it. */
export function allocationFor(
  ledger: Ledger,
  application: Application,
  call: Allocate,
  recovering: boolean,
): Allocation {
  const ready = [...application.undelivered].filter((slot) => !slot.toLaunch && slot.toKill === undefined);
  return {
    _tag: "Allocation",
    granted: ready.map(({ id, worker: { info } }) => ({ id, nodeId: info.id, host: info.host, rack: info.rack })),
    completed: [...application.completed.values()],
    preempting: [...ledger.doomed.keys()].filter((slot) => slot.owner === application).map((slot) => slot.id),
    racks: call.hosts.flatMap(([host]) => {
      const rack = ledger.rackOf(host);
      return rack === undefined ? [] : [[host, rack] as const];
    }),
    standing: standingOf(ledger, application, recovering),
  };
}
