import { type PermitRequest, TradePermits } from "@hibana/task";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { EventBus, type HibanaEvent } from "../events.ts";
import { DRIVER, Transport } from "../services/transport.ts";
import { type Grant, PermitLedger } from "./permit-ledger.ts";

type Reply = (count: number) => void;

/** Holds every `mapAsync`'s limits for the whole application. */
class PermitDesk {
  private readonly ledgers = new Map<number, PermitLedger<Reply>>();
  private readonly running = new Set<number>();
  private timer: ReturnType<typeof setTimeout> | undefined;

  trade({ rddId, taskId, returned, wanted, ...limits }: PermitRequest, reply: Reply): void {
    const ledger = this.ledgers.get(rddId) ?? new PermitLedger<Reply>(limits);
    this.ledgers.set(rddId, ledger);
    ledger.giveBack(taskId, returned);
    // A request may arrive after its task's end, and nothing would then take its permits back.
    if (wanted > 0 && this.running.has(taskId)) ledger.ask(taskId, wanted, reply);
    else reply(0);
    this.settle();
  }

  hear(event: HibanaEvent): void {
    if (event._tag === "TaskStarted") this.running.add(event.task.taskId);
    if (event._tag !== "TaskEnded") return;
    this.running.delete(event.task.taskId);
    for (const ledger of this.ledgers.values()) answer(ledger.endTask(event.task.taskId));
    this.settle();
  }

  private settle(): void {
    const now = performance.now();
    let wakeAt = Infinity;
    for (const [rddId, ledger] of this.ledgers) {
      answer(ledger.grant(now));
      wakeAt = Math.min(wakeAt, ledger.wakeAt ?? Infinity);
      if (ledger.isIdle(now)) this.ledgers.delete(rddId);
    }
    clearTimeout(this.timer);
    if (wakeAt < Infinity) this.timer = setTimeout(() => this.settle(), Math.ceil(wakeAt - now));
  }
}

function answer(grants: readonly Grant<Reply>[]): void {
  for (const { ticket, count } of grants) ticket(count);
}

/** Gives the function that opens the desk. Until a job needs it, it costs the scheduler no events. */
export const servePermits: Effect.Effect<() => void, never, Transport | EventBus | Scope.Scope> = Effect.gen(
  function* () {
    const [transport, events] = yield* Effect.all([Transport, EventBus]);
    const desk = new PermitDesk();
    const hear = (event: HibanaEvent): void => desk.hear(event);
    yield* transport.serve(DRIVER, TradePermits, (request) =>
      Effect.async<number>((resume) => desk.trade(request, (count) => resume(Effect.succeed(count)))),
    );
    return () => void events.subscribe(hear);
  },
);
