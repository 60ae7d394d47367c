import { invariant, StorageError } from "@hibana/core";
import { advise } from "@hibana/runtime";
import { pushSpan, type Spans } from "@hibana/task";
import { SLAB_STRIDE, viewAt } from "./addresses.ts";
import { createSlab, releaseSlab, type Slab } from "./slabs.ts";

/** Free addresses, as spans in order, with neighbours merged. */
class FreeList {
  bytes = 0;
  private readonly spans: number[] = [];

  add(start: number, length: number): void {
    const { spans } = this;
    let at = 0;
    while (at < spans.length && spans[at] < start) at += 2;
    const previousEnd = at === 0 ? 0 : spans[at - 2] + spans[at - 1];
    invariant(previousEnd <= start && start + length <= (spans[at] ?? Infinity), "a page is freed once");
    spans.splice(at, 0, start, length);
    for (const next of [at + 2, at]) {
      if (next > 0 && spans[next - 2] + spans[next - 1] === spans[next]) spans[next - 1] += spans.splice(next, 2)[1];
    }
    this.bytes += length;
  }

  /** Moves `bytes` to `taken`, in one piece if there is one that large. */
  take(bytes: number, taken: number[]): void {
    const { spans } = this;
    let at = 0;
    while (at < spans.length && spans[at + 1] < bytes) at += 2;
    if (at === spans.length) at = 0;
    for (let needed = bytes; needed > 0; ) {
      const length = Math.min(needed, spans[at + 1]);
      pushSpan(taken, spans[at], length);
      spans[at] += length;
      spans[at + 1] -= length;
      if (spans[at + 1] === 0) spans.splice(at, 2);
      needed -= length;
    }
    this.bytes -= bytes;
  }
}

/**
 * Hands out pages of shared memory. Slabs are kept until it closes, and pages that were used before go out first:
 * touching a fresh one costs a page fault.
 */
export class PagePool {
  readonly slabs: Slab[] = [];
  private readonly warm = new FreeList();
  private readonly cold = new FreeList();
  private readonly slabBytes: number;
  private isClosed = false;

  constructor(slabBytes: number) {
    this.slabBytes = slabBytes;
  }

  /** Free pages that still take up physical memory. */
  get idleBytes(): number {
    return this.warm.bytes;
  }

  take(bytes: number): number[] {
    this.assertOpen();
    const taken: number[] = [];
    const reused = Math.min(bytes, this.warm.bytes);
    while (this.cold.bytes < bytes - reused) {
      const index = this.slabs.push(createSlab(this.slabBytes)) - 1;
      this.cold.add(index * SLAB_STRIDE, this.slabBytes);
    }
    this.warm.take(reused, taken);
    this.cold.take(bytes - reused, taken);
    return taken;
  }

  free(spans: Spans): void {
    for (let i = 0; i < spans.length; i += 2) this.warm.add(spans[i], spans[i + 1]);
  }

  /** Gives idle pages back to the operating system. */
  cool(bytes: number): void {
    this.assertOpen();
    const spans: number[] = [];
    this.warm.take(Math.min(bytes, this.warm.bytes), spans);
    for (let i = 0; i < spans.length; i += 2) {
      advise(this.slabs[Math.floor(spans[i] / SLAB_STRIDE)], spans[i] % SLAB_STRIDE, spans[i + 1], "giveBack");
      this.cold.add(spans[i], spans[i + 1]);
    }
  }

  views(spans: Spans): Uint8Array[] {
    this.assertOpen();
    const views: Uint8Array[] = [];
    for (let i = 0; i < spans.length; i += 2) views.push(viewAt((index) => this.slabs[index], spans[i], spans[i + 1]));
    return views;
  }

  close(): void {
    this.isClosed = true;
    for (const slab of this.slabs.splice(0)) releaseSlab(slab, this.slabBytes);
  }

  /** A peer's request may still be under way when the executor stops, and the slabs may have a new owner. */
  private assertOpen(): void {
    if (this.isClosed) throw new StorageError({ message: "The executor has stopped." });
  }
}
