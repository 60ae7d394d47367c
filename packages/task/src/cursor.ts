import { type Batch, batchRows, meanBytes, rows } from "@hibana/records";
import { asIterable } from "./callbacks.ts";
import type { Cursor, Waiting, Wants } from "./contract/operator.ts";
import { ReuseGuard } from "./reuse-guard.ts";

/** Hands every batch to `each`, waiting where the cursor does. */
export function* consume(cursor: Cursor, each: (batch: Batch) => void): Waiting<void> {
  for (const step of cursor) {
    if (step instanceof Promise) yield step;
    else each(step);
  }
}

/** Replaces each batch with any number of others. */
export function* expand(cursor: Cursor, each: (batch: Batch) => Cursor): Cursor {
  for (const step of cursor) {
    if (step instanceof Promise) yield step;
    else yield* each(step);
  }
}

/** A rejection is thrown here, inside the operator, and not at whoever drives the cursor. */
export function* wait<Value>(promise: PromiseLike<Value>): Waiting<Value> {
  let settle = (): Value => {
    throw new Error("A cursor was pulled without awaiting its promise");
  };
  yield Promise.resolve(promise).then(
    (value) => {
      settle = () => value;
    },
    (error) => {
      settle = () => {
        throw error;
      };
    },
  );
  return settle();
}

/** A size for the first batch, small because nothing is known yet about the size of a record. */
export const FIRST_BATCH_ROWS = 8;

/** Batches grow step by step, and stay small when their records are large. */
export function nextBatchRows(current: number, bytesPerRow: number): number {
  return Math.min(current * 4, batchRows(bytesPerRow));
}

/** Pulls at most `limit` records from an iterable, in bounded batches. */
export function* batchesOf(records: Iterable<unknown>, limit = Infinity, guard = new ReuseGuard(false)): Cursor {
  let capacity = Math.min(FIRST_BATCH_ROWS, limit);
  let left = limit;
  let pending: unknown[] = [];
  for (const record of records) {
    if (pending.push(guard.take(record)) < capacity) continue;
    left -= pending.length;
    capacity = Math.min(nextBatchRows(capacity, meanBytes(pending, 2)), left);
    yield rows(guard.settle(pending));
    pending = [];
    if (left === 0) return;
  }
  if (pending.length > 0) yield rows(guard.settle(pending));
}

/** The same for an async iterable. It starts with a wait, as every cursor that waits should. */
export function* batchesOfAsync(records: AsyncIterable<unknown>, limit = Infinity): Cursor {
  const iterator = records[Symbol.asyncIterator]();
  const guard = new ReuseGuard();
  let done = false;
  const pull = async (capacity: number): Promise<unknown[]> => {
    const pulled: unknown[] = [];
    while (!done && pulled.length < capacity) {
      const next = await iterator.next();
      if (next.done) done = true;
      else pulled.push(guard.take(next.value));
    }
    return guard.settle(pulled);
  };
  try {
    for (let capacity = FIRST_BATCH_ROWS, left = limit; !done && left > 0; ) {
      const pulled = yield* wait(pull(Math.min(capacity, left)));
      left -= pulled.length;
      capacity = nextBatchRows(capacity, meanBytes(pulled, 2));
      if (pulled.length > 0) yield rows(pulled);
    }
  } finally {
    // The task is already ending, for a reason of its own.
    if (!done) iterator.return?.().catch(() => {});
  }
}

/** Turns whatever a partition function returned into batches. */
export function* batchesOfResult(operation: string, result: unknown, { limit }: Wants): Cursor {
  const records = isThenable(result) ? yield* wait(result) : result;
  if (isAsyncIterable(records)) yield* batchesOfAsync(records, limit);
  else yield* batchesOf(asIterable(operation, records), limit, new ReuseGuard(!Array.isArray(records)));
}

/** Query builders are often lazy thenables, which do nothing unless they are awaited. */
export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === "function";
}

function isAsyncIterable(value: unknown): value is AsyncIterable<unknown> {
  return typeof (value as AsyncIterable<unknown> | undefined)?.[Symbol.asyncIterator] === "function";
}
