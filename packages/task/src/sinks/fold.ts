import { copyValue, recordsOf, rows } from "@hibana/records";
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
