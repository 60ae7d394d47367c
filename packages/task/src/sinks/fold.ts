import { type Batch, compareValues, copyValue, recordsOf, rows } from "@hibana/records";
import { type Callback, synchronousResult } from "../callbacks.ts";
import type { Cursor, Operation, Waiting } from "../contract/operator.ts";
import { consume } from "../cursor.ts";
import { batchFolder } from "../operators/fold-loop.ts";

/** A value that may be absent, where `undefined` is a value too. */
export type Maybe<Value = unknown> = readonly [] | readonly [Value];

export interface FoldArgs {
  /** Without a zero, the first record starts the fold. */
  readonly zero: Maybe;
  readonly step: Callback;
}

export function* fold({ inputs, partition, args: { zero, step } }: Operation<unknown, FoldArgs>): Waiting<Maybe> {
  const loop = batchFolder(step);
  let result: Maybe = copyValue(zero);
  yield* consume(inputs[0].read(partition), (batch) => {
    const start = result.length > 0 ? result[0] : copyValue(recordsOf(batch)[0]);
    result = [synchronousResult("reducing", loop(start, batch, 1 - result.length))];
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

export function* leaders(operation: Operation<LeadersOptions, Callback | undefined>): Waiting<Ranked[]> {
  const { inputs, partition, options, args: keyOf } = operation;
  const best = new Leaders(options);
  yield* consume(inputs[0].read(partition), (batch: Batch) => {
    for (const record of recordsOf(batch))
      best.offer(keyOf ? synchronousResult("ordering", keyOf(record)) : record, record);
  });
  return best.ranked();
}
