import { clearTimeout, setTimeout } from "node:timers";
import type * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";

/** It is that of the copy of Effect which loaded first, and the program may have its own. */
const liveClock = Effect.runSync(Effect.clock);

/** Milliseconds since 1970, with a fraction. Unlike `currentTimeMillis`, it never goes back. */
export function steadyMillis(clock: Clock.Clock): number {
  return Number(clock.unsafeCurrentTimeNanos()) / 1e6;
}

/** `Effect.sleep` for work that must not hold the process open, as the timers of Effect's own clock do. */
export function sleepInBackground(milliseconds: number): Effect.Effect<void> {
  const unrefTimer = Effect.async<void>((resume) => {
    const timer = setTimeout(resume, milliseconds, Effect.void).unref();
    return Effect.sync(() => clearTimeout(timer));
  });
  return Effect.clockWith((clock) => (clock === liveClock ? unrefTimer : Effect.sleep(milliseconds)));
}
