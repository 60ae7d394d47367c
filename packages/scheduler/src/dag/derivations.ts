import type { RddNode } from "@hibana/core";
import { cached } from "@hibana/runtime";
import { type MapOutputs, Shuffle } from "../outputs/map-outputs.ts";
import type { Stage } from "./stage.ts";

/** Stored data that may come out differently when it is computed again: a shuffle's output, or cached partitions. */
interface StoredData {
  readonly isShuffle: boolean;
  /** Of the shuffle or the dataset. */
  readonly id: number;
  /** What was computed from it. */
  readonly derived: Set<StoredData>;
  readonly sources: Set<StoredData>;
  rollbacks: number;
  /** Whether a finished job has used it, so that the program may rely on what it holds. */
  isReliedOn: boolean;
  /** A dataset's partitions as they were first computed, since its level was last changed. */
  readonly prints: Map<number, FirstRun>;
  levelChanges: number | undefined;
}

interface FirstRun {
  readonly print: number;
  /** Tasks from this id on began after it. */
  readonly nextTaskId: number;
}

/** Everything that must go when a shuffle or a cached dataset is written anew. */
export interface StaleData {
  readonly shuffleIds: ReadonlySet<number>;
  readonly rddIds: readonly number[];
  hasRead(stage: Stage): boolean;
}

function link(sources: Iterable<StoredData>, data: StoredData): void {
  for (const source of sources) {
    source.derived.add(data);
    data.sources.add(source);
  }
}

function startAfresh(data: StoredData): void {
  data.isReliedOn = false;
  data.prints.clear();
}

/** Remembers what was computed from what, in this job or an earlier one. */
export class Derivations {
  private readonly stored = new WeakMap<Shuffle | RddNode, StoredData>();
  private readonly reads = new WeakMap<Stage, Set<StoredData>>();
  /** For each series of jobs, what it has handed over, and how often that had been rolled back by then. */
  private readonly handedOver = new WeakMap<object, Map<StoredData, number>>();
  private readonly outputs: MapOutputs;

  constructor(outputs: MapOutputs) {
    this.outputs = outputs;
  }

  /** Notes what an attempt of a stage reads and stores. */
  record(stage: Stage): void {
    const { lineage } = stage;
    const sources = cached(this.reads, stage, () => new Set());
    for (const dependency of lineage.shuffles.values()) sources.add(this.of(this.outputs.of(dependency)));
    for (const rdd of lineage.rdds) {
      if (!rdd.level) continue;
      // A dataset that is partly cached is both read and stored.
      sources.add(this.ofCached(rdd));
      if (!lineage.cached.has(rdd)) link(this.nearestBehind(rdd), this.of(rdd));
    }
    if (stage.kind === "map") link(sources, this.of(stage.shuffle));
  }

  /** The shuffle or dataset, and all that came of it. None of it counts as derived any longer. */
  invalidate(root: Shuffle | RddNode): StaleData {
    const stale = new Set([this.of(root)]);
    for (const data of stale) for (const derived of data.derived) stale.add(derived);
    for (const data of stale) {
      data.rollbacks++;
      startAfresh(data);
      this.unlink(data);
    }
    return {
      shuffleIds: new Set([...stale].flatMap(({ isShuffle, id }) => (isShuffle ? id : []))),
      rddIds: [...stale].flatMap(({ isShuffle, id }) => (isShuffle ? [] : id)),
      hasRead: (stage) => this.reads.get(stage)?.isDisjointFrom(stale) === false,
    };
  }

  ofCached(rdd: RddNode): StoredData {
    const data = this.of(rdd);
    const { levelChanges } = rdd.original ?? rdd;
    if (data.levelChanges !== levelChanges) startAfresh(data);
    return Object.assign(data, { levelChanges });
  }

  /** The stage's job has succeeded. */
  relyOn(stage: Stage): void {
    const used = new Set(this.reads.get(stage));
    for (const data of used) {
      data.isReliedOn = true;
      for (const source of data.sources) if (!source.isReliedOn) used.add(source);
    }
  }

  /** The stage's job has succeeded, and the later jobs of its series must agree with it. */
  handOver(stage: Stage, series: object): void {
    const stored = cached(this.handedOver, series, () => new Map());
    for (const data of this.reads.get(stage) ?? []) stored.set(data, data.rollbacks);
  }

  isOutdated(series: object): boolean {
    const stored = this.handedOver.get(series) ?? new Map<StoredData, number>();
    return stored.entries().some(([data, rollbacks]) => data.rollbacks !== rollbacks);
  }

  /** The stage starts over, so what it had read no longer matters. */
  forgetReads(stage: Stage): void {
    this.reads.delete(stage);
  }

  forgetShuffle(shuffle: Shuffle): void {
    const data = this.stored.get(shuffle);
    if (data) this.unlink(data);
  }

  private unlink(data: StoredData): void {
    for (const source of data.sources) source.derived.delete(data);
    for (const derived of data.derived) derived.sources.delete(data);
    data.sources.clear();
    data.derived.clear();
  }

  private *nearestBehind(root: RddNode): Generator<StoredData> {
    const rdds = new Set([root]);
    for (const rdd of rdds) {
      for (const dependency of rdd.dependencies) {
        if (dependency.kind === "shuffle") yield this.of(this.outputs.of(dependency));
        else if (dependency.parent.level) yield this.of(dependency.parent);
        else rdds.add(dependency.parent);
      }
    }
  }

  private of(key: Shuffle | RddNode): StoredData {
    const isShuffle = key instanceof Shuffle;
    return cached(this.stored, isShuffle ? key : (key.original ?? key), ({ id }) => ({
      isShuffle,
      id,
      derived: new Set(),
      sources: new Set(),
      rollbacks: 0,
      isReliedOn: false,
      prints: new Map(),
      levelChanges: undefined,
    }));
  }
}
