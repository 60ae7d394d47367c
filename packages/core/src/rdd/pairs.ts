import { preview } from "@hibana/records";
import type { Action } from "../actions/action.ts";
import { lookup, toMap } from "../actions/gather.ts";
import { UsageError } from "../errors.ts";
import type { Dataset } from "../lineage/dataset.ts";
import { project, step } from "../lineage/narrow.ts";
import { choosePartitioning, chooseRanges, type Partitions } from "../lineage/partitioning.ts";
import { sampleByKey } from "../lineage/sampled.ts";
import { broadcastJoin, combineByKey, group, join, partitionBy, sortWithin, topByKey } from "../lineage/shuffled.ts";
import type { RDD } from "./rdd.ts";
import { SavingRDD } from "./saves.ts";
import type { Inferred, Of, Ordered, Pairs, Total } from "./types.ts";

/** An RDD of the same class as `rdd`. */
function like<U>(rdd: Of<unknown>, dataset: Dataset): RDD<U> {
  return new (rdd.constructor as new (dataset: Dataset) => RDD<U>)(dataset);
}

export function datasetOf(rdd: Of<unknown>): Dataset {
  if (rdd?.dataset === undefined) throw new UsageError({ message: `Expected an RDD, but got ${preview(rdd)}.` });
  return rdd.dataset;
}

/** PySpark takes functions there, and ignoring one would give a wrong answer. */
function refuseMore(more: readonly unknown[], operation: string, remedy: string): void {
  if (more.length > 0) throw new UsageError({ message: `${operation} was given too many arguments. ${remedy}` });
}

/** The operators of RDDs of `[key, value]` pairs. Where `n` is optional, a parent's partitioning is kept if it has one. */
export abstract class PairRDD<T> extends SavingRDD<T> {
  /**
   * Each pair's key.
   * @example counts.keys()
   */
  keys<K>(this: Pairs<K, unknown>): RDD<K> {
    return like(this, project(this.dataset, "keys"));
  }

  /**
   * Each pair's value.
   * @example counts.values()
   */
  values<V>(this: Pairs<unknown, V>): RDD<V> {
    return like(this, project(this.dataset, "values"));
  }

  /**
   * Changes each value, and keeps the partitioning.
   * @example groups.mapValues((items) => items.length)
   */
  mapValues<K, V, U extends Inferred>(this: Pairs<K, V>, change: (value: V) => U): RDD<[K, U]> {
    return like(this, step(this.dataset, "mapValues", change));
  }

  /**
   * Replaces each value with any number of them, and keeps the partitioning.
   * @example posts.flatMapValues((post) => post.tags)
   */
  flatMapValues<K, V, U extends Inferred>(this: Pairs<K, V>, expand: (value: V) => Iterable<U>): RDD<[K, U]> {
    return like(this, step(this.dataset, "flatMapValues", expand));
  }

  /**
   * Merges each key's values with an associative function, before the shuffle as well as after.
   * @example words.map((word) => [word, 1]).reduceByKey((a, b) => a + b)
   */
  reduceByKey<K, V>(this: Pairs<K, V>, merge: (a: V, b: V) => V, n?: Partitions<K>): RDD<[K, V]> {
    return like(this, combineByKey("reduceByKey", this.dataset, { add: merge, merge }, n));
  }

  /**
   * Like `reduceByKey`, starting from a copy of `zero`, which must be neutral.
   * @example sales.foldByKey(0, (a, b) => a + b)
   */
  foldByKey<K, V>(this: Pairs<K, V>, zero: NoInfer<V>, merge: (a: V, b: V) => V, n?: Partitions<K>): RDD<[K, V]> {
    return like(this, combineByKey("foldByKey", this.dataset, { zero: [zero], add: merge, merge }, n));
  }

  /**
   * Folds each key's values with `add`, from a copy of `zero`, and merges partial results with `merge`.
   * @example scores.aggregateByKey([0, 0], ([sum, n], x) => [sum + x, n + 1], (a, b) => [a[0] + b[0], a[1] + b[1]])
   */
  aggregateByKey<K, V, U>(
    this: Pairs<K, V>,
    zero: Total<U>,
    add: (total: U, value: V) => Total<U>,
    merge: (a: U, b: U) => Total<U>,
    n?: Partitions<K>,
  ): RDD<[K, U]> {
    return like(this, combineByKey("aggregateByKey", this.dataset, { zero: [zero], add, merge }, n));
  }

  /**
   * Like `aggregateByKey`, but `create` starts each key from its first value.
   * @example tags.combineByKey((tag) => new Set([tag]), (set, tag) => set.add(tag), (a, b) => a.union(b))
   */
  combineByKey<K, V, U extends Inferred>(
    this: Pairs<K, V>,
    create: (value: V) => U,
    add: (total: U, value: V) => U,
    merge: (a: U, b: U) => U,
    n?: Partitions<K>,
  ): RDD<[K, U]> {
    return like(this, combineByKey("combineByKey", this.dataset, { create, add, merge }, n));
  }

  /**
   * Each key with its `count` largest values, largest first. No more than those are held, however large the group.
   * @example purchases.topByKey(3, (purchase) => purchase.cents)
   */
  topByKey<K, V, By extends Inferred>(
    this: Pairs<K, V>,
    count: number,
    key: (value: V) => By & Ordered<By>,
    n?: Partitions<K>,
  ): RDD<[K, V[]]>;
  topByKey<K, V>(this: Pairs<K, V & Ordered<V>>, count: number, key?: undefined, n?: Partitions<K>): RDD<[K, V[]]>;
  topByKey(count: number, key?: unknown, n?: Partitions): RDD<unknown> {
    return like(this, topByKey(this.dataset, count, key, n));
  }

  /**
   * Each key with an array of its values. Every group must fit in memory.
   * @example clicks.groupByKey()
   */
  groupByKey<K, V>(this: Pairs<K, V>, n?: Partitions<K>): RDD<[K, V[]]> {
    return like(this, group("groupByKey", [this.dataset], n));
  }

  /**
   * Moves each pair to its key's partition, so that later operators by key need no shuffle.
   * @example links.partitionBy(8).cache()
   */
  partitionBy<K, V>(this: Pairs<K, V>, n: Partitions<K>, ...more: []): RDD<[K, V]> {
    refuseMore(more, "partitionBy", "To place keys yourself, pass { numPartitions, getPartition }.");
    return like(this, partitionBy(this.dataset, n));
  }

  /**
   * Sorts by key, across partitions. Equal keys keep their order.
   * @example counts.sortByKey(false)
   */
  sortByKey<K, V>(this: Pairs<K & Ordered<K>, V>, ascending = true, n?: Partitions<K>, ...more: []): RDD<[K, V]> {
    refuseMore(more, "sortByKey", "To sort by a function of the key, use sortBy.");
    return like(this, sortWithin("sortByKey", this.dataset, chooseRanges(ascending, n), ascending));
  }

  /**
   * `partitionBy`, with each partition sorted by key.
   * @example events.repartitionAndSortWithinPartitions(byUser)
   */
  repartitionAndSortWithinPartitions<K, V>(
    this: Pairs<K & Ordered<K>, V>,
    n?: Partitions<K>,
    ascending = true,
  ): RDD<[K, V]> {
    return like(this, sortWithin("repartitionAndSortWithinPartitions", this.dataset, choosePartitioning(n), ascending));
  }

  /**
   * Samples each key at its own rate. Every key needs one.
   * @example labelled.sampleByKey(false, new Map([["spam", 1], ["ham", 0.1]]), 7)
   */
  sampleByKey<K, V>(
    this: Pairs<K, V>,
    withReplacement: boolean,
    fractions: ReadonlyMap<K, number>,
    seed?: number,
  ): RDD<[K, V]> {
    return like(this, sampleByKey(this.dataset, withReplacement, fractions, seed));
  }

  /**
   * The pairs whose key is not in `other`.
   * @example orders.subtractByKey(refunds)
   */
  subtractByKey<K, V>(this: Pairs<K, V>, other: Pairs<K, unknown>, n?: Partitions<K>): RDD<[K, V]> {
    return like(this, join("subtractByKey", "subtract", [this, other].map(datasetOf), n));
  }

  /**
   * Each key of either RDD, with its values from both.
   * @example orders.cogroup(refunds) // [key, [orders, refunds]]
   */
  cogroup<K, V, W>(this: Pairs<K, V>, other: Pairs<K, W>, n?: Partitions<K>): RDD<[K, [V[], W[]]]> {
    return like(this, group("cogroup", [this, other].map(datasetOf), n));
  }

  /**
   * Every pairing of values with equal keys. It is fastest with the smaller RDD as `other`.
   * @example orders.join(customers) // [key, [order, customer]]
   */
  join<K, V, W>(this: Pairs<K, V>, other: Pairs<K, W>, n?: Partitions<K>): RDD<[K, [V, W]]> {
    return like(this, join("join", "inner", [this, other].map(datasetOf), n));
  }

  /**
   * `join`, keeping this RDD's pairs that have no match.
   * @example orders.leftOuterJoin(refunds) // [key, [order, refund or undefined]]
   */
  leftOuterJoin<K, V, W>(this: Pairs<K, V>, other: Pairs<K, W>, n?: Partitions<K>): RDD<[K, [V, W | undefined]]> {
    return like(this, join("leftOuterJoin", "left", [this, other].map(datasetOf), n));
  }

  /**
   * `join`, keeping the pairs of `other` that have no match.
   * @example orders.rightOuterJoin(customers) // [key, [order or undefined, customer]]
   */
  rightOuterJoin<K, V, W>(this: Pairs<K, V>, other: Pairs<K, W>, n?: Partitions<K>): RDD<[K, [V | undefined, W]]> {
    return like(this, join("rightOuterJoin", "right", [this, other].map(datasetOf), n));
  }

  /**
   * `join`, keeping the pairs of both RDDs that have no match.
   * @example before.fullOuterJoin(after)
   */
  fullOuterJoin<K, V, W>(
    this: Pairs<K, V>,
    other: Pairs<K, W>,
    n?: Partitions<K>,
  ): RDD<[K, [V | undefined, W | undefined]]> {
    return like(this, join("fullOuterJoin", "full", [this, other].map(datasetOf), n));
  }

  /**
   * `join` with no shuffle: `other`, which must be small, is sent whole to every executor. `join` does that by itself
   * where the other partitions and order that result could not be noticed.
   * @example clicks.broadcastJoin(countries)
   */
  broadcastJoin<K, V, W>(this: Pairs<K, V>, other: Pairs<K, W>): RDD<[K, [V, W]]> {
    return like(this, broadcastJoin(this.dataset, datasetOf(other)));
  }

  /**
   * The values of one key. It reads one partition if the RDD is partitioned by key.
   * @example await links.lookup("home")
   */
  lookup<K, V>(this: Pairs<K, V>, key: NoInfer<K>): Action<V[]> {
    return lookup(this.dataset, key);
  }

  /**
   * The number of pairs with each key.
   * @example (await clicks.countByKey()).get("home")
   */
  countByKey<K>(this: Pairs<K, unknown>): Action<Map<K, number>> {
    return toMap("countByKey", combineByKey("countByKey", this.dataset, "count"));
  }

  /**
   * The pairs as a `Map`, in which each key has its last value.
   * @example await counts.collectAsMap()
   */
  collectAsMap<K, V>(this: Pairs<K, V>): Action<Map<K, V>> {
    return toMap("collectAsMap", this.dataset);
  }
}
