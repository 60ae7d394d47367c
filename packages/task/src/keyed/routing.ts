import {
  type Batch,
  Column,
  decodeValue,
  hashKeys,
  Kind,
  pairs,
  pairsOf,
  preview,
  recordColumn,
  rows,
  valuesOf,
} from "@hibana/records";
import { orElse } from "@hibana/runtime";
import type { Cursor, Operation } from "../contract/operator.ts";
import { expand } from "../cursor.ts";
import { PermanentError } from "../failures.ts";
import { type Partitioner, partitionOfHash, RangePartitioner } from "../partitioners.ts";
import { RangeSearch } from "./ranges.ts";

/** How records find their reducer. A custom partitioner comes as the sink's arguments. */
export type Routing =
  | { readonly by: "hash" | "custom" }
  /** Ranges that a join takes over from one side are given the other's keys, which may have no order. */
  | { readonly by: "range"; readonly bounds: Uint8Array; readonly ascending: boolean; readonly takesAnyKey?: boolean }
  /** By the keys that `route` gave, `width` of them to each reducer. */
  | { readonly by: "number"; readonly width: number }
  /** Deals any records out in turn. */
  | { readonly by: "turns"; readonly numMaps: number }
  /** Sends all of a partition's records one way: neighbours together, or to its place in `homes`. */
  | { readonly by: "neighbours"; readonly numMaps: number; readonly homes?: readonly number[] };

type Routed = Operation<Routing & { numReducers: number }, Partitioner | undefined>;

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

export function routerFor({ options, args, partition }: Routed): Router {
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
      const lenient = {
        numPartitions: count,
        getPartition: (key: unknown) => orElse(() => ranges.getPartition(key)) ?? 0,
      };
      const [search, oneByOne] = [
        new RangeSearch(ranges),
        byPartitioner(options.takesAnyKey ? lenient : ranges, count),
      ];
      return (batch, records) => search.partitionsOf(records.children[0]) ?? oneByOne(batch, records);
    }
    case "number":
      return (_, { children: [keys], length }) => {
        const reducers = new Int32Array(length);
        for (let row = 0; row < length; row++) reducers[row] = (keys.data as Int32Array)[row] / options.width;
        return reducers;
      };
    case "turns":
    case "neighbours": {
      const home = options.by === "neighbours" ? options.homes?.[partition] : undefined;
      let next = home ?? Math.floor((partition * count) / options.numMaps);
      return (batch) => new Int32Array(batch.length).map(() => (options.by === "turns" ? next++ % count : next));
    }
  }
}

/** Keys each record by the number of its reducer. */
export function route(operation: Routed): Cursor {
  const isKeyed = !("numMaps" in operation.options);
  const reducersOf = routerFor(operation);
  return expand(operation.inputs[0].read(operation.partition, { pairs: isKeyed }), (input) => {
    const batch = isKeyed ? pairsOf(input) : input;
    const records = recordColumn(batch);
    return [pairs(new Column(Kind.number, batch.length, reducersOf(batch, records)), records)];
  });
}

/** Takes the numbers off again. */
export function unroute({ inputs, partition }: Operation): Cursor {
  return expand(inputs[0].read(partition), (batch) => [rows(pairsOf(batch).values)]);
}
