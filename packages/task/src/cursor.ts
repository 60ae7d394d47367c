import { mayRefill } from "@hibana/closure";
import { type Batch, detachValue, meanBytes, rows } from "@hibana/records";
import { FIRST_BATCH_ROWS, nextBatchRows, PendingRecords } from "./batch-size.ts";
import { asIterable } from "./callbacks.ts";
import type { Cursor, Waiting, Wants } from "./contract/operator.ts";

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

/**
 * Pulls at most `limit` records from an iterable, in bounded batches. If it `refills` an object that it has given
 * (`yield chunk; chunk.length = 0`), each is copied at once.
 */
export function* batchesOf(records: Iterable<unknown>, limit = Infinity, refills = false): Cursor {
  let capacity = Math.min(FIRST_BATCH_ROWS, limit);
  let left = limit;
  let pending = new PendingRecords(capacity);
  for (const record of records) {
    if (pending.add(refills ? detachValue(record) : record)) continue;
    left -= pending.records.length;
    capacity = Math.min(nextBatchRows(capacity, meanBytes(pending.records, 2)), left);
    yield rows(pending.records);
    pending = new PendingRecords(capacity);
    if (left === 0) return;
  }
  if (pending.records.length > 0) yield rows(pending.records);
}

/** The same for an async iterable. It starts with a wait, as every cursor that waits should. */
export function* batchesOfAsync(records: AsyncIterable<unknown>, limit = Infinity, refills = true): Cursor {
  const iterator = records[Symbol.asyncIterator]();
  let done = false;
  const pull = async (capacity: number): Promise<unknown[]> => {
    const pending = new PendingRecords(capacity);
    for (let hasRoom = true; hasRoom && !done; ) {
      const next = await iterator.next();
      if (next.done) done = true;
      else hasRoom = pending.add(refills ? detachValue(next.value) : next.value);
    }
    return pending.records;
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
export function* batchesOfResult(operation: string, maker: object, result: unknown, { limit }: Wants): Cursor {
  const records = isThenable(result) ? yield* wait(result) : result;
  const refills = mayRefill(maker, Array.isArray(records) ? "results" : "items");
  if (isAsyncIterable(records)) yield* batchesOfAsync(records, limit, refills);
  else yield* batchesOf(asIterable(operation, records), limit, refills);
}

/** Query builders are often lazy thenables, which do nothing unless they are awaited. */
export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === "function";
}

function isAsyncIterable(value: unknown): value is AsyncIterable<unknown> {
  return typeof (value as AsyncIterable<unknown> | undefined)?.[Symbol.asyncIterator] === "function";
}
