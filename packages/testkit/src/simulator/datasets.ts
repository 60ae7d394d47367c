import { type Dependency, oneToOne, type RddNode, rangeDependency, type ShuffleDependency } from "@hibana/core";
import { isInRange, operator, type ShuffleSlice, type SinkCall, StorageLevel, saveSink, sliceAt } from "@hibana/task";
import type { DatasetSpec } from "./scenario.ts";

/**
 * How a shuffle differs from task to task, if it does. Its keys change, with the lineage saying so (`true`) or not. Or
 * its records are `reordered` and dealt out in turn, so that each reducer gets as many as before, but others.
 */
export type Erratic = boolean | "undeclared" | "reordered";

/** What a simulated stage does with its records. */
export type SinkOptions =
  | {
      readonly kind: "shuffle";
      readonly shuffleId: number;
      readonly reducers: number;
      readonly erratic: Erratic;
      readonly hasPrint: boolean;
    }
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
  /** For the small side of a join, which gives one record: a digest of all that was read of it. */
  readonly held?: Dependency | undefined;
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

export function inputOf(
  { dependencies, held }: Dataset,
  read: (dependency: Dependency) => readonly number[],
): number[] {
  const digest = (records: readonly number[]): number => records.reduce((sum, record) => (sum + record) % 9973, 0);
  return dependencies.flatMap((dependency) => (dependency === held ? digest(read(dependency)) : read(dependency)));
}

export function reducersIn({ reducers: [from, to] }: ShuffleSlice): number[] {
  return Array.from({ length: to - from }, (_, index) => from + index);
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
    const slice = sliceAt(dependency.reads, partition);
    const written = partitionsOf(parent).flatMap((map) =>
      isInRange(map, slice.maps) ? evaluate(parent, map, memo) : [],
    );
    return reducersIn(slice).flatMap((reducer) =>
      written.filter((record) => record % dependency.numReducers === reducer),
    );
  };
  const records = memo.get(key) ?? dataset.transform(inputOf(dataset, read), partition);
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

  shuffle(parent: Dataset, reducers: number, erratic: Erratic = false, hasPrint = true): ShuffleDependency {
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
      sink: simulated({ kind: "shuffle", shuffleId, reducers, erratic, hasPrint }),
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
      case "split":
        return this.split(parent, earlier(spec.other), spec.partitions, spec.pieces);
      case "broadcast": {
        const small = this.shuffle(earlier(spec.other), spec.partitions, spec.indeterminate);
        const held: Dependency = { ...small, reads: { reducers: [0, spec.partitions] } };
        return this.node("broadcast", parent.numPartitions, [oneToOne(parent), held], { held });
      }
      case "merged": {
        const mergers = this.node("merge", spec.mergers, [this.shuffle(parent, spec.mergers, spec.indeterminate)]);
        const reducers = spec.mergers * spec.width;
        return this.node("merged", reducers, [this.shuffle(mergers, reducers, false, false)]);
      }
    }
  }

  private split(large: Dataset, other: Dataset, partitions: number, pieces: number): Dataset {
    const edge = (piece: number): number => Math.floor((piece * large.numPartitions) / pieces);
    const slices = Array.from({ length: partitions * pieces }, (_, task): ShuffleSlice => {
      const [reducer, piece] = [Math.floor(task / pieces), task % pieces];
      return { reducers: [reducer, reducer + 1], maps: [edge(piece), edge(piece + 1)] };
    });
    const cut = { ...this.shuffle(large, partitions), reads: slices };
    const held = { ...this.shuffle(other, partitions), reads: slices.map(({ reducers }) => ({ reducers })) };
    return this.node("split", slices.length, [cut, held], { held });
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
