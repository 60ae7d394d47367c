import { type Shippable, shipAs } from "@hibana/closure";
import { StorageLevel } from "@hibana/task";
import * as Effect from "effect/Effect";
import { type Action, action } from "../actions/action.ts";
import { loadPlanner } from "../driver/jobs.ts";
import { attemptAfter } from "../driver/origin.ts";
import { markCheckpoint, persist } from "../lineage/checkpoint.ts";
import type { Dataset } from "../lineage/dataset.ts";
import { describe } from "../lineage/describe.ts";
import { adaptationsOf } from "../lineage/estimates.ts";
import type { Of } from "./types.ts";

/** An RDD's identity and persistence. The classes that extend it add actions and operators. */
export abstract class BaseRDD<T> implements Of<T>, Shippable {
  declare readonly record?: readonly [T];
  /** The engine's view of this RDD. */
  readonly dataset: Dataset;

  constructor(dataset: Dataset) {
    this.dataset = dataset;
  }

  get id(): number {
    return this.dataset.id;
  }

  get name(): string | undefined {
    return this.dataset.name;
  }

  get storageLevel(): StorageLevel {
    return this.dataset.level ?? StorageLevel.NONE;
  }

  get isCheckpointed(): boolean {
    return this.dataset.checkpoint?.isDone === true;
  }

  /**
   * Names it in `toDebugString` and in events.
   * @example rdd.setName("clicks")
   */
  setName(name: string): this {
    this.dataset.name = name;
    return this;
  }

  /**
   * Keeps each partition in memory once it has been computed.
   * @example const points = lines.map(parse).cache();
   */
  cache(): this {
    return this.persist(this.dataset.level);
  }

  /**
   * Keeps each partition once it has been computed. Changing the level drops what was kept.
   * @example rdd.persist(StorageLevel.MEMORY_AND_DISK)
   */
  persist(level: StorageLevel = StorageLevel.MEMORY_ONLY): this {
    persist(this.dataset, level);
    return this;
  }

  /**
   * Drops the kept partitions, unless they are a local checkpoint.
   * @example points.unpersist()
   */
  unpersist(): this {
    return this.persist(StorageLevel.NONE);
  }

  /**
   * Makes the next job that needs it write it to the checkpoint folder, and forget its lineage.
   * @example sc.setCheckpointDir("checkpoints"); ranks.checkpoint();
   */
  checkpoint(): this {
    markCheckpoint(this.dataset, "reliable");
    return this;
  }

  /**
   * Like `checkpoint`, but kept on executors: faster, and lost with them.
   * @example ranks.localCheckpoint()
   */
  localCheckpoint(): this {
    markCheckpoint(this.dataset, "local");
    return this;
  }

  /**
   * The number of partitions.
   * @example await sc.range(0, 100, 1, 4).getNumPartitions() // 4
   */
  getNumPartitions(): Action<number> {
    return action("getNumPartitions", this.dataset, () => Effect.succeed(this.dataset.numPartitions));
  }

  /**
   * The lineage, with its shuffles.
   * @example console.log(await counts.toDebugString())
   */
  toDebugString(): Action<string> {
    return action("toDebugString", this.dataset, () => Effect.succeed(describe(this.dataset)));
  }

  /**
   * The lineage as `collect` would run it: what each source reads and skips, what each shuffle carries, and what
   * was adapted to the data.
   * @example console.log(await sc.parquet("items").map((item) => item.price).explain())
   */
  explain(): Action<string> {
    return action("explain", this.dataset, (target) =>
      attemptAfter(
        target.origin,
        Effect.flatMap(loadPlanner, ({ trialPlan }) =>
          target.dataset.isPlanned ? trialPlan(target) : Effect.succeed(target.dataset),
        ),
        (planned) => describe(planned, adaptationsOf),
      ),
    );
  }

  [Symbol.for("nodejs.util.inspect.custom")](): string {
    return `[RDD ${this.id}: ${this.name ?? this.dataset.operation} at ${this.dataset.callSite}]`;
  }

  [shipAs](): ReturnType<Shippable[typeof shipAs]> {
    return {
      refuse: "an RDD",
      remedy: "Tasks cannot use RDDs. Use join, or collect it first and broadcast the result.",
    };
  }
}
