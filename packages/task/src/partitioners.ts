import { type Shippable, shipAs } from "@hibana/closure";
import { compareValues, hashKey } from "@hibana/records";

/** Decides which partition each key belongs in. */
export interface Partitioner<Key = unknown> {
  readonly numPartitions: number;
  /** A whole number below `numPartitions`, always the same for equal keys. */
  getPartition(key: Key): number;
}

export function partitionOfHash(hash: number, numPartitions: number): number {
  return (hash & 0x7fffffff) % numPartitions;
}

/** Spreads keys by their structural hash. */
export class HashPartitioner implements Partitioner {
  readonly numPartitions: number;

  constructor(numPartitions: number) {
    this.numPartitions = numPartitions;
  }

  getPartition(key: unknown): number {
    return partitionOfHash(hashKey(key), this.numPartitions);
  }
}

/** A dataset cannot travel to threads, so a partitioner arrives there with this in place of its source. */
export function noKeySource(): object {
  return {};
}

const asNoKeySource = () => ({ factory: { module: "@hibana/task", export: "noKeySource" }, args: [] });

/** Keeps keys in order across partitions: each partition ends with its bound, and the last has none. */
export class RangePartitioner implements Partitioner {
  readonly numPartitions: number;
  readonly ascending: boolean;
  /** In partition order. Sampled bounds are known once a job has used the partitioner. */
  bounds: readonly unknown[] | undefined;
  /** The RDD to sample, until that has been done. */
  source: ({ readonly pairs?: object } & Shippable) | undefined;

  /** Takes its bounds from a sample of the pairs' keys. */
  constructor(numPartitions: number, pairs: object, ascending?: boolean);
  constructor(bounds: readonly unknown[], ascending?: boolean);
  constructor(first: number | readonly unknown[], second?: object | boolean, third?: boolean) {
    this.ascending = (typeof first === "number" ? third : second) !== false;
    this.numPartitions = typeof first === "number" ? first : first.length + 1;
    if (typeof first !== "number")
      this.bounds = first.toSorted((a, b) => compareValues(a, b) * (this.ascending ? 1 : -1));
    else if (typeof second === "object") this.source = { pairs: second, [shipAs]: asNoKeySource };
    else throw new TypeError("new RangePartitioner(n, pairs) needs the RDD of pairs whose keys it should sample");
  }

  getPartition(key: unknown): number {
    const { bounds, ascending } = this;
    if (!bounds) throw new Error("This RangePartitioner has no bounds until a job has used it");
    let low = 0;
    for (let high = bounds.length; low < high; ) {
      const middle = (low + high) >> 1;
      const order = compareValues(key, bounds[middle]);
      if (ascending ? order > 0 : order < 0) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
