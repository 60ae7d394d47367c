import type { Host } from "./host.ts";

/** Pairs of start and length, in bytes: places in the executor's shared pages, or parts of a file or block. */
export type Spans = readonly number[];

/** Whose data some storage memory holds: a persisted dataset's or a shuffle's. */
export interface Tenant {
  readonly kind: "cache" | "shuffle";
  readonly id: number;
}

/** A finished `PageBuffer`, to put in a message. So few bytes that they needed no page travel as they are. */
export type Written = Uint8Array | { readonly leaseId: number; readonly length: number };

/** A growing run of bytes in shared pages that the running task has leased. */
export interface PageBuffer {
  readonly length: number;
  /** Appends all of the pieces, or none of them when the budget has no room. */
  append(pieces: readonly Uint8Array[]): boolean;
  contents(): Iterable<Uint8Array>;
  /** Ends writing. The main thread passes the result to `MemoryManager.adopt`. */
  finish(): Written;
  /** Gives the pages back. */
  discard(): void;
}

export function totalLength(pieces: readonly Uint8Array[]): number {
  return pieces.reduce((sum, piece) => sum + piece.length, 0);
}

/** A copy in a buffer of its own, which a message can carry without taking more along. */
export function joinPieces(pieces: readonly Uint8Array[]): Uint8Array {
  const joined = new Uint8Array(totalLength(pieces));
  let position = 0;
  for (const piece of pieces) {
    joined.set(piece, position);
    position += piece.length;
  }
  return joined;
}

export function spannedBytes(spans: Spans): number {
  let bytes = 0;
  for (let i = 1; i < spans.length; i += 2) bytes += spans[i];
  return bytes;
}

/** Adds a span, as part of the last one if they touch. */
export function pushSpan(spans: number[], start: number, length: number): void {
  const last = spans.length - 1;
  if (last > 0 && spans[last - 1] + spans[last] === start) spans[last] += length;
  else spans.push(start, length);
}

/** Where bytes `offset` to `offset + length` are, when the spans are read one after another. */
export function sliceSpans(spans: Spans, offset: number, length: number, slice: number[] = []): number[] {
  for (let i = 0, position = 0; i < spans.length && position < offset + length; position += spans[i + 1], i += 2) {
    const from = Math.max(offset - position, 0);
    const to = Math.min(offset + length - position, spans[i + 1]);
    if (from < to) pushSpan(slice, spans[i] + from, to - from);
  }
  return slice;
}

/**
 * Call it before writing to pages or files that other tasks share. Deno cannot stop a busy thread, so one may still be
 * running after its task was given up and its leases went to another.
 */
export function throwIfCancelled(host: Host): void {
  if (host.isCancelled()) throw new Error("The task was cancelled.");
}
