import type { RddNode, ShuffleDependency } from "@hibana/core";
import type { MapOutputs, Shuffle } from "../outputs/map-outputs.ts";
import type { Stage } from "./stage.ts";

/** Stored data that may come out differently when it is computed again: a shuffle's output, or cached partitions. */
interface StoredData {
  readonly shuffleId: number | undefined;
  readonly rddId: number | undefined;
  /** What was computed from it. */
  readonly derived: Set<StoredData>;
  readonly sources: Set<StoredData>;
  rollbacks: number;
}

/** Everything that must go when a shuffle is written anew. */
export interface StaleData {
  readonly shuffleIds: ReadonlySet<number>;
  readonly rddIds: readonly number[];
  hasRead(stage: Stage): boolean;
}

function link(sources: Iterable<StoredData>, product: StoredData): void {
  for (const source of sources) {
    source.derived.add(product);
    product.sources.add(source);
  }
}

/** Remembers what was computed from what, in this job or an earlier one. */
export class Derivations {
  private readonly products = new WeakMap<Shuffle | RddNode, StoredData>();
  private readonly reads = new WeakMap<Stage, Set<StoredData>>();
  /** For each series of jobs, what it has handed over, and how often that had been rolled back by then. */
  private readonly handedOver = new WeakMap<object, Map<StoredData, number>>();
  private readonly outputs: MapOutputs;

  constructor(outputs: MapOutputs) {
    this.outputs = outputs;
  }

  /** Notes what an attempt of a stage reads and stores. */
  record(stage: Stage): void {
    const { rdds, cached, shuffles } = stage.lineage;
    const sources = this.reads.get(stage) ?? new Set();
    for (const dependency of shuffles.values()) sources.add(this.ofDependency(dependency));
    for (const rdd of rdds) {
      if (!rdd.level) continue;
      // A dataset that is partly cached is both read and stored.
      sources.add(this.ofCached(rdd));
      if (!cached.has(rdd)) link(this.nearestBehind(rdd), this.ofCached(rdd));
    }
    if (stage.kind === "map") link(sources, this.ofShuffle(stage.shuffle));
    this.reads.set(stage, sources);
  }

  /** The shuffle, and all that came of it. None of it counts as derived any longer. */
  invalidate(shuffle: Shuffle): StaleData {
    const stale = new Set([this.ofShuffle(shuffle)]);
    for (const product of stale) for (const derived of product.derived) stale.add(derived);
    for (const product of stale) {
      product.rollbacks++;
      this.unlink(product);
    }
    return {
      shuffleIds: new Set([...stale].flatMap(({ shuffleId }) => shuffleId ?? [])),
      rddIds: [...stale].flatMap(({ rddId }) => rddId ?? []),
      hasRead: (stage) => this.reads.get(stage)?.isDisjointFrom(stale) === false,
    };
  }

  /** The stage's job has succeeded, and the later jobs of its series must agree with it. */
  handOver(stage: Stage, series: object): void {
    const products = this.handedOver.get(series) ?? new Map<StoredData, number>();
    for (const product of this.reads.get(stage) ?? []) products.set(product, product.rollbacks);
    this.handedOver.set(series, products);
  }

  isOutdated(series: object): boolean {
    const products = this.handedOver.get(series) ?? new Map<StoredData, number>();
    return products.entries().some(([product, rollbacks]) => product.rollbacks !== rollbacks);
  }

  /** The stage starts over, so what it had read no longer matters. */
  forgetReads(stage: Stage): void {
    this.reads.delete(stage);
  }

  forgetShuffle(shuffle: Shuffle): void {
    const product = this.products.get(shuffle);
    if (product) this.unlink(product);
  }

  private unlink(product: StoredData): void {
    for (const source of product.sources) source.derived.delete(product);
    for (const derived of product.derived) derived.sources.delete(product);
    product.sources.clear();
    product.derived.clear();
  }

  private *nearestBehind(root: RddNode): Generator<StoredData> {
    const rdds = new Set([root]);
    for (const rdd of rdds) {
      for (const dependency of rdd.dependencies) {
        if (dependency.kind === "shuffle") yield this.ofDependency(dependency);
        else if (dependency.parent.level) yield this.ofCached(dependency.parent);
        else rdds.add(dependency.parent);
      }
    }
  }

  private ofDependency({ shuffleId, parent }: ShuffleDependency): StoredData {
    return this.ofShuffle(this.outputs.register(shuffleId, parent.numPartitions));
  }

  private ofCached(rdd: RddNode): StoredData {
    return this.productOf(rdd, undefined, rdd.id);
  }

  private ofShuffle(shuffle: Shuffle): StoredData {
    return this.productOf(shuffle, shuffle.id, undefined);
  }

  private productOf(key: Shuffle | RddNode, shuffleId: number | undefined, rddId: number | undefined): StoredData {
    const product = this.products.get(key) ?? {
      shuffleId,
      rddId,
      derived: new Set(),
      sources: new Set(),
      rollbacks: 0,
    };
    this.products.set(key, product);
    return product;
  }
}
