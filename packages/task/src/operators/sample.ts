import {
  type Batch,
  copyValue,
  fromValues,
  KeyTable,
  keyColumn,
  pairsOf,
  preview,
  recordsOf,
  valuesOf,
} from "@hibana/records";
import type { Cursor, Operation } from "../contract/operator.ts";
import { batchesOf, expand } from "../cursor.ts";
import { PermanentError } from "../failures.ts";
import { poisson, seededRandom } from "../random.ts";

export interface SampleOptions {
  readonly seed: number;
  readonly withReplacement: boolean;
  /** A record is kept when its draw is from `from` up to `from + fraction`, so that splits can share a seed. */
  readonly from: number;
  readonly fraction: number;
}

/** The arguments, if any, are a fraction for each key. */
export function sample(operation: Operation<SampleOptions, ReadonlyMap<unknown, number> | undefined>): Cursor {
  const { inputs, partition, options, args } = operation;
  const random = seededRandom(options.seed, partition);
  const fractionsOf = args && fractionsByKey(args);
  const copies = (fraction: number): number => {
    if (options.withReplacement) return poisson(random, fraction);
    const draw = random();
    return draw >= options.from && draw < options.from + fraction ? 1 : 0;
  };
  function* sampled(batch: Batch): Generator<unknown> {
    const fractions = fractionsOf?.(batch);
    const records = recordsOf(batch);
    for (let row = 0; row < records.length; row++) {
      const count = copies(fractions ? fractions[row] : options.fraction);
      for (let copy = 1; copy <= count; copy++) yield copy === count ? records[row] : copyValue(records[row]);
    }
  }
  return expand(inputs[0].read(partition), (batch) => batchesOf(sampled(batch)));
}

function fractionsByKey(fractions: ReadonlyMap<unknown, number>): (batch: Batch) => number[] {
  const table = new KeyTable(false);
  const ids = table.intern(fromValues([...fractions.keys()], "key"));
  const byId: number[] = [];
  for (const [index, fraction] of [...fractions.values()].entries()) byId[ids[index]] = fraction;
  return (input) => {
    const batch = pairsOf(input);
    return Array.from(table.find(keyColumn(batch)), (id, row) => {
      if (id >= 0) return byId[id];
      throw new PermanentError(`sampleByKey has no fraction for the key ${preview(valuesOf(batch.keys)[row])}.`);
    });
  };
}
