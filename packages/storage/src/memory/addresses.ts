import type { Spans } from "@hibana/task";

export const PAGE_BYTES = 4096;

/** A slab's addresses start at a multiple of this. It is far more than any slab, so no span runs from one into the next. */
export const SLAB_STRIDE = 2 ** 32;

export function wholePages(bytes: number): number {
  return Math.ceil(bytes / PAGE_BYTES) * PAGE_BYTES;
}

export function viewsOf(spans: Spans, slabAt: (index: number) => SharedArrayBuffer): Uint8Array[] {
  const views: Uint8Array[] = [];
  for (let i = 0; i < spans.length; i += 2) {
    views.push(new Uint8Array(slabAt(Math.floor(spans[i] / SLAB_STRIDE)), spans[i] % SLAB_STRIDE, spans[i + 1]));
  }
  return views;
}
