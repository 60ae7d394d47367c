import { BoundedMap } from "@hibana/runtime";
import type { ObjectRequest } from "@hibana/task";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";

const PLANS_KEPT = 32;

/** It belongs to no task, as the one that began it may be killed while others wait. */
type Fetch = Fiber.RuntimeFiber<unknown, Error>;

/** An executor's copies of the driver's shared objects. Each is fetched once, however many threads ask at a time. */
export class ObjectCache {
  readonly #start: (key: string) => Fetch;
  readonly #kept = new Map<string, Fetch>();
  /** Least recently used first. The driver says only of large plans that they are finished with. */
  readonly #plans = new BoundedMap<string, Fetch>(PLANS_KEPT);

  constructor(start: (key: string) => Fetch) {
    this.#start = start;
  }

  get(key: string, keep: ObjectRequest["keepOnExecutor"]): Effect.Effect<unknown, Error> {
    return Effect.suspend(() => {
      const fetch = keep ? this.#fetchInto(keep === "whileRecent" ? this.#plans : this.#kept, key) : this.#start(key);
      return Effect.flatten(Fiber.await(fetch));
    });
  }

  /** Nothing if it has yet to arrive. It is then on its way. */
  planAtHand(key: string): unknown {
    const exit = this.#fetchInto(this.#plans, key).unsafePoll();
    return exit && Exit.isSuccess(exit) ? exit.value : undefined;
  }

  forget(keys: readonly string[]): void {
    for (const key of keys) this.#kept.delete(key) || this.#plans.delete(key);
  }

  #fetchInto(table: Map<string, Fetch>, key: string): Fetch {
    const known = table.get(key);
    const fetch = known ?? this.#start(key);
    table.delete(key);
    table.set(key, fetch);
    if (!known) fetch.addObserver((exit) => Exit.isFailure(exit) && table.delete(key));
    return fetch;
  }
}
