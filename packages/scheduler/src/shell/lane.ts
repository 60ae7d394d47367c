import * as Effect from "effect/Effect";
import * as FiberSet from "effect/FiberSet";
import type * as Scope from "effect/Scope";

/** Takes effects from synchronous code and runs them one after another. The first starts at once, with no tick. */
export type Lane = (effect: Effect.Effect<void>) => void;

export const makeLane: Effect.Effect<Lane, never, Scope.Scope> = Effect.gen(function* () {
  const fork = yield* FiberSet.makeRuntime<never, void, never>();
  const waiting: Effect.Effect<void>[] = [];
  let busy = false;
  const drain = Effect.whileLoop({
    while: () => {
      busy = waiting.length > 0;
      return busy;
    },
    body: () => Effect.catchAllDefect(waiting.shift() as Effect.Effect<void>, Effect.logError),
    step: () => {},
  });
  return (effect) => {
    waiting.push(effect);
    if (busy) return;
    busy = true;
    fork(drain);
  };
});
