import { type Batch, compareValues, copyValue, recordsOf, rows, valuesOf } from "@hibana/records";
import { type Callback, specializer, synchronousResult } from "../callbacks.ts";
import type { Cursor, Operation, Waiting } from "../contract/operator.ts";
import { consume } from "../cursor.ts";

/** A value that may be absent, where `undefined` is a value too. */
export type Maybe<Value = unknown> = readonly [] | readonly [Value];

export interface FoldArgs {
  /** Without a zero, the first record starts the fold. */
  readonly zero: Maybe;
  readonly step: Callback;
}

/** Pairs are made here, beside the call, so that the JIT can see that they need not be allocated. */
const foldLoop = specializer(
  (
    start: unknown,
    keys: readonly unknown[] | undefined,
    values: readonly unknown[],
    from: number,
    step: Callback,
  ): unknown => {
    let result = start;
    if (keys === undefined) for (let row = from; row < values.length; row++) result = step(result, values[row]);
    else for (let row = from; row < values.length; row++) result = step(result, [keys[row], values[row]]);
    return result;
  },
);

export function* fold({ inputs, partition, args: { zero, step } }: Operation<unknown, FoldArgs>): Waiting<Maybe> {
  const loop = foldLoop(step);
  let result: Maybe = copyValue(zero);
  yield* consume(inputs[0].read(partition), (batch) => {
    const keys = batch.keys && valuesOf(batch.keys);
    const values = valuesOf(batch.values);
    const start = result.length > 0 ? result[0] : copyValue(keys ? [keys[0], values[0]] : values[0]);
    result = [synchronousResult("reducing", loop(start, keys, values, 1 - result.length, step))];
  });
  return result;
}

/** The fold as a dataset of at most one record for each partition, to be folded again. */
export function* foldPartition(operation: Operation<unknown, FoldArgs>): Cursor {
  const result = yield* fold(operation);
  if (result.length > 0) yield rows(result);
}

export type Ranked = readonly [key: unknown, record: unknown];

/** Keeps the first `count` records in order of their keys. Earlier records win ties. */
export class Leaders {
  private readonly count: number;
  private readonly direction: number;
  private entries: Ranked[] = [];
  private worst: Ranked | undefined;

  constructor({ count, ascending }: LeadersOptions) {
    this.count = count;
    this.direction = ascending ? 1 : -1;
  }

  offer(key: unknown, record: unknown): void {
    if (this.worst && this.direction * compareValues(key, this.worst[0]) >= 0) return;
    if (this.entries.push([key, record]) >= this.count * 2) this.worst = this.ranked().at(-1);
  }

  ranked(): Ranked[] {
    this.entries = this.entries.sort((a, b) => this.direction * compareValues(a[0], b[0])).slice(0, this.count);
    return this.entries;
  }
}

export interface LeadersOptions {
  readonly count: number;
  readonly ascending: boolean;
}

export function* leaders({
  inputs,
  partition,
  options,
  args: keyOf,
}: Operation<LeadersOptions, Callback | undefined>): Waiting<Ranked[]> {
  const best = new Leaders(options);
  yield* consume(inputs[0].read(partition), (batch: Batch) => {
    for (const record of recordsOf(batch))
      best.offer(keyOf ? synchronousResult("ordering", keyOf(record)) : record, record);
  });
  return best.ranked();
}
