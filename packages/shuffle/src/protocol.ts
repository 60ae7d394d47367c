import type { ShuffleBlockLocation } from "@hibana/core";
import {
  type Endpoint,
  endpoint,
  type IndexRange,
  type ShuffleBlockOrigin,
  type Spans,
  type Written,
} from "@hibana/task";
import type { Layout } from "./map-index.ts";

export interface ShuffleOptions {
  readonly layout: Layout;
  readonly compress: boolean;
  /** Whether output must be readable from its files alone. */
  readonly durable: boolean;
}

/**
 * Asked before a map task's first file is made, so that its files are removed if it fails. In the consolidated layout,
 * the reply says where each of its core's files ends.
 */
export const BeginFiles: Endpoint<{ readonly shuffleId: number; readonly numReducers: number }, Float64Array | null> =
  endpoint("shuffle.begin");

/** An output's index, from `indexStart` on. Before it is a sort output's data; the other layouts have theirs in files. */
export const CommitMemory: Endpoint<{
  readonly shuffleId: number;
  readonly written: Written;
  readonly indexStart: number;
}> = endpoint("shuffle.commitMemory");

/** Says where the files of a consolidated group now end. */
export const CommitEnds: Endpoint<{ readonly shuffleId: number; readonly ends: Float64Array }> =
  endpoint("shuffle.commitEnds");

/** A block, or part of one. */
export type Delivery = { readonly block: ShuffleBlockLocation } & (
  | { readonly kind: "memory"; readonly data: Spans | Uint8Array }
  /** The thread reads the files, and the index too unless `at` is given. */
  | { readonly kind: "file"; readonly at?: { readonly path: string; readonly spans: Spans } }
  | { readonly kind: "remote"; readonly bytes: Uint8Array; readonly isLast: boolean }
);

export interface Deliveries {
  readonly deliveries: readonly Delivery[];
  readonly isLast: boolean;
  /** Whether the main thread holds anything for the reader, until its next request or `CloseReader`. */
  readonly isOpen: boolean;
}

export interface FetchFailed {
  readonly origin: ShuffleBlockOrigin;
  readonly reason: string;
}

/** The next of a reducer's blocks, in order of map index. */
export const NextBlocks: Endpoint<
  {
    readonly readerId: number;
    readonly shuffleId: number;
    readonly reducer: number;
    readonly maps?: IndexRange | undefined;
  },
  Deliveries | FetchFailed
> = {
  ...endpoint("shuffle.next"),
  movable: (reply) => ("deliveries" in reply ? reply.deliveries.flatMap(ownBuffer) : []),
};

/** A smaller buffer is copied faster than it is moved. */
const MIN_MOVED_BYTES = 1 << 14;

function ownBuffer(delivery: Delivery): ArrayBuffer[] {
  if (delivery.kind !== "remote") return [];
  const { buffer, length } = delivery.bytes;
  return length >= MIN_MOVED_BYTES && buffer instanceof ArrayBuffer && buffer.byteLength === length ? [buffer] : [];
}

export const CloseReader: Endpoint<number> = endpoint("shuffle.close");

export function failureOf(
  shuffleId: number,
  { mapIndex, mapId, executorId }: ShuffleBlockLocation,
  reason: string,
  unreachable = false,
): FetchFailed {
  return { origin: { shuffleId, map: { mapIndex, mapId, executorId }, unreachable }, reason };
}
