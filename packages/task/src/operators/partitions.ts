import { copyValue, pairs, recordsOf, rows, sequence } from "@hibana/records";
import type { Callback } from "../callbacks.ts";
import type { Cursor, Operation, Wants } from "../contract/operator.ts";
import { batchesOfResult, consume, expand } from "../cursor.ts";
import { PermanentError } from "../failures.ts";
import { synchronousRecords } from "./synchronous.ts";

export interface PartitionFunctionOptions {
  readonly operation: string;
  readonly withIndex: boolean;
  readonly isAsync: boolean;
  readonly keepsPartitioning: boolean;
}

/** Calls the user's function with one iterable for each input. */
export function* mapPartitions(operation: Operation<PartitionFunctionOptions, Callback>): Cursor {
  const { task, partition, options } = operation;
  const args: unknown[] = options.withIndex ? [partition] : [];
  for (const input of operation.inputs) args.push(yield* synchronousRecords(task, input, partition));
  yield* batchesOfResult(options.operation, operation.args, operation.args.apply(undefined, args), operation.wants);
}

export function* glom({ inputs, partition }: Operation): Cursor {
  const all: unknown[] = [];
  yield* consume(inputs[0].read(partition), (batch) => {
    for (const record of recordsOf(batch)) all.push(record);
  });
  yield rows([all]);
}

export function* batched({ inputs, partition, options: size, wants }: Operation<number>): Cursor {
  let open: unknown[] = [];
  yield* expand(inputs[0].read(partition, { limit: wants.limit && wants.limit * size }), (batch) => {
    const full: unknown[][] = [];
    for (const record of recordsOf(batch)) {
      if (open.push(record) < size) continue;
      full.push(open);
      open = [];
    }
    return [rows(full)];
  });
  if (open.length > 0) yield rows([open]);
}

export function* zip({ task, inputs, partition }: Operation): Cursor {
  const right = yield* synchronousRecords(task, inputs[1], partition);
  const unequal = (longer: string): PermanentError =>
    new PermanentError(`zip needs equally long partitions, but partition ${partition} is longer on the ${longer}.`);
  yield* expand(inputs[0].read(partition), (batch) => {
    const others = right.take(batch.length).toArray();
    if (others.length < batch.length) throw unequal("left");
    return [pairs(recordsOf(batch), others)];
  });
  if (!right.next().done) throw unequal("right");
}

/** Record `i` of partition `p` is numbered `starts[p] + i * stride`. Without `starts`, partitions start at `p`. */
export interface Numbering {
  readonly starts: readonly number[] | undefined;
  readonly stride: number;
}

export function* zipWithNumbers({ inputs, partition, options, wants }: Operation<Numbering>): Cursor {
  let next = options.starts?.[partition] ?? partition;
  const end = options.starts?.[partition + 1];
  const miscounted = (): Error =>
    new PermanentError(
      `Partition ${partition} has changed in size since zipWithIndex counted it, so indexes would repeat or be skipped. Use zipWithUniqueId, or checkpoint() the dataset first.`,
    );
  yield* expand(inputs[0].read(partition, { limit: wants.limit }), (batch) => {
    const first = next;
    next += batch.length * options.stride;
    if (end !== undefined && next > end) throw miscounted();
    const numbers = Array.from(sequence(0, batch.length), (row) => first + row * options.stride);
    return [pairs(batch.keys === undefined ? batch.values : recordsOf(batch), numbers)];
  });
  if (end !== undefined && next < end && wants.limit === undefined) throw miscounted();
}

/** The options are the first partition of each input. */
export function union({ inputs, partition, options: starts, wants }: Operation<readonly number[]>): Cursor {
  const index = starts.findLastIndex((start) => start <= partition);
  return inputs[index].read(partition - starts[index], wants);
}

/** A skim has one weight, which cannot serve several sources. */
const unskimmed = (wants: Wants): Wants => ({ ...wants, skim: undefined });

/** For inputs that are partitioned alike: partition `i` is every input's partition `i`. */
export function* interleave({ inputs, partition, wants }: Operation): Cursor {
  for (const input of inputs) yield* input.read(partition, unskimmed(wants));
}

export function* coalesce({ inputs, partition, options: groups, wants }: Operation<readonly number[][]>): Cursor {
  for (const parent of groups[partition]) yield* inputs[0].read(parent, unskimmed(wants));
}

export function passThrough({ inputs, partition, wants }: Operation): Cursor {
  return inputs[0].read(partition, wants);
}

/** Reads the right partition again for each batch of the left, so that neither is held whole. */
export function cartesian({ inputs, partition, options: rightCount }: Operation<number>): Cursor {
  return expand(inputs[0].read(Math.floor(partition / rightCount)), (leftBatch) => {
    const lefts = recordsOf(leftBatch);
    return expand(inputs[1].read(partition % rightCount), function* (rightBatch) {
      const rights = recordsOf(rightBatch);
      for (const left of lefts) {
        yield pairs(
          rights.map(() => copyValue(left)),
          rights.map(copyValue),
        );
      }
    });
  });
}
