import * as Effect from "effect/Effect";

/** Paces a background loop. Waiting on it does not keep the process alive. */
export class Pulse {
  #woken = false;
  #resume: (() => void) | undefined;

  /** Ends the current wait, or else the next. */
  readonly wake = (): void => {
    this.#woken = true;
    this.#resume?.();
  };

  wait(milliseconds: number): Effect.Effect<void> {
    return Effect.async((resume) => {
      const timer = setTimeout(this.wake, this.#woken ? 0 : milliseconds).unref();
      this.#resume = () => {
        clearTimeout(timer);
        this.#woken = false;
        this.#resume = undefined;
        resume(Effect.void);
      };
      return Effect.sync(() => clearTimeout(timer));
    });
  }
}
