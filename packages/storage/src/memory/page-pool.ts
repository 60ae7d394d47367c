import { pushSpan, type Spans } from "@hibana/task";
import { SLAB_STRIDE, viewsOf } from "./addresses.ts";

/** Free addresses, as spans in order, with neighbours merged. */
class FreeList {
  bytes = 0;
  private readonly spans: number[] = [];

  add(start: number, length: number): void {
    const { spans } = this;
    let at = 0;
    while (at < spans.length && spans[at] < start) at += 2;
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
 * Hands out pages of shared memory. Runtimes free a `SharedArrayBuffer` late or never, so slabs are kept for good, and
 * pages that were used before go out first: touching a fresh one costs a page fault.
 */
export class PagePool {
  readonly slabs: SharedArrayBuffer[] = [];
  private readonly warm = new FreeList();
  private readonly cold = new FreeList();
  private readonly slabBytes: number;

  constructor(slabBytes: number) {
    this.slabBytes = slabBytes;
  }

  /** Free pages that still take up physical memory. */
  get idleBytes(): number {
    return this.warm.bytes;
  }

  take(bytes: number): number[] {
    const taken: number[] = [];
    const reused = Math.min(bytes, this.warm.bytes);
    this.warm.take(reused, taken);
    while (this.cold.bytes < bytes - reused) {
      this.cold.add(this.slabs.length * SLAB_STRIDE, this.slabBytes);
      this.slabs.push(new SharedArrayBuffer(this.slabBytes));
    }
    this.cold.take(bytes - reused, taken);
    return taken;
  }

  free(spans: Spans): void {
    for (let i = 0; i < spans.length; i += 2) this.warm.add(spans[i], spans[i + 1]);
  }

  /** Gives up idle pages, and returns them for the operating system to take back. */
  cool(bytes: number): Uint8Array[] {
    const spans: number[] = [];
    this.warm.take(Math.min(bytes, this.warm.bytes), spans);
    for (let i = 0; i < spans.length; i += 2) this.cold.add(spans[i], spans[i + 1]);
    return this.views(spans);
  }

  views(spans: Spans): Uint8Array[] {
    return viewsOf(spans, (index) => this.slabs[index]);
  }
}
