import type { Action } from "../actions/action.ts";
import { toMap } from "../actions/gather.ts";
import { type Coalescer, cartesian, coalesce, union } from "../lineage/combined.ts";
import { type MapAsyncOptions, mapAsync, type PipeOptions, pipe } from "../lineage/external.ts";
import {
  batched,
  glom,
  keyForSorting,
  mapPartitions,
  type PartitionOptions,
  project,
  step,
  zip,
  zipWithIndex,
  zipWithUniqueId,
} from "../lineage/narrow.ts";
import { chooseRanges, type Partitions } from "../lineage/partitioning.ts";
import { randomSplit, sample } from "../lineage/sampled.ts";
import { combineByKey, distinct, group, intersection, repartition, sortWithin, subtract } from "../lineage/shuffled.ts";
import { datasetOf, PairRDD } from "./pairs.ts";
import type { Inferred, Of, Ordered, Produced, Records } from "./types.ts";

/**
 * A resilient distributed dataset: records in partitions, and the recipe for computing each partition again.
 * Operators return at once and take a snapshot of what their functions capture. Only actions run anything, or fail.
 */
export class RDD<T> extends PairRDD<T> {
  /**
   * Changes each record.
   * @example lines.map((line) => line.length)
   */
  map<U extends Inferred>(change: (record: T) => U): RDD<U> {
    return new RDD(step(this.dataset, "map", change));
  }

  /**
   * Keeps the records that pass, and the partitioning.
   * @example lines.filter((line) => line.includes("ERROR"))
   */
  filter<U extends T>(passes: (record: T) => record is U): RDD<U>;
  filter(passes: (record: T) => unknown): RDD<T>;
  filter(passes: unknown): RDD<T> {
    return new RDD(step(this.dataset, "filter", passes));
  }

  /**
   * Replaces each record with any number of them.
   * @example lines.flatMap((line) => line.split(" "))
   */
  flatMap<U extends Inferred>(expand: (record: T) => Iterable<U>): RDD<U> {
    return new RDD(step(this.dataset, "flatMap", expand));
  }

  /**
   * Pairs each record with a key.
   * @example users.keyBy((user) => user.id)
   */
  keyBy<K extends Inferred>(key: (record: T) => K): RDD<[K, T]> {
    return new RDD(step(this.dataset, "keyBy", key));
  }

  /**
   * Changes a whole partition at a time. The function may be async, a generator, or both.
   * @example rows.mapPartitions(function* (part) { for (const row of part) yield parse(row); })
   */
  mapPartitions<U extends Inferred>(change: (records: Records<T>) => Produced<U>, options?: PartitionOptions): RDD<U> {
    return new RDD(mapPartitions("mapPartitions", [this.dataset], change, options));
  }

  /**
   * `mapPartitions`, with the partition's index.
   * @example lines.mapPartitionsWithIndex((index, part) => (index === 0 ? part.drop(1) : part))
   */
  mapPartitionsWithIndex<U extends Inferred>(
    change: (index: number, records: Records<T>) => Produced<U>,
    options?: PartitionOptions,
  ): RDD<U> {
    return new RDD(mapPartitions("mapPartitionsWithIndex", [this.dataset], change, options));
  }

  /**
   * Changes each record with an async function, keeping their order. The limits hold for the whole job.
   * @example ids.mapAsync((id, signal) => fetchUser(id, signal), { concurrency: 20, ratePerSecond: 100, retries: 3 })
   */
  mapAsync<U extends Inferred, Fallback = never>(
    change: (record: T, signal: AbortSignal) => PromiseLike<U> | U,
    options?: MapAsyncOptions<T, Fallback>,
  ): RDD<U | Fallback> {
    return new RDD(mapAsync(this.dataset, change, options));
  }

  /**
   * Each partition as one array.
   * @example await sc.range(0, 4, 1, 2).glom().collect() // [[0, 1], [2, 3]]
   */
  glom(): RDD<T[]> {
    return new RDD(glom(this.dataset));
  }

  /**
   * Arrays of `size` neighbours. The last of each partition may be shorter.
   * @example texts.batched(100).mapAsync(embedAll).flatMap((vectors) => vectors)
   */
  batched(size: number): RDD<T[]> {
    return new RDD(batched(this.dataset, size));
  }

  /**
   * Runs a command for each partition, with a line of input for each record, and gives its lines of output.
   * @example lines.pipe(["tr", "a-z", "A-Z"])
   */
  pipe(argv: readonly string[], options?: PipeOptions): RDD<string> {
    return new RDD(pipe(this.dataset, argv, options));
  }

  /**
   * The records of this RDD and the others, with duplicates.
   * @example monday.union(tuesday)
   */
  union<U = T>(...others: ReadonlyArray<Of<U>>): RDD<T | U> {
    return new RDD(union(this.dataset.driver, [this, ...others].map(datasetOf)));
  }

  /**
   * The distinct records that are in both.
   * @example buyers.intersection(subscribers)
   */
  intersection(other: Of<T>, n?: Partitions<T>): RDD<T> {
    return new RDD(intersection(this.dataset, datasetOf(other), n));
  }

  /**
   * The records that are not in `other`, with duplicates.
   * @example visitors.subtract(bots)
   */
  subtract(other: Of<T>, n?: Partitions<T>): RDD<T> {
    return new RDD(subtract(this.dataset, datasetOf(other), n));
  }

  /**
   * One of each record.
   * @example visitors.distinct()
   */
  distinct(n?: Partitions<T>): RDD<T> {
    return new RDD(distinct(this.dataset, n));
  }

  /**
   * Every pairing of a record with one of `other`.
   * @example sizes.cartesian(colours)
   */
  cartesian<U>(other: Of<U>): RDD<[T, U]> {
    return new RDD(cartesian(this.dataset, datasetOf(other)));
  }

  /**
   * Pairs records by position. Both RDDs need equally many partitions, of equal lengths.
   * @example inputs.zip(inputs.map(predict))
   */
  zip<U>(other: Of<U>): RDD<[T, U]> {
    return new RDD(zip(this.dataset, datasetOf(other)));
  }

  /**
   * `mapPartitions` over the same partition of two RDDs.
   * @example a.zipPartitions(b, (xs, ys) => [...xs, ...ys])
   */
  zipPartitions<U, R extends Inferred>(
    other: Of<U>,
    combine: (left: Records<T>, right: Records<U>) => Produced<R>,
    options?: PartitionOptions,
  ): RDD<R> {
    return new RDD(mapPartitions("zipPartitions", [this, other].map(datasetOf), combine, options));
  }

  /**
   * Pairs each record with its position. The first action runs an extra job to count the partitions.
   * @example lines.zipWithIndex()
   */
  zipWithIndex(): RDD<[T, number]> {
    return new RDD(zipWithIndex(this.dataset));
  }

  /**
   * Pairs each record with a unique number, with gaps but with no extra job.
   * @example users.zipWithUniqueId()
   */
  zipWithUniqueId(): RDD<[T, number]> {
    return new RDD(zipWithUniqueId(this.dataset));
  }

  /**
   * About `fraction` of the records, the same ones each time it is computed.
   * @example rows.sample(false, 0.01, 42)
   */
  sample(withReplacement: boolean, fraction: number, seed?: number): RDD<T> {
    return new RDD(sample(this.dataset, withReplacement, fraction, seed));
  }

  /**
   * Puts each record in exactly one of several RDDs, at random.
   * @example const [train, test] = rows.randomSplit([0.8, 0.2], 42);
   */
  randomSplit(weights: readonly number[], seed?: number): RDD<T>[] {
    return randomSplit(this.dataset, weights, seed).map((split) => new RDD(split));
  }

  /**
   * Each key with an array of its records.
   * @example words.groupBy((word) => word.length)
   */
  groupBy<K extends Inferred>(key: (record: T) => K, n?: Partitions<K>): RDD<[K, T[]]> {
    return new RDD(group("groupBy", [step(this.dataset, "keyBy", key, "groupBy")], n));
  }

  /**
   * Sorts by a key, across partitions. Equal keys keep their order.
   * @example users.sortBy((user) => [user.city, -user.age])
   */
  sortBy<K extends Inferred>(key: (record: T) => K & Ordered<K>, ascending = true, n?: Partitions<K>): RDD<T> {
    const keyed = keyForSorting(this.dataset, key);
    return new RDD(project(sortWithin("sortBy", keyed, chooseRanges(ascending, n), ascending), "values", "sortBy"));
  }

  /**
   * Merges partitions down to `n`, those on one host together. With `shuffle` it is `repartition`.
   * @example errors.coalesce(1)
   */
  coalesce(n: number, shuffle = false, coalescer?: Coalescer): RDD<T> {
    return new RDD(shuffle ? repartition("coalesce", this.dataset, n) : coalesce(this.dataset, n, coalescer));
  }

  /**
   * Spreads the records evenly over `n` partitions.
   * @example skewed.repartition(32)
   */
  repartition(n: number): RDD<T> {
    return new RDD(repartition("repartition", this.dataset, n));
  }

  /**
   * How often each record occurs.
   * @example (await statuses.countByValue()).get(404)
   */
  countByValue(): Action<Map<T, number>> {
    return toMap("countByValue", combineByKey("countByValue", project(this.dataset, "asKey", "countByValue"), "count"));
  }
}
