import { invariant, type Resident } from "@hibana/core";
import { joinPieces, pushSpan, type Spans, sliceSpans, type Tenant } from "@hibana/task";
import type * as Effect from "effect/Effect";
import { wholePages } from "./addresses.ts";
import type { Holding, MemoryBudget } from "./budget.ts";
import type { PagePool } from "./page-pool.ts";

/** Storage memory, first as a task's lease and then as a block or a map output. It begins with one pin. */
export class Allocation implements Resident, Holding {
  readonly tenant: Tenant;
  bytes = 0;
  pins = 1;
  length = 0;
  /** Set while it is kept. */
  beforeEviction: Effect.Effect<void, Error> | undefined;
  private pages: number[] = [];
  private inline: Uint8Array | undefined;
  private readonly budget: MemoryBudget<Allocation>;
  private readonly pool: PagePool;

  constructor(tenant: Tenant, budget: MemoryBudget<Allocation>, pool: PagePool) {
    this.tenant = tenant;
    this.budget = budget;
    this.pool = pool;
  }

  get isFreed(): boolean {
    return this.pins === 0 && !this.beforeEviction;
  }

  addPages(bytes: number): Spans {
    const added = this.pool.take(bytes);
    for (let i = 0; i < added.length; i += 2) pushSpan(this.pages, added[i], added[i + 1]);
    this.length += bytes;
    this.budget.resize(this, this.length);
    return added;
  }

  /** Uses the heap instead of pages, and counts `bytes` for it. */
  placeInline(length: number, bytes: number): void {
    this.inline = new Uint8Array(length);
    this.length = length;
    this.budget.resize(this, bytes);
  }

  /** Frees the pages beyond `length`. */
  truncate(length: number): void {
    const bytes = wholePages(length);
    this.pool.free(sliceSpans(this.pages, bytes, Infinity));
    this.pages = sliceSpans(this.pages, 0, bytes);
    this.length = length;
    this.budget.resize(this, bytes);
  }

  views(offset: number, length: number): Uint8Array[] {
    if (this.inline) return [this.inline.subarray(offset, offset + length)];
    return this.pool.views(sliceSpans(this.pages, offset, length));
  }

  share(parts: Spans): Spans | Uint8Array {
    const spans: number[] = [];
    const pieces: Uint8Array[] = [];
    for (let i = 0; i < parts.length; i += 2) {
      if (this.inline) pieces.push(...this.views(parts[i], parts[i + 1]));
      else sliceSpans(this.pages, parts[i], parts[i + 1], spans);
    }
    return this.inline ? joinPieces(pieces) : spans;
  }

  pin(): () => void {
    invariant(!this.isFreed, "freed memory is not read");
    this.budget.pin(this, 1);
    return () => this.unpin();
  }

  unpin(): void {
    this.budget.pin(this, -1);
    if (this.isFreed) this.truncate(0);
  }

  keep(beforeEviction: Effect.Effect<void, Error>): void {
    this.beforeEviction = beforeEviction;
  }

  drop(): void {
    this.beforeEviction = undefined;
    if (this.isFreed) this.truncate(0);
  }
}
