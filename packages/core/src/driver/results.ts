import { type Batch, decodeBatch, recordsOf } from "@hibana/records";
import { runtime } from "@hibana/runtime";
import { Misuse } from "./origin.ts";

const BYTES_BETWEEN_CHECKS = 1 << 20;
/** The limit counts the young generation, and a long array needs room to grow. */
const RESERVED_BYTES = 200 << 20;
const USABLE_SHARE = 0.8;

function isHeapFull(slack: number): boolean {
  const heap = runtime.heapUse?.();
  return (
    heap !== undefined &&
    heap.usedBytes > (USABLE_SHARE - slack) * Math.max(heap.limitBytes - RESERVED_BYTES, heap.limitBytes / 4)
  );
}

function checkHeap(): void {
  if (!isHeapFull(0)) return;
  runtime.collectGarbage();
  // Without the slack, a heap that is just under the limit would be collected again and again.
  if (!isHeapFull(0.05)) return;
  throw new Misuse(
    `the result does not fit in the heap that ${runtime.description} allows the driver. Save the records, read them with ` +
      "toLocalIterator(), or raise the limit with V8's --max-old-space-size.",
  );
}

/** The batches of a result that the driver keeps. As values they take many times the room of their frames. */
export function* batchesIn(frames: readonly Uint8Array[]): Generator<Batch> {
  let unchecked = 0;
  for (const frame of frames) {
    unchecked += frame.length;
    if (unchecked > BYTES_BETWEEN_CHECKS) {
      checkHeap();
      unchecked = 0;
    }
    yield decodeBatch(frame);
  }
}

export function recordsIn(frames: readonly Uint8Array[], into: unknown[] = []): unknown[] {
  for (const batch of batchesIn(frames)) for (const record of recordsOf(batch)) into.push(record);
  return into;
}
