import { pushSpan, type Spans } from "@hibana/task";
import { type Slab, viewOf } from "./slabs.ts";

export const PAGE_BYTES = 4096;

/** A slab's addresses start at a multiple of this. It is far more than any slab, so no span runs from one into the next. */
export const SLAB_STRIDE = 2 ** 32;

/** Views are no longer than this unless they must be: Bun's collector grows lazier with every byte that is in view. */
export const WINDOW_BYTES = 1024 * 1024;

const NOTHING: Uint8Array = new Uint8Array(0);

export type SlabAt = (index: number) => Slab;

export function wholePages(bytes: number): number {
  return Math.ceil(bytes / PAGE_BYTES) * PAGE_BYTES;
}

export function viewAt(slabAt: SlabAt, address: number, length: number): Uint8Array {
  return viewOf(slabAt(Math.floor(address / SLAB_STRIDE)), address % SLAB_STRIDE, length);
}

/** Moves through spans of shared pages. */
export class SpanCursor {
  readonly spans: number[] = [];
  private readonly slabAt: SlabAt;
  private index = 0;
  private offset = 0;
  private window = NOTHING;

  constructor(slabAt: SlabAt, spans: Spans = []) {
    this.slabAt = slabAt;
    this.extend(spans);
  }

  extend(spans: Spans): void {
    for (let i = 0; i < spans.length; i += 2) pushSpan(this.spans, spans[i], spans[i + 1]);
  }

  /** A view on the next `length` bytes, or on fewer where a span ends. */
  take(length: number): Uint8Array {
    const { spans } = this;
    if (this.offset === spans[this.index + 1] && this.index + 2 < spans.length) {
      this.index += 2;
      this.offset = 0;
    }
    const left = (spans[this.index + 1] ?? 0) - this.offset;
    if (this.window.length < Math.min(length, left)) {
      const size = Math.min(Math.max(length, WINDOW_BYTES), left);
      this.window = viewAt(this.slabAt, spans[this.index] + this.offset, size);
    }
    const taken = this.window.subarray(0, length);
    this.window = this.window.subarray(length);
    this.offset += taken.length;
    return taken;
  }
}
