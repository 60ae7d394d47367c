import {
  type Batch,
  type Column,
  decodeValue,
  digestRows,
  encodeBriefly,
  hashKeys,
  type PairBatch,
  pairsOf,
  preview,
  recordColumn,
  rows,
  take,
  valuesOf,
} from "@hibana/records";
import type { MapPrint, PrintScope } from "../contract/messages.ts";
import type { Operation, Waiting } from "../contract/operator.ts";
import { consume } from "../cursor.ts";
import { PermanentError } from "../failures.ts";
import { MapPrinter } from "../keyed/map-printer.ts";
import { pruned } from "../keyed/prune.ts";
import { RangeSearch } from "../keyed/ranges.ts";
import { Scatter } from "../keyed/scatter.ts";
import { type Sieve, sifted } from "../keyed/sieve.ts";
import { type Partitioner, partitionOfHash, RangePartitioner } from "../partitioners.ts";
import type { Demand } from "../plan/demand.ts";

/** How records find their reducer. A custom partitioner comes as the sink's arguments. */
export type Routing =
  | { readonly by: "hash" | "custom" }
  | { readonly by: "range"; readonly bounds: Uint8Array; readonly ascending: boolean }
  /** Deals any records out in turn. */
  | { readonly by: "turns"; readonly numMaps: number }
  /** Sends all of a partition's records one way, neighbours together. */
  | { readonly by: "neighbours"; readonly numMaps: number };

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

type Router = (batch: Batch, records: Column) => Int32Array;

function byPartitioner(partitioner: Partitioner, count: number): Router {
  return (batch) => {
    const keys = valuesOf(pairsOf(batch).keys);
    const reducers = new Int32Array(keys.length);
    for (let row = 0; row < keys.length; row++) {
      const reducer = partitioner.getPartition(keys[row]);
      if (!(Number.isInteger(reducer) && reducer >= 0 && reducer < count)) {
        const got = `getPartition gave ${preview(reducer)} for the key ${preview(keys[row])}`;
        throw new PermanentError(`${got}, but must give a whole number from 0 to ${count - 1}.`);
      }
      reducers[row] = reducer;
    }
    return reducers;
  };
}

function routerFor({ options, args, partition }: ShuffleWrite): Router {
  const count = options.numReducers;
  switch (options.by) {
    case "hash":
      return (_, records) => {
        const reducers = hashKeys(records.children[0]);
        for (let row = 0; row < reducers.length; row++) reducers[row] = partitionOfHash(reducers[row], count);
        return reducers;
      };
    case "custom":
      return byPartitioner(args as Partitioner, count);
    case "range": {
      const ranges = new RangePartitioner(decodeValue(options.bounds) as unknown[], options.ascending);
      const [search, oneByOne] = [new RangeSearch(ranges), byPartitioner(ranges, count)];
      return (batch, records) => search.partitionsOf(records.children[0]) ?? oneByOne(batch, records);
    }
    case "turns":
    case "neighbours": {
      let next = Math.floor((partition * count) / options.numMaps);
      return (batch) => new Int32Array(batch.length).map(() => (options.by === "turns" ? next++ % count : next));
    }
  }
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
  const scatter = new Scatter(options.numReducers, (reducer, batch) => writer.write(reducer, encodeBriefly(batch)));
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
