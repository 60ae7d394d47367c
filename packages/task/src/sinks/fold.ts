import { type Batch, compareValues, copyValue, detachValue, recordsOf, rows, sortKeyOf } from "@hibana/records";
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
type Entry = readonly [key: unknown, record: unknown, order: unknown];

/** Keeps the first `count` records in order of their keys. Earlier records win ties. */
export class Leaders {
  private readonly count: number;
  private readonly direction: number;
  private entries: Entry[] = [];
  private worst: Entry | undefined;

  constructor({ count, ascending }: LeadersOptions) {
    this.count = count;
    this.direction = ascending ? 1 : -1;
  }

  offer(key: unknown, record: unknown): void {
    const order = typeof key === "object" ? sortKeyOf(key) : key;
    if (this.worst && this.direction * compareValues(order, this.worst[2]) >= 0) return;
    // The key function may fill one object again for each record.
    const own = key === record ? key : detachValue(key);
    if (this.entries.push([own, record, own === key ? order : sortKeyOf(own)]) >= this.count * 2)
      this.worst = this.trimmed().at(-1);
  }

  ranked(): Ranked[] {
    return this.trimmed().map(([key, record]) => [key, record]);
  }

  private trimmed(): Entry[] {
    this.entries = this.entries.sort((a, b) => this.direction * compareValues(a[2], b[2])).slice(0, this.count);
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
