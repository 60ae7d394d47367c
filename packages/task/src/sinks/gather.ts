import {
  encodeBatch,
  fromValues,
  KeyTable,
  keyColumn,
  pairsOf,
  recordsOf,
  rows,
  take as takeRows,
  valueColumn,
  valuesOf,
} from "@hibana/records";
import { type Callback, refuseEffect } from "../callbacks.ts";
import type { Operation, Skim, Waiting } from "../contract/operator.ts";
import { consume, isThenable, wait } from "../cursor.ts";
import { PermanentError } from "../failures.ts";
import { synchronousRecords } from "../operators/synchronous.ts";
import { seededRandom } from "../random.ts";

export interface CollectOptions {
  /** 0 for no limit. */
  readonly maxBytes: number;
  readonly limit?: number;
}

/** The partition's frames. */
export function* collect({ inputs, partition, options }: Operation<CollectOptions>): Waiting<Uint8Array[]> {
  const frames: Uint8Array[] = [];
  let left = options.limit ?? Infinity;
  let bytes = 0;
  for (const step of inputs[0].read(partition, { limit: options.limit })) {
    if (step instanceof Promise) {
      yield step;
      continue;
    }
    const frame = encodeBatch(step.length <= left ? step : rows(recordsOf(step).slice(0, left)));
    frames.push(frame);
    bytes += frame.length;
    if (bytes > options.maxBytes && options.maxBytes > 0) {
      throw new PermanentError(
        `Partition ${partition} alone is larger than driver.maxResultSize (${options.maxBytes} bytes). Save the records ` +
          "with saveAsTextFile() or another save, or repartition() them and read them with toLocalIterator().",
      );
    }
    left -= step.length;
    if (left <= 0) break;
  }
  return frames;
}

export function* count({ inputs, partition }: Operation): Waiting<number> {
  let total = 0;
  yield* consume(inputs[0].read(partition), (batch) => {
    total += batch.length;
  });
  return total;
}

/** The frames of the values whose key is the one in the arguments. */
export function* lookup({ inputs, partition, args }: Operation<undefined, readonly [unknown]>): Waiting<Uint8Array[]> {
  const table = new KeyTable(false);
  table.intern(fromValues(args, "key"));
  const frames: Uint8Array[] = [];
  yield* consume(inputs[0].read(partition, { pairs: true }), (input) => {
    const batch = pairsOf(input);
    const ids = table.find(keyColumn(batch));
    const found = ids.map((id, row) => (id < 0 ? -1 : row)).filter((row) => row >= 0);
    if (found.length > 0) frames.push(encodeBatch(rows(takeRows(valueColumn(batch), found))));
  });
  return frames;
}

export function* runFunction(operation: Operation<{ discard: boolean }, Callback>): Waiting<unknown> {
  const { task, inputs, partition, args, options } = operation;
  const result = args(yield* synchronousRecords(task, inputs[0], partition));
  const value = isThenable(result) ? yield* wait(result) : result;
  if (!options.discard) return value;
  refuseEffect(value);
  // A generator's body runs only when something pulls on it.
  if (Object.prototype.toString.call(value).endsWith("Generator]")) yield* wait(Array.fromAsync(value as unknown[]));
  return undefined;
}

export function* foreach({ inputs, partition, args: callback }: Operation<undefined, Callback>): Waiting<undefined> {
  for (const step of inputs[0].read(partition)) {
    if (step instanceof Promise) {
      yield step;
      continue;
    }
    const records = recordsOf(step);
    for (let row = 0; row < records.length; row++) {
      const result = callback(records[row]);
      refuseEffect(isThenable(result) ? yield* wait(result) : result);
    }
  }
  return undefined;
}

export interface KeySample {
  readonly count: number;
  readonly keys: unknown[];
}

/** Neighbours in a file may be alike, so only a few keys should come from each place. */
const KEYS_PER_PLACE = 8;
const LEAST_PLACES = 16;

/** A sample of the partition's keys. A source that can be skimmed is read whole only if that finds too few. */
export function* sampleKeys(operation: Operation<number>): Waiting<KeySample> {
  const size = operation.options;
  const skim = { places: Math.max(LEAST_PLACES, Math.ceil(size / KEYS_PER_PLACE)), weight: 1 };
  const { count, keys } = yield* reservoir(operation, skim);
  return skim.weight > 1 && count < size ? yield* reservoir(operation) : { count: count * skim.weight, keys };
}

/** A uniform sample of the keys that are read, which skips ahead (Li's algorithm L). */
function* reservoir({ inputs, partition, options: size }: Operation<number>, skim?: Skim): Waiting<KeySample> {
  const random = seededRandom(0, partition);
  const keys: unknown[] = [];
  let seen = 0;
  let next = 0;
  let weight = 1;
  yield* consume(inputs[0].read(partition, { pairs: true, skim }), (batch) => {
    const first = seen;
    seen += batch.length;
    const candidates = next < seen ? valuesOf(pairsOf(batch).keys) : [];
    while (next < seen) {
      // A copy, because a string cut from a batch would keep all of it alive.
      keys[keys.length < size ? keys.length : Math.floor(random() * size)] = valuesOf(
        fromValues([candidates[next - first]], "record[0]"),
      )[0];
      if (keys.length === size) weight *= (1 - random()) ** (1 / size);
      next += 1 + (keys.length < size ? 0 : Math.floor(Math.log(1 - random()) / Math.log1p(-weight)) || 0);
    }
  });
  return { count: seen, keys };
}
