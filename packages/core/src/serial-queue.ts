import type { RuntimeFiber } from "effect/Fiber";

/** Does some work. If it returns a fiber, what follows waits for that. */
// biome-ignore lint/suspicious/noConfusingVoidType: most turns return nothing
export type Turn = () => RuntimeFiber<unknown, unknown> | void;

/** Runs turns one after another, with no tick between them while each finishes at once. A turn may add others. */
export class SerialQueue {
  #turns: Turn[] = [];
  #isBusy = false;

  add(turn: Turn): this {
    this.#turns.push(turn);
    return this;
  }

  /** If a turn throws, so does this, and the turns behind it wait for the next call. */
  readonly run = (): void => {
    if (this.#isBusy) return;
    this.#isBusy = true;
    let taken = 0;
    let awaited: RuntimeFiber<unknown, unknown> | undefined;
    try {
      while (!awaited && taken < this.#turns.length) {
        const fiber = this.#turns[taken++]();
        if (fiber?.unsafePoll() === null) awaited = fiber;
      }
    } finally {
      this.#turns = this.#turns.slice(taken);
      this.#isBusy = awaited !== undefined;
    }
    awaited?.addObserver(() => {
      this.#isBusy = false;
      this.run();
    });
  };
}
