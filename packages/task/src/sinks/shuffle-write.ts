import {
  type Batch,
  digestRows,
  hashKeys,
  lendFrame,
  type PairBatch,
  pairsOf,
  recordColumn,
  rows,
  take,
} from "@hibana/records";
import type { MapPrint, PrintScope } from "../contract/messages.ts";
import type { Operation, Waiting } from "../contract/operator.ts";
import { consume } from "../cursor.ts";
import { MapPrinter } from "../keyed/map-printer.ts";
import { pruned } from "../keyed/prune.ts";
import { type Routing, routerFor } from "../keyed/routing.ts";
import { Scatter } from "../keyed/scatter.ts";
import { type Sieve, sifted } from "../keyed/sieve.ts";
import type { Partitioner } from "../partitioners.ts";
import type { Demand } from "../plan/demand.ts";

type ShuffleWrite = Operation<
  Routing & {
    shuffleId: number;
    numReducers: number;
    prints: PrintScope;
    fields?: Demand;
    isRepeatable?: boolean;
    sieve?: Sieve;
  },
  Partitioner | undefined
>;

/** What a map task returns in place of a result. */
export interface MapOutput {
  readonly mapSizes: Float64Array;
  readonly mapPrint: MapPrint;
}

/** A sieve that lets most of this many rows through is not worth its time. */
const TRIAL_ROWS = 100_000;

function sifter(words: Int32Array | undefined): (batch: PairBatch) => Batch {
  let [seen, passed] = [0, 0];
  return (batch) => {
    if (!words || (seen > TRIAL_ROWS && passed > 0.7 * seen)) return batch;
    const records = recordColumn(batch);
    const kept = sifted(words, hashKeys(records.children[0]));
    seen += batch.length;
    passed += kept.length;
    return rows(kept.length === 0 ? [] : take(records, kept));
  };
}

export function* shuffleWrite(operation: ShuffleWrite): Waiting<MapOutput> {
  const { task, inputs, partition, options } = operation;
  const isKeyed = !("numMaps" in options);
  task.prints = options.isRepeatable ? "nothing" : options.prints;
  const sift = sifter(options.sieve?.words);
  const route = routerFor(operation);
  const writer = task.plugins.shuffle.writer(task, options.shuffleId, options.numReducers);
  const scatter = new Scatter(options.numReducers, (reducer, batch) =>
    lendFrame(batch, (frame) => writer.write(reducer, frame)),
  );
  const print = new MapPrinter();
  let sizes: Float64Array | undefined;
  try {
    yield* consume(inputs[0].read(partition, { pairs: isKeyed }), (input) => {
      const batch = isKeyed ? sift(pairsOf(input)) : input;
      if (batch.length === 0) return;
      const records = pruned(recordColumn(batch), options.fields ?? true);
      const reducers = route(batch, records);
      if (task.prints === "output") print.add(digestRows(records), reducers);
      scatter.add(records, reducers);
      task.metrics.shuffleWriteRecords += batch.length;
    });
    scatter.finish();
    sizes = writer.commit();
    return { mapSizes: sizes, mapPrint: { ...(task.printBeforeCombining ?? print) } };
  } finally {
    if (!sizes) writer.abort();
  }
}
