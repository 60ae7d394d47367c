import type { MemoryUsage } from "@hibana/core";
import type { Spans, Tenant } from "@hibana/task";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { wholePages } from "./addresses.ts";
import { Allocation } from "./allocation.ts";
import { type Limits, MemoryBudget } from "./budget.ts";
import { PagePool } from "./page-pool.ts";
import { INLINE_BYTES } from "./protocol.ts";
import { SLAB_BYTES } from "./slabs.ts";

/** About what the objects that track one small block take. */
const BOOKKEEPING_BYTES = 512;

/** Carries out the budget's plans: evicts, hands out pages, and gives idle ones back when execution needs the room. */
export class Arena {
  readonly budget: MemoryBudget<Allocation>;
  readonly pool: PagePool;
  private readonly limits: Limits;
  private readonly evicting = Effect.unsafeMakeSemaphore(1);

  constructor(limits: Limits) {
    this.limits = limits;
    this.budget = new MemoryBudget(limits);
    this.pool = new PagePool(Math.min(SLAB_BYTES, wholePages(limits.budget)));
  }

  usage(): MemoryUsage {
    const { stored, executionBytes } = this.budget;
    return { cacheBytes: stored.cache, shuffleBytes: stored.shuffle, executionBytes, idleBytes: this.pool.idleBytes };
  }

  /** An empty allocation, pinned until the scope closes. */
  open(tenant: Tenant): Effect.Effect<Allocation, never, Scope.Scope> {
    return Effect.acquireRelease(
      Effect.sync(() => new Allocation(tenant, this.budget, this.pool)),
      (allocation) => Effect.sync(() => allocation.unpin()),
    );
  }

  addPages(allocation: Allocation, bytes: number): Effect.Effect<Spans | undefined, Error> {
    return this.admit(
      () => (allocation.isFreed ? undefined : this.budget.planStorage(allocation.tenant, bytes)),
      () => allocation.addPages(bytes),
    );
  }

  allocate(tenant: Tenant, length: number): Effect.Effect<Allocation | undefined, Error, Scope.Scope> {
    const isInline = length <= INLINE_BYTES;
    const bytes = isInline ? length + BOOKKEEPING_BYTES : wholePages(length);
    return Effect.flatMap(this.open(tenant), (allocation) =>
      this.admit(
        () => (allocation.isFreed ? undefined : this.budget.planStorage(tenant, bytes)),
        () => {
          if (isInline) allocation.placeInline(length, bytes);
          else allocation.addPages(bytes);
          allocation.length = length;
          return allocation;
        },
      ),
    );
  }

  /** Runs `grant` once the plan has nothing left to evict, or gives `undefined` if it is a refusal. */
  admit<Grant>(plan: () => Allocation[] | undefined, grant: () => Grant): Effect.Effect<Grant | undefined, Error> {
    const settle = (victims: Allocation[] | undefined): Grant | undefined => {
      if (!victims) return undefined;
      const granted = grant();
      this.shedIdlePages();
      return granted;
    };
    const evictAndSettle = Effect.gen(this, function* () {
      let victims = plan();
      for (; victims?.length; victims = plan()) {
        for (const victim of victims) {
          // A reader may have come for it while an earlier victim was being written out.
          if (victim.pins > 0) break;
          yield* this.evict(victim);
        }
      }
      return settle(victims);
    });
    return Effect.suspend(() => {
      const victims = plan();
      return victims?.length ? this.evicting.withPermits(1)(evictAndSettle) : Effect.succeed(settle(victims));
    });
  }

  private evict(victim: Allocation): Effect.Effect<void, Error> {
    const save = victim.beforeEviction;
    if (!save) return Effect.void;
    // The pin keeps the pages from being reused if their owner drops them while they are being saved.
    return Effect.acquireUseRelease(
      Effect.sync(() => victim.pin()),
      () => Effect.uninterruptible(Effect.map(save, () => victim.drop())),
      (unpin) => Effect.sync(unpin),
    );
  }

  private shedIdlePages(): void {
    const { cacheBytes, shuffleBytes, executionBytes, idleBytes } = this.usage();
    const excess = cacheBytes + shuffleBytes + executionBytes + idleBytes - this.limits.budget;
    if (excess > 0) this.pool.cool(wholePages(excess));
  }
}
