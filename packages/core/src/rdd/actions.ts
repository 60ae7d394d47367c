import * as Effect from "effect/Effect";
import type * as Stream from "effect/Stream";
import { type Action, action } from "../actions/action.ts";
import { fold, leaders } from "../actions/fold.ts";
import { collect, count, forEach, onlyValue, show, take, takeSample } from "../actions/gather.ts";
import { iterate, partitionReader, stream } from "../actions/iterate.ts";
import { countApproxDistinct, histogram, type Stats, stats, sum } from "../actions/statistics.ts";
import { attemptAfter } from "../driver/origin.ts";
import type { HibanaError } from "../errors.ts";
import { BaseRDD } from "./base.ts";
import type { Inferred, Of, Ordered, Records, Total } from "./types.ts";

function statistic({ dataset }: Of<unknown>, name: keyof Stats): Action<number> {
  return action(name, dataset, (target) => Effect.map(stats(target), (all) => all[name]));
}

/** The actions that any RDD has, and those of RDDs of numbers. */
export abstract class ActionRDD<T> extends BaseRDD<T> {
  /**
   * Every record, in order.
   * @example await sc.range(3).collect() // [0, 1, 2]
   */
  collect(): Action<T[]> {
    return action("collect", this.dataset, collect<T>);
  }

  /**
   * The number of records.
   * @example await lines.count()
   */
  count(): Action<number> {
    return action("count", this.dataset, count);
  }

  /**
   * The first `n` records. It reads no more partitions than it needs to.
   * @example await sc.range(1e9).take(2) // [0, 1]
   */
  take(n: number): Action<T[]> {
    return action("take", this.dataset, (target) => take<T>(target, n));
  }

  /**
   * Prints the first `n` records as a table, with long cells cut and control characters escaped.
   * @example await sc.csv("orders.csv").show(5)
   */
  show(n = 20): Action<void> {
    return show(this.dataset, n);
  }

  /**
   * The first record. It fails if there is none.
   * @example await lines.first()
   */
  first(): Action<T> {
    return action("first", this.dataset, (target) => attemptAfter(target.origin, take<T>(target, 1), onlyValue));
  }

  /**
   * Whether it has no records.
   * @example if (await errors.isEmpty()) console.log("clean");
   */
  isEmpty(): Action<boolean> {
    return action("isEmpty", this.dataset, (target) => Effect.map(take(target, 1), (records) => records.length === 0));
  }

  /**
   * The `n` smallest records, smallest first.
   * @example await users.takeOrdered(3, (user) => user.age)
   */
  takeOrdered<K extends Inferred>(n: number, key: (record: T) => K & Ordered<K>): Action<T[]>;
  takeOrdered<K>(this: Of<K & Ordered<K>>, n: number, key?: undefined): Action<T[]>;
  takeOrdered(n: number, key?: (record: T) => unknown): Action<T[]> {
    return leaders("takeOrdered", this.dataset, { count: n, ascending: true }, key, (records: T[]) => records);
  }

  /**
   * The `n` largest records, largest first.
   * @example await counts.top(10, ([, n]) => n)
   */
  top<K extends Inferred>(n: number, key: (record: T) => K & Ordered<K>): Action<T[]>;
  top<K>(this: Of<K & Ordered<K>>, n: number, key?: undefined): Action<T[]>;
  top(n: number, key?: (record: T) => unknown): Action<T[]> {
    return leaders("top", this.dataset, { count: n, ascending: false }, key, (records: T[]) => records);
  }

  /**
   * The smallest record. It fails if there is none.
   * @example await words.min((word) => word.length)
   */
  min<K extends Inferred>(key: (record: T) => K & Ordered<K>): Action<T>;
  min<K>(this: Of<K & Ordered<K>>, key?: undefined): Action<T>;
  min(key?: (record: T) => unknown): Action<T> {
    return leaders("min", this.dataset, { count: 1, ascending: true }, key, onlyValue<T>);
  }

  /**
   * The largest record. It fails if there is none.
   * @example await prices.max()
   */
  max<K extends Inferred>(key: (record: T) => K & Ordered<K>): Action<T>;
  max<K>(this: Of<K & Ordered<K>>, key?: undefined): Action<T>;
  max(key?: (record: T) => unknown): Action<T> {
    return leaders("max", this.dataset, { count: 1, ascending: false }, key, onlyValue<T>);
  }

  /**
   * `n` records at random, or all of them if there are fewer and `withReplacement` is false.
   * @example await points.takeSample(false, 5, 42)
   */
  takeSample(withReplacement: boolean, n: number, seed?: number): Action<T[]> {
    return action("takeSample", this.dataset, (target) => takeSample<T>(target, withReplacement, n, seed));
  }

  /**
   * Merges all records with an associative function. It fails if there are none.
   * @example await sc.range(1, 5).reduce((a, b) => a * b) // 24
   */
  reduce(merge: (a: T, b: T) => T): Action<T> {
    return fold("reduce", this.dataset, { zero: [], step: merge, merge });
  }

  /**
   * Like `reduce`, but executors merge the partitions' results in `depth` levels.
   * @example await vectors.treeReduce(add)
   */
  treeReduce(merge: (a: T, b: T) => T, depth = 2): Action<T> {
    return fold("treeReduce", this.dataset, { zero: [], step: merge, merge, depth });
  }

  /**
   * Like `reduce`, but each partition and the final merge start from a copy of `zero`.
   * @example await sizes.fold(0, (a, b) => a + b)
   */
  fold(zero: T, merge: (a: T, b: T) => T): Action<T> {
    return fold("fold", this.dataset, { zero: [zero], step: merge, merge });
  }

  /**
   * Folds each partition with `add`, and then the partitions' results with `merge`.
   * @example await words.aggregate(0, (n, word) => n + word.length, (a, b) => a + b)
   */
  aggregate<U>(zero: Total<U>, add: (total: U, record: T) => Total<U>, merge: (a: U, b: U) => Total<U>): Action<U> {
    return fold("aggregate", this.dataset, { zero: [zero], step: add, merge });
  }

  /**
   * Like `aggregate`, but executors merge the partitions' results in `depth` levels.
   * @example await points.treeAggregate(zeros, addGradient, addVectors)
   */
  treeAggregate<U>(
    zero: Total<U>,
    add: (total: U, record: T) => Total<U>,
    merge: (a: U, b: U) => Total<U>,
    depth = 2,
  ): Action<U> {
    return fold("treeAggregate", this.dataset, { zero: [zero], step: add, merge, depth });
  }

  /**
   * The total, rounded once. Whole numbers among which is a bigint give an exact bigint.
   * @example await sc.range(5).sum() // 10
   */
  sum(this: Of<number>): Action<number>;
  sum(this: Of<bigint>): Action<bigint | 0>;
  sum(this: Of<number | bigint>): Action<number | bigint>;
  sum(): Action<unknown> {
    return action("sum", this.dataset, sum);
  }

  /**
   * The count, sum, mean, extremes and spread, in one pass.
   * @example const { mean, stdev } = await latencies.stats();
   */
  stats(this: Of<number | bigint>): Action<Stats> {
    return action("stats", this.dataset, stats);
  }

  /**
   * The mean. As in Spark, that of no records is 0.
   * @example await latencies.mean()
   */
  mean(this: Of<number | bigint>): Action<number> {
    return statistic(this, "mean");
  }

  /**
   * The population variance.
   * @example await latencies.variance()
   */
  variance(this: Of<number | bigint>): Action<number> {
    return statistic(this, "variance");
  }

  /**
   * The population standard deviation.
   * @example await latencies.stdev()
   */
  stdev(this: Of<number | bigint>): Action<number> {
    return statistic(this, "stdev");
  }

  /**
   * The variance of a sample, which divides by one less than the count.
   * @example await latencies.sampleVariance()
   */
  sampleVariance(this: Of<number | bigint>): Action<number> {
    return statistic(this, "sampleVariance");
  }

  /**
   * The standard deviation of a sample.
   * @example await latencies.sampleStdev()
   */
  sampleStdev(this: Of<number | bigint>): Action<number> {
    return statistic(this, "sampleStdev");
  }

  /**
   * Counts numbers into even buckets, or between given edges. Only the last bucket includes its upper edge.
   * @example const [edges, counts] = await ages.histogram([0, 18, 65, 120]);
   */
  histogram(
    this: Of<number | bigint>,
    buckets: number | readonly number[],
  ): Action<[edges: number[], counts: number[]]> {
    return action("histogram", this.dataset, (target) => histogram(target, buckets));
  }

  /**
   * An estimate of the number of distinct records, in one pass and with no shuffle.
   * @example await visitors.countApproxDistinct(0.01)
   */
  countApproxDistinct(relativeError = 0.05): Action<number> {
    return action("countApproxDistinct", this.dataset, (target) => countApproxDistinct(target, relativeError));
  }

  /**
   * Calls the function on executors for each record, waiting for it if it is async.
   * @example await rows.foreach((row) => seen.add(1))
   */
  foreach(each: (record: T) => unknown): Action<void> {
    return forEach("foreach", this.dataset, each);
  }

  /**
   * Calls the function on executors for each partition, waiting for it if it is async.
   * @example await rows.foreachPartition((part) => db().insert([...part]))
   */
  foreachPartition(each: (records: Records<T>) => unknown): Action<void> {
    return forEach("foreachPartition", this.dataset, each);
  }

  /**
   * Brings the records to the driver one partition at a time.
   * @example for await (const row of rows.toLocalIterator()) console.log(row);
   */
  toLocalIterator(): AsyncGenerator<T, void, undefined> {
    return iterate(partitionReader("toLocalIterator", this.dataset));
  }

  /**
   * Like `toLocalIterator`, as an Effect `Stream`.
   * @example yield* Stream.runForEach(rows.toStream(), Console.log)
   */
  toStream(): Stream.Stream<T, HibanaError> {
    return stream(partitionReader("toStream", this.dataset));
  }
}
