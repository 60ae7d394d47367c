import { TradePermits } from "@hibana/task";
import * as Effect from "effect/Effect";
import * as Runtime from "effect/Runtime";
import type * as Scope from "effect/Scope";
import { sleepInBackground, steadyMillis } from "../clock.ts";
import { TaskScheduler } from "../services/scheduling.ts";
import { DRIVER, Transport } from "../services/transport.ts";
import { type Grant, PermitPool } from "./permit-pool.ts";

type Reply = (count: number) => void;

function answer(grants: readonly Grant<Reply>[]): void {
  for (const { ticket, count } of grants) ticket(count);
}

/** Holds every `mapAsync`'s limits for the whole application. */
export const servePermits: Effect.Effect<void, never, Transport | TaskScheduler | Scope.Scope> = Effect.gen(
  function* () {
    const [transport, tasks, clock] = yield* Effect.all([Transport, TaskScheduler, Effect.clock]);
    const fork = Runtime.runFork(yield* Effect.runtime<never>());
    const pools = new Map<number, PermitPool<Reply>>();
    const borrowers = new Set<number>();
    let alarmAt = Infinity;

    function settle(): void {
      const now = steadyMillis(clock);
      let wakeAt = Infinity;
      for (const [rddId, pool] of pools) {
        answer(pool.grant(now));
        wakeAt = Math.min(wakeAt, pool.wakeAt ?? Infinity);
        if (pool.isIdle(now)) pools.delete(rddId);
      }
      if (wakeAt >= alarmAt) return;
      alarmAt = wakeAt;
      fork(
        Effect.map(sleepInBackground(Math.ceil(wakeAt - now)), () => {
          if (alarmAt === wakeAt) alarmAt = Infinity;
          settle();
        }),
      );
    }

    function takeBackAtEnd(taskId: number): void {
      borrowers.add(taskId);
      tasks.whenEnded(taskId, () => {
        borrowers.delete(taskId);
        for (const pool of pools.values()) answer(pool.endTask(taskId));
        settle();
      });
    }

    yield* transport.serve(DRIVER, TradePermits, ({ rddId, taskId, returned, wanted, ...limits }) =>
      Effect.async<number>((resume) => {
        const pool = pools.get(rddId) ?? new PermitPool<Reply>(limits);
        pools.set(rddId, pool);
        pool.giveBack(taskId, returned);
        if (wanted > 0) pool.ask(taskId, wanted, (count) => resume(Effect.succeed(count)));
        else resume(Effect.succeed(0));
        // Before anything is granted, since a request may arrive after its task's end.
        if (!borrowers.has(taskId)) takeBackAtEnd(taskId);
        settle();
      }),
    );
  },
);
