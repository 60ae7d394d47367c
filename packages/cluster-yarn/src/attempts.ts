import type { YarnApplication } from "./application.ts";
import { Asks } from "./asks.ts";
import { summonNodes } from "./assignment.ts";
import type { CapacityBook } from "./capacity.ts";
import type { Allocate, Allocation } from "./protocol.ts";

// The resource manager's side of the conversation with an application master.

/** Whatever the master no longer holds is released, and it hears of whatever it holds that has gone. */
function compareHoldings(book: CapacityBook, application: YarnApplication, call: Allocate): void {
  const held = new Set(call.held);
  const released = new Set(call.released);
  for (const containerId of call.heard) application.completed.delete(containerId);
  for (const slot of application.slots) {
    const isHeld = held.delete(slot.id);
    if (released.delete(slot.id) || isHeld) application.undelivered.delete(slot);
    if (isHeld || slot === application.master || application.undelivered.has(slot)) continue;
    if (slot.toKill === undefined) book.cluster.kill(slot, "it was released");
  }
  for (const containerId of book.cluster.recovering ? [] : [...held, ...released]) {
    const exit = { outcome: "stopped", reason: "the resource manager no longer has its container" } as const;
    // It may merely have ended, in which case its node still serves its files.
    if (!application.completed.has(containerId))
      application.completed.set(containerId, { containerId, exit, lost: false });
  }
}

function noteAsks(book: CapacityBook, application: YarnApplication, call: Allocate): void {
  const before = application.asks.count;
  const known = call.hosts.filter(([host]) => book.cluster.racks.has(host));
  const asks = new Asks(known, new Asks(call.hosts, call.anywhere).count - new Asks(known).count);
  // The master made this call before it heard of these.
  for (const { worker } of application.undelivered) asks.take(worker.info, "any", book.rackOf);
  application.asks = asks;
  if (asks.count === 0) application.waitedMs = 0;
  if (asks.count > before) summonNodes(book, application);
}

/** Gives the allocation, or the reason why the call is refused. */
export function answerAllocate(book: CapacityBook, application: YarnApplication, call: Allocate): Allocation | string {
  if (application.ownerId !== call.ownerId) {
    const tooLarge = book.whyExecutorTooLarge(call.size);
    if (tooLarge) return tooLarge;
    application.register(call.ownerId, "its context was stopped");
    application.save();
    if (call.about) book.cluster.chronicle.introduce(application.info.id, call.about);
  }
  if (call.sequence > application.sequence) {
    Object.assign(application, { sequence: call.sequence, masterSilentMs: 0, executorSize: book.rounded(call.size) });
    compareHoldings(book, application, call);
    noteAsks(book, application, call);
  }
  // A grant is passed on only once its node holds it, so that the node will start it.
  const ready = [...application.undelivered].filter((slot) => !slot.toLaunch && slot.toKill === undefined);
  return {
    _tag: "Allocation",
    granted: ready.map(({ id, worker: { info } }) => ({ id, nodeId: info.id, host: info.host, rack: info.rack })),
    completed: [...application.completed.values()],
    preempting: [...book.doomed.keys()].filter((slot) => slot.owner === application).map((slot) => slot.id),
    racks: call.hosts.flatMap(([host]) => {
      const rack = book.rackOf(host);
      return rack === undefined ? [] : [[host, rack] as const];
    }),
    standing: application.standing(),
  };
}
