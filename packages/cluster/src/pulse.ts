import { sleepInBackground } from "@hibana/core";
import * as Effect from "effect/Effect";

/** Paces a background loop. Waiting on it does not keep the process alive. */
export class Pulse {
  readonly #woken = Effect.unsafeMakeLatch();

  /** Ends the current wait, or else the next. */
  readonly wake = (): void => this.#woken.unsafeOpen();

  wait(milliseconds: number): Effect.Effect<void> {
    const due = Effect.interruptible(sleepInBackground(milliseconds));
    return Effect.zipRight(Effect.race(Effect.interruptible(this.#woken.await), due), this.#woken.close);
  }
}
