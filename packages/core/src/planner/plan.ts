import { cached } from "@hibana/runtime";
import { type Comparison, EVERYTHING, type OperatorCall, type SinkCall } from "@hibana/task";
import type * as Effect from "effect/Effect";
import type { Origin } from "../driver/origin.ts";
import type { Dependency, ShuffleDependency } from "../graph.ts";
import type { Dataset } from "../lineage/dataset.ts";
import { ALWAYS } from "./callbacks/conditions.ts";
import { flowOf } from "./flows.ts";
import { choiceOf, movesOf } from "./moves.ts";
import { fieldsNote, sourceNotes } from "./notes.ts";
import { addTextStep } from "./text-steps.ts";
import { covers, isWhole, merge, PRESENCE, toDemand, type Use } from "./use.ts";
import { isColumnPath, mergeWanted, needsOf, stored, type Wanted, wantedOfInputs } from "./wants.ts";

/** One writing of a shuffle, with some of its records' fields. One that has them all is the shuffle itself. */
export interface ShuffleVersion {
  readonly shuffleId: number;
  readonly use: Use;
}

export interface PlanRequest {
  readonly origin: Origin;
  readonly dataset: Dataset;
  readonly sink: SinkCall;
  /** If not, the plan is the lineage as written, and only carries comparisons to the sources. */
  readonly optimizes: boolean;
  /** The version that earlier jobs have used. */
  versionOf(shuffle: ShuffleDependency): ShuffleVersion | undefined;
  addVersion(shuffle: ShuffleDependency, use: Use): ShuffleVersion;
}

export interface Plan {
  /** Stands in for the action's dataset. The lineage itself is never changed. */
  readonly dataset: Dataset;
  /** Comparisons that the job's own tasks might never check, by source. */
  readonly unchecked: ReadonlyMap<Dataset, readonly Comparison[]>;
  /** What sources must do before a plan can be final. */
  readonly looks: readonly Effect.Effect<void>[];
}

/** What is wanted of the datasets of one stage that come from tables. */
interface Stage {
  readonly wanted: Map<Dataset, Wanted>;
  readonly optimizes: boolean;
}

/** A dataset and its narrow ancestors, children first. */
function narrowLineage(root: Dataset, includes: (dataset: Dataset) => boolean): Dataset[] {
  const all = new Set([root]);
  for (const dataset of all) for (const parent of dataset.narrowParents) if (includes(parent)) all.add(parent);
  return [...all].sort((a, b) => b.depth - a.depth);
}

const flowOfDataset = (dataset: Dataset): ReturnType<typeof flowOf> =>
  flowOf(dataset.compute, dataset.dependencies.length, dataset);

/** Whether computing it again, from the same input, could not be noticed. */
export function isRepeatable(dataset: Dataset): boolean {
  const own = dataset.original ?? dataset;
  return flowOfDataset(own).isPure && !own.classes?.length && own.determinism !== "indeterminate";
}

/** Why a shuffle must hold whole records: a later action may want other fields, and its stage cannot run again. */
export function whyWrittenOnce(shuffle: ShuffleDependency): string | undefined {
  const once = "so the shuffle after it is written once, with every field";
  if (!flowOf(shuffle.sink, 1, shuffle).isPure) return `${shuffle.callSite}: a partitioner may have effects, ${once}`;
  const impure = narrowLineage(shuffle.parent as Dataset, () => true).find((dataset) => !isRepeatable(dataset));
  return impure && `${impure.callSite}: ${impure.operation} may have effects or give other results, ${once}`;
}

class Planner {
  private readonly request: PlanRequest;
  /** What the stages after each shuffle want of it. */
  private readonly pending = new Map<ShuffleDependency, Wanted>();
  private readonly written = new Map<Dependency, ShuffleDependency>();
  readonly looks: Effect.Effect<void>[] = [];
  readonly unchecked: Map<Dataset, Comparison[]> = new Map();

  constructor(request: PlanRequest) {
    this.request = request;
  }

  plan(): Dataset {
    const { dataset, sink, origin } = this.request;
    const last = this.wantsIn(dataset, sink, origin, { use: PRESENCE, rows: ALWAYS, comparisons: [] });
    const stages: [ShuffleDependency, ShuffleVersion, Stage][] = [];
    while (this.pending.size > 0) {
      // A shuffle is numbered after those that it reads, so all that read this one have had their say.
      const [shuffle, wanted] = this.pending.entries().reduce((a, b) => (a[0].shuffleId > b[0].shuffleId ? a : b));
      this.pending.delete(shuffle);
      const version = this.versionFor(shuffle, wanted.use);
      const stage = this.wantsIn(shuffle.parent as Dataset, shuffle.sink, shuffle, stored(wanted, version.use));
      stages.push([shuffle, version, stage]);
    }
    for (const [shuffle, version, stage] of stages.reverse()) this.write(shuffle, version, stage);
    return this.build(last);
  }

  private versionFor(shuffle: ShuffleDependency, wanted: Use): ShuffleVersion {
    const { request } = this;
    const known = request.versionOf(shuffle);
    const written = wantedOfInputs(shuffle.sink, 1, shuffle, { use: wanted, rows: ALWAYS, comparisons: [] })[0].use;
    if (known && covers(known.use, written)) return known;
    const why = request.optimizes ? whyWrittenOnce(shuffle) : "the optimizer is off";
    return request.addVersion(shuffle, isWhole(written) ? written : (why ?? merge(known?.use, written)));
  }

  private wantsIn(root: Dataset, sink: SinkCall, origin: Origin, ofSink: Wanted): Stage {
    const datasets = narrowLineage(root, (dataset) => dataset.isPlanned);
    // The order of a cartesian product follows the size of batches, and so the fields that are in them.
    const optimizes = this.request.optimizes && !datasets.some(({ compute }) => compute.kind === "cartesian");
    const wanted = new Map([[root, wantedOfInputs(sink, 1, origin, ofSink)[0]]]);
    const off = this.request.optimizes ? "a cartesian product needs whole records" : "the optimizer is off";
    for (const dataset of datasets) {
      let own = wanted.get(dataset) as Wanted;
      if (dataset.level) own = stored(own, `${dataset.callSite}: it is persisted, for actions that may want any field`);
      if (!optimizes) own = { ...own, use: off, rows: ALWAYS };
      wanted.set(dataset, own);
      const inputs = wantedOfInputs(dataset.compute, dataset.dependencies.length, dataset, own);
      for (const [index, dependency] of dataset.dependencies.entries()) {
        const parent = dependency.parent as Dataset;
        const input = optimizes ? inputs[index] : { ...inputs[index], use: off };
        if (!parent.isPlanned) continue;
        if (dependency.kind === "narrow") wanted.set(parent, mergeWanted(wanted.get(parent), input));
        else this.pending.set(dependency, mergeWanted(this.pending.get(dependency), input));
      }
    }
    return { wanted: new Map(datasets.map((dataset) => [dataset, wanted.get(dataset) as Wanted])), optimizes };
  }

  private write(shuffle: ShuffleDependency, version: ShuffleVersion, stage: Stage): void {
    const { shuffleId, use } = version;
    const options = shuffle.sink.options as object;
    const fields = toDemand(use, !("numMaps" in options));
    // What stands for the output of a combine is its input.
    const { compute, dependencies } = shuffle.parent;
    const printed =
      compute.kind === "combine" && compute.options.phase === "map" ? dependencies[0].parent : shuffle.parent;
    const isExact = stage.optimizes && printed.determinism === "determinate" && !whyWrittenOnce(shuffle);
    const sink = { ...shuffle.sink, options: { ...options, shuffleId, fields, isRepeatable: isExact } } as SinkCall;
    const parent = this.build(stage);
    parent.notes = [...(parent.notes ?? []), fieldsNote("shuffles", use)];
    // Both are freed once they cannot be reached.
    const keeps = { version, original: shuffle };
    this.written.set(shuffle, { ...shuffle, ...keeps, parent, shuffleId, sink });
  }

  /** Gives the stand-in for the stage's own dataset. */
  private build({ wanted, optimizes }: Stage): Dataset {
    const planned = new Map<unknown, Dataset>();
    let last: Dataset | undefined;
    for (const [dataset, own] of [...wanted].reverse()) {
      const dependencies = dataset.dependencies.map(
        (each) => this.written.get(each) ?? { ...each, parent: planned.get(each.parent) ?? each.parent },
      );
      last = dataset.standIn({ dependencies, ...this.changesTo(dataset, own, optimizes) });
      if (optimizes) addTextStep(last, own.use);
      planned.set(dataset, last);
    }
    return last as Dataset;
  }

  private changesTo(dataset: Dataset, wanted: Wanted, optimizes: boolean): Partial<Dataset> {
    const { compute, narrow } = dataset;
    if (!compute.code && optimizes) {
      return {
        compute: { ...compute, options: movesOf(flowOfDataset(dataset), compute.kind) } as OperatorCall,
      };
    }
    // Without a shuffle, the results are never stored, and may hold what no column can.
    const isStored = compute.kind === "combine" && compute.options.phase !== "whole";
    const picks = isStored && optimizes && choiceOf(flowOfDataset(dataset), wanted.use);
    if (picks) return { compute: { ...compute, options: { ...compute.options, picks } } };
    const totals = compute.kind === "combine" && optimizes && flowOfDataset(dataset).totals;
    if (totals) return { compute: { ...compute, options: { ...compute.options, totals } } };
    if (!narrow) return {};
    const comparisons = wanted.comparisons.filter(({ path }) => path.length > 0 && isColumnPath(path));
    const remote = comparisons.filter(({ isRemote }) => isRemote);
    if (remote.length > 0) cached(this.unchecked, dataset, () => []).push(...remote);
    const needs = optimizes ? needsOf(wanted) : EVERYTHING;
    const { skipped, look, ...narrowed } = narrow(
      needs,
      comparisons.filter(({ isRemote }) => !isRemote),
    );
    if (look) this.looks.push(look);
    return { ...narrowed, notes: sourceNotes(wanted.use, needs.filter, skipped) };
  }
}

/** Works out, from its callbacks, what an action needs of each source and shuffle. */
export function plan(request: PlanRequest): Plan {
  const planner = new Planner(request);
  return { dataset: planner.plan(), unchecked: planner.unchecked, looks: planner.looks };
}
