import { runtime } from "@hibana/runtime";
import * as Effect from "effect/Effect";

/** Jobs must run for this long, and for many times as long as the last collection took, before another is forced. */
const MIN_WORK_MS = 250;
const WORK_PER_COLLECTION = 40;

/** Frees the shuffles, caches, broadcasts and checkpoints that the driver can no longer reach. */
export class Cleaner {
  private readonly registry: FinalizationRegistry<Effect.Effect<void>>;
  private watched = 0;
  private workMs = 0;
  private collectionMs = 0;

  constructor(run: (cleanUp: Effect.Effect<void>) => void) {
    this.registry = new FinalizationRegistry((cleanUp) => {
      this.watched--;
      run(cleanUp);
    });
  }

  /** `cleanUp` must not refer to `owner`, even through the scope of a closure. */
  watch(owner: object, cleanUp: Effect.Effect<void>): void {
    this.watched++;
    this.registry.register(owner, cleanUp);
  }

  /**
   * Runs a job. The driver's heap is small, so it would rarely be collected, while gigabytes on executors wait for
   * that. A collection is forced now and then, at a bounded share of the time.
   */
  around<Value, Failure>(job: Effect.Effect<Value, Failure>): Effect.Effect<Value, Failure> {
    return Effect.suspend(() => {
      const started = performance.now();
      if (this.watched > 0 && this.workMs > Math.max(MIN_WORK_MS, this.collectionMs * WORK_PER_COLLECTION)) {
        runtime.collectGarbage();
        this.collectionMs = performance.now() - started;
        this.workMs = 0;
      }
      const count = Effect.sync(() => {
        this.workMs += performance.now() - started;
      });
      return Effect.ensuring(job, count);
    });
  }
}
