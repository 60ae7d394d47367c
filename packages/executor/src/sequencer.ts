import type { RuntimeFiber } from "effect/Fiber";

/** Starts some work, and returns its fiber if what follows must wait for that. */
export type Turn = () => RuntimeFiber<unknown, unknown> | undefined;

/** Runs turns one after another, with no delay at all while each finishes at once. */
export class Sequencer {
  #turns: Turn[] = [];
  #next = 0;
  #busy = false;

  add(turn: Turn): void {
    this.#turns.push(turn);
  }

  readonly run = (): void => {
    if (this.#busy) return;
    this.#busy = true;
    while (this.#next < this.#turns.length) {
      const fiber = this.#turns[this.#next++]();
      if (fiber?.unsafePoll() !== null) continue;
      this.#turns = this.#turns.slice(this.#next);
      this.#next = 0;
      fiber.addObserver(() => {
        this.#busy = false;
        this.run();
      });
      return;
    }
    this.#turns.length = this.#next = 0;
    this.#busy = false;
  };
}
