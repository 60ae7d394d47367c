import { BoundedMap } from "@hibana/runtime";
import type { ObjectRequest } from "@hibana/task";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as FiberId from "effect/FiberId";

const PLANS_KEPT = 32;

/** An executor's copies of the driver's shared objects. Each is fetched once, however many threads ask at a time. */
export class ObjectCache {
  readonly #fetch: (key: string) => Effect.Effect<unknown, Error>;
  readonly #kept = new Map<string, Deferred.Deferred<unknown, Error>>();
  /** Least recently used first. Nobody says when a plan is finished with. */
  readonly #plans = new BoundedMap<string, Deferred.Deferred<unknown, Error>>(PLANS_KEPT);

  constructor(fetch: (key: string) => Effect.Effect<unknown, Error>) {
    this.#fetch = fetch;
  }

  get(key: string, keep: ObjectRequest["keepOnExecutor"]): Effect.Effect<unknown, Error> {
    if (!keep) return this.#fetch(key);
    return Effect.uninterruptibleMask((restore) => {
      const table = keep === "whileRecent" ? this.#plans : this.#kept;
      const known = table.get(key);
      const copy = known ?? Deferred.unsafeMake<unknown, Error>(FiberId.none);
      table.delete(key);
      table.set(key, copy);
      const wait = restore(Deferred.await(copy));
      if (known) return wait;
      // The fetch belongs to no task, as the one that began it may be killed while others wait.
      const fetch = Effect.onError(this.#fetch(key), () => Effect.sync(() => table.delete(key)));
      return Effect.zipRight(Effect.forkDaemon(Effect.intoDeferred(restore(fetch), copy)), wait);
    });
  }

  forget(keys: readonly string[]): void {
    for (const key of keys) this.#kept.delete(key) || this.#plans.delete(key);
  }
}
