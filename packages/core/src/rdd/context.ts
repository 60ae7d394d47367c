import { resolve } from "node:path";
import { type Shippable, shipAs } from "@hibana/closure";
import { preview } from "@hibana/records";
import type { Merge } from "@hibana/task";
import * as Effect from "effect/Effect";
import { Action } from "../actions/action.ts";
import { runFunction } from "../actions/gather.ts";
import type { Settings } from "../config/config.ts";
import type { Driver } from "../driver/driver.ts";
import { inScope, type JobScope, runInScope } from "../driver/job-scope.ts";
import { UsageError } from "../errors.ts";
import type { Listener } from "../events.ts";
import { union } from "../lineage/combined.ts";
import { postgres } from "../lineage/postgres.ts";
import { custom, empty, named, parallelize, range, type Source } from "../lineage/sources.ts";
import type { PostgresOptions } from "../services/postgres.ts";
import { Accumulator } from "../shared/accumulator.ts";
import { Broadcast } from "../shared/broadcast.ts";
import { FileReaders } from "./file-readers.ts";
import { datasetOf } from "./pairs.ts";
import { RDD } from "./rdd.ts";
import type { Inferred, Of, Records } from "./types.ts";

function scoped<Result>(scope: JobScope, body: Result | (() => Result)): Result {
  const result = typeof body === "function" ? runInScope(scope, body as () => Result) : body;
  if (!Effect.isEffect(result)) return result;
  return (result instanceof Action ? new Action(inScope(scope, result)) : inScope(scope, result)) as Result;
}

/** A running application: where RDDs and shared variables come from. */
export class HibanaContext extends FileReaders implements AsyncDisposable, Shippable {
  /** Where the web UI is, when `ui.enabled` is set. */
  readonly uiUrl: string | undefined;
  /** Cancels running jobs, ends the executors and removes temporary files. */
  readonly stop: () => Promise<void>;

  constructor(driver: Driver, stop: () => Promise<void>, uiUrl?: string) {
    super(driver);
    this.stop = stop;
    this.uiUrl = uiUrl;
  }

  get applicationId(): string {
    return this.driver.services.application.id;
  }

  get appName(): string {
    return this.driver.services.application.name;
  }

  /** The settings in force. */
  get conf(): Pick<Settings, "get"> {
    return this.driver.settings;
  }

  /**
   * A copy of a collection, cut into `n` partitions.
   * @example sc.parallelize(["a", "b", "c"], 2)
   */
  parallelize<T extends Inferred>(items: Iterable<T>, n?: number): RDD<T> {
    return new RDD(parallelize(this.driver, items, n));
  }

  /**
   * The numbers from `start` up to but not including `end`. With one argument, from 0 up to that.
   * @example sc.range(0, 10, 2) // 0, 2, 4, 6, 8
   */
  range(start: number, end?: number, step = 1, n?: number): RDD<number> {
    return new RDD(range(this.driver, end === undefined ? 0 : start, end ?? start, step, n));
  }

  /**
   * An RDD with no partitions.
   * @example let all = sc.emptyRDD<string>();
   */
  emptyRDD<T = never>(): RDD<T> {
    return new RDD(empty(this.driver));
  }

  /**
   * The records of all the RDDs, with duplicates.
   * @example sc.union([monday, tuesday, wednesday])
   */
  union<T>(rdds: ReadonlyArray<Of<T>>): RDD<T> {
    if (!Array.isArray(rdds))
      throw new UsageError({ message: `union expects an array of RDDs, but got ${preview(rdds)}.` });
    return new RDD(union(this.driver, rdds.flatMap(datasetOf)));
  }

  /**
   * An RDD from a source of your own, or from the one with that name in `plugins.sources`.
   * @example sc.source({ partitions: [1, 2, 3], compute: (page) => fetchPage(page) })
   */
  source<Partition, T extends Inferred>(source: Source<Partition, T>): RDD<T>;
  source<T = unknown>(name: string): RDD<T>;
  source(source: Source<unknown, unknown> | string): RDD<unknown> {
    return new RDD(typeof source === "string" ? named(this.driver, source) : custom(this.driver, source));
  }

  /**
   * The rows of a PostgreSQL table or query, as objects, all from the snapshot that the first action takes.
   * @example sc.postgres("postgres://etl@db/shop", { table: "orders" })
   */
  postgres<Row = Record<string, unknown>>(url: string, options: PostgresOptions): RDD<Row> {
    return new RDD(postgres(this.driver, url, options));
  }

  /**
   * Shares a large read-only value with tasks.
   * @example const names = sc.broadcast(table); ids.map((id) => names.value.get(id));
   */
  broadcast<Value>(value: Value): Broadcast<Value> {
    return new Broadcast(this.driver, value);
  }

  /**
   * A total that tasks can add to. The default `merge` is `+`.
   * @example const bad = sc.accumulator(0); await rows.foreach((row) => bad.add(row.ok ? 0 : 1));
   */
  accumulator<Value>(zero: Value, merge?: Merge<Value>): Accumulator<Value> {
    return new Accumulator(this.driver, zero, merge);
  }

  /**
   * Where `checkpoint()` writes. Each application gets a folder of its own there.
   * @example sc.setCheckpointDir("s3://bucket/checkpoints")
   */
  setCheckpointDir(dir: string): void {
    this.driver.checkpointDir = dir.includes("://") ? dir.replace(/\/+$/, "") : resolve(dir);
  }

  /**
   * Runs a function on each partition, or on those given, and gives each one's result.
   * @example await sc.runJob(rdd, (records) => [...records].length, [0, 2])
   */
  runJob<T, Result>(
    rdd: Of<T>,
    compute: (records: Records<T>) => Result,
    partitions?: readonly number[],
  ): Action<Awaited<Result>[]> {
    return runFunction(datasetOf(rdd), compute, partitions) as Action<Awaited<Result>[]>;
  }

  /**
   * Puts the jobs that `body` starts, now or after an `await`, in a scheduler pool. `body` may also be an Effect.
   * @example await sc.withPool("interactive", () => rdd.count())
   */
  withPool<Result>(name: string, body: (() => Result) | (Result & Effect.Effect<unknown, unknown, unknown>)): Result {
    return scoped<Result>({ pool: name }, body);
  }

  /**
   * Puts the jobs that `body` starts in a group that can be cancelled. `body` may also be an Effect.
   * @example await sc.withJobGroup("report", () => rdd.count())
   */
  withJobGroup<Result>(id: string, body: (() => Result) | (Result & Effect.Effect<unknown, unknown, unknown>)): Result {
    return scoped<Result>({ group: id }, body);
  }

  /**
   * Fails the group's running jobs with `JobCancelledError`, and stops their tasks.
   * @example sc.cancelJobGroup("report")
   */
  cancelJobGroup(id: string): void {
    this.driver.cancel(`its group "${id}" was cancelled`, id);
  }

  /**
   * Calls the listener with every later event. Returns the function that removes it.
   * @example sc.addListener((event) => event._tag === "TaskEnded" && console.log(event.metrics));
   */
  addListener(listener: Listener): () => void {
    return this.driver.services.events.subscribe(listener);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  [Symbol.for("nodejs.util.inspect.custom")](): string {
    return `[HibanaContext ${this.applicationId}]`;
  }

  [shipAs](): ReturnType<Shippable[typeof shipAs]> {
    return {
      refuse: "the context",
      remedy: "Only the driver can make RDDs and shared variables. Make them outside the function.",
    };
  }
}
