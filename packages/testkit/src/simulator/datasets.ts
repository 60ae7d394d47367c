import { type Dependency, oneToOne, type RddNode, rangeDependency, type ShuffleDependency } from "@hibana/core";
import { operator, type SinkCall, StorageLevel, saveSink } from "@hibana/task";
import type { DatasetSpec } from "./scenario.ts";

/**
 * How a shuffle differs from task to task, if it does. Its keys change, with the lineage saying so (`true`) or not. Or
 * its records are `reordered` and dealt out in turn, so that each reducer gets as many as before, but others.
 */
export type Erratic = boolean | "undeclared" | "reordered";

/** What a simulated stage does with its records. */
export type SinkOptions =
  | { readonly kind: "shuffle"; readonly shuffleId: number; readonly reducers: number; readonly erratic: Erratic }
  | { readonly kind: "result"; readonly jobId: number; readonly saves: boolean };

export function simulated(options: SinkOptions): SinkCall {
  return saveSink({ module: "simulated", export: "simulated" }, options);
}

export function hostName(host: number): string {
  return `host-${host}`;
}

/** A dataset of numbers. Each partition is a function of what its dependencies give, joined in order. */
export interface Dataset extends RddNode {
  readonly taskMs: number;
  /** Whether its records may be in other partitions on another run. */
  readonly varies: boolean;
  transform(records: readonly number[], partition: number): readonly number[];
}

/** The records in the order that a task meets them, and each one's reducer. `salt` differs from task to task. */
export function deal(
  records: readonly number[],
  reducers: number,
  erratic: Erratic,
  salt: number,
): [readonly number[], number[]] {
  if (erratic !== "reordered") return [records, records.map((record) => (record + (erratic ? salt : 0)) % reducers)];
  return [records.map((_, i) => records[(i + salt) % records.length]), records.map((_, i) => i % reducers)];
}

/** Computes a partition in one go, with no cluster. This is what results are checked against. */
export function evaluate(
  dataset: Dataset,
  partition: number,
  memo = new Map<string, readonly number[]>(),
): readonly number[] {
  const key = `${dataset.id}/${partition}`;
  const read = (dependency: Dependency): readonly number[] => {
    const parent = dependency.parent as Dataset;
    if (dependency.kind === "narrow") {
      return dependency.parentPartitions(partition).flatMap((each) => evaluate(parent, each, memo));
    }
    return partitionsOf(parent)
      .flatMap((each) => evaluate(parent, each, memo))
      .filter((record) => record % dependency.numReducers === partition);
  };
  const records = memo.get(key) ?? dataset.transform(dataset.dependencies.flatMap(read), partition);
  memo.set(key, records);
  return records;
}

export function partitionsOf(dataset: RddNode): number[] {
  return Array.from({ length: dataset.numPartitions }, (_, partition) => partition);
}

/** Builds datasets, with ids that are unique over all that it builds. */
export class DatasetBuilder {
  private nextId = 0;
  private nextShuffleId = 0;

  build(specs: readonly DatasetSpec[]): Dataset[] {
    const datasets: Dataset[] = [];
    for (const spec of specs) {
      const level = spec.cached ? StorageLevel.MEMORY_ONLY : undefined;
      datasets.push({ ...this.fromSpec(spec, (back) => countBack(datasets, back)), level, taskMs: spec.taskMs ?? 20 });
    }
    return datasets;
  }

  /** A dataset that passes on whatever its dependencies give, unless `overrides` says otherwise. */
  node(
    operation: string,
    numPartitions: number,
    dependencies: Dependency[],
    overrides: Partial<Dataset> = {},
  ): Dataset {
    const id = this.nextId++;
    const parents = dependencies.map(({ parent }) => parent as Dataset);
    return {
      id,
      operation,
      callSite: `dataset ${id}`,
      name: undefined,
      numPartitions,
      dependencies,
      compute: operator("passThrough"),
      partitioning: undefined,
      level: undefined,
      determinism: parents.some((parent) => parent.determinism === "indeterminate") ? "indeterminate" : "determinate",
      varies: parents.some((parent) => parent.varies),
      taskMs: parents[0]?.taskMs ?? 20,
      transform: (records) => records,
      ...overrides,
    };
  }

  shuffle(parent: Dataset, reducers: number, erratic: Erratic = false): ShuffleDependency {
    const shuffleId = this.nextShuffleId++;
    return {
      kind: "shuffle",
      parent: erratic
        ? this.node("scatter", parent.numPartitions, [oneToOne(parent)], {
            varies: true,
            ...(erratic === true && { determinism: "indeterminate" }),
          })
        : parent,
      shuffleId,
      numReducers: reducers,
      sink: simulated({ kind: "shuffle", shuffleId, reducers, erratic }),
      operation: "shuffle",
      callSite: `shuffle ${shuffleId}`,
    };
  }

  private fromSpec(spec: DatasetSpec, earlier: (back: number) => Dataset): Dataset {
    if (spec.kind === "source") {
      const { partitions, records = 3, hosts = [] } = spec;
      const homes = hosts.map((host) => [{ host: hostName(host) }]);
      const pattern = Array.from({ length: records }, (_, index) => this.nextId * 1000 + index);
      return this.node("source", partitions, [], {
        transform: (_, partition) => pattern.map((record) => record + partition * records),
        preferredLocations: homes.length > 0 ? (partition) => homes[partition % homes.length] : undefined,
      });
    }
    const parent = earlier(spec.parent);
    switch (spec.kind) {
      case "map":
        return this.node("map", parent.numPartitions, [oneToOne(parent)], {
          transform: (records) => records.map((x) => x + 1),
        });
      case "union": {
        const other = earlier(spec.other);
        const dependencies = [rangeDependency(parent, 0), rangeDependency(other, parent.numPartitions)];
        return this.node("union", parent.numPartitions + other.numPartitions, dependencies);
      }
      case "shuffle":
        return this.node("shuffle", spec.partitions, [this.shuffle(parent, spec.partitions, spec.indeterminate)]);
      case "join":
        return this.join([parent, earlier(spec.other)], spec.partitions);
      case "diamond":
        return this.join([this.half(parent, 0), this.half(parent, 1)], spec.partitions);
    }
  }

  private join(sides: readonly Dataset[], partitions: number): Dataset {
    const shuffles = sides.map((side) => this.shuffle(side, partitions));
    return this.node("join", partitions, shuffles);
  }

  private half(parent: Dataset, parity: number): Dataset {
    return this.node("half", parent.numPartitions, [oneToOne(parent)], {
      transform: (records, partition) => (partition % 2 === parity ? records : []),
    });
  }
}

export function countBack(datasets: readonly Dataset[], back: number): Dataset {
  if (datasets.length === 0) throw new Error("A scenario's first dataset must be a source.");
  return datasets[datasets.length - 1 - (back % datasets.length)];
}
