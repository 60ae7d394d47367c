import { type Batch, decodeBatch, encodeBatch, recordsOf } from "@hibana/records";
import type { BatchOrWait, Input, Task, Waiting } from "../contract/operator.ts";
import { consume } from "../cursor.ts";
import { PermanentError } from "../failures.ts";
import { Reservation } from "../keyed/reservation.ts";
import { SpillFile } from "../keyed/spill-file.ts";

/** A partition's batches for a reader that cannot wait. An input that waits is first drained into a buffer. */
function* synchronousBatches(task: Task, input: Input, partition: number): Waiting<Iterator<Batch>> {
  const cursor = input.read(partition)[Symbol.iterator]();
  task.defer(() => cursor.return?.());
  const first = cursor.next();
  const steps = resumed(first, cursor);
  if (input.waits || first.value instanceof Promise) return yield* buffered(task, steps);
  return steps.map((step) => {
    if (step instanceof Promise) {
      throw new PermanentError("A function returned something asynchronous part-way through. Declare it `async`.");
    }
    return step;
  });
}

function* resumed(first: IteratorResult<BatchOrWait>, rest: Iterator<BatchOrWait>): Generator<BatchOrWait> {
  for (let next = first; !next.done; next = rest.next()) yield next.value;
}

function* buffered(task: Task, steps: Iterable<BatchOrWait>): Waiting<Iterator<Batch>> {
  const memory = new Reservation(task);
  const frames: Uint8Array[] = [];
  let bytes = 0;
  let overflow: SpillFile | undefined;
  yield* consume(steps, (batch) => {
    if (overflow) return overflow.write(batch);
    frames.push(encodeBatch(batch));
    bytes += frames[frames.length - 1].length;
    if (!memory.allows(bytes)) overflow = new SpillFile(task);
  });
  overflow?.finish();
  memory.settle(bytes);
  return (function* () {
    frames.reverse();
    for (let frame = frames.pop(); frame; frame = frames.pop()) yield decodeBatch(frame);
    memory.release();
    if (overflow) yield* overflow.drain();
  })();
}

/** The records that a partition function is handed. Leaving a loop early does not close it, as in Spark. */
export class Records extends Iterator<unknown> {
  readonly #batches: Iterator<Batch>;
  #records: readonly unknown[] = [];
  #at = 0;

  constructor(batches: Iterator<Batch>) {
    super();
    this.#batches = batches;
  }

  next(): IteratorResult<unknown> {
    while (this.#at === this.#records.length) {
      const next = this.#batches.next();
      if (next.done) return { done: true, value: undefined };
      this.#records = recordsOf(next.value);
      this.#at = 0;
    }
    return { done: false, value: this.#records[this.#at++] };
  }
}

export function* synchronousRecords(task: Task, input: Input, partition: number): Waiting<Records> {
  const batches = yield* synchronousBatches(task, input, partition);
  return new Records({
    next() {
      try {
        return batches.next();
      } catch (error) {
        task.inputFailure ??= { error };
        throw error;
      }
    },
  });
}
