import { cached } from "@hibana/runtime";
import { type JoinKind, operator, type SinkCall } from "@hibana/task";
import * as Effect from "effect/Effect";
import type { Work } from "../driver/origin.ts";
import { type Dependency, oneToOne, type ShuffleDependency } from "../graph.ts";
import type { Dataset, Layout } from "../lineage/dataset.ts";
import { isLarge, MATCHED_SIDES, SIDES, shuffledJoin, smallSideOf } from "../lineage/estimates.ts";
import { inner, partitionwise } from "../lineage/narrow.ts";
import { isRepeatable, whyWrittenOnce } from "../planner/plan.ts";
import { type Freedom, freedomOfShuffle } from "./freedom.ts";
import { bytesIn, holderOf, measure, memoryOf, type Prober, remembered } from "./measures.ts";
import { sift } from "./sieves.ts";
import { piecesOf } from "./skew.ts";

/** A stand-in for a dataset. `form` names how its partitions differ from the dataset's own, and is empty if they do not. */
export interface Adapted {
  readonly dataset: Dataset;
  readonly form: string;
}

const parentOf = ({ parent }: Dependency): Dataset => parent as Dataset;

function withInputs(dataset: Dataset, dependencies: readonly Dependency[]): Dataset {
  const isSame = dependencies.every((each, index) => each === dataset.dependencies[index]);
  return isSame ? dataset : dataset.standIn({ dependencies });
}

function withParent<Kind extends Dependency>(dependency: Kind, parent: Dataset): Kind {
  return parent === dependency.parent ? dependency : { ...dependency, parent };
}

/** The note goes to the stage's page, and stays for `explain`. */
function noted(dataset: Dataset, note: string): Dataset {
  const own = dataset.original ?? dataset;
  if (!own.adaptations.includes(note)) own.adaptations = [...own.adaptations, note];
  return dataset.standIn({ notes: [...(dataset.notes ?? []), note] });
}

const reshaped = (dataset: Dataset, layout: Layout): Dataset => dataset.standIn({}).adopt(layout);

/** The reducer then makes some of a map-side combine's calls, which only a pure function cannot tell. */
function withBypass(dataset: Dataset): Dataset {
  const { compute } = dataset;
  if (compute.kind !== "combine" || compute.options.phase !== "map" || !isLarge(dataset) || !isRepeatable(dataset))
    return dataset;
  const standIn = dataset.standIn({ compute: { ...compute, options: { ...compute.options, mayStop: true } } });
  return noted(standIn, "stops combining if keys prove to be nearly all distinct");
}

/** A stage in another form has other map tasks, so it writes a shuffle of its own. */
function rewritten(shuffle: ShuffleDependency, { dataset: parent, form }: Adapted): ShuffleDependency {
  if (!form) return withParent(shuffle, parent);
  const { driver } = parent;
  const version = cached(memoryOf(holderOf(shuffle)), form, () => {
    const made = { shuffleId: driver.nextId("shuffle") };
    driver.cleaner.watch(made, driver.dropShuffle(made.shuffleId));
    return made;
  }) as { shuffleId: number };
  const sink = { ...shuffle.sink, options: { ...(shuffle.sink.options as object), ...version } } as SinkCall;
  return { ...shuffle, ...version, version, original: shuffle.original ?? shuffle, parent, sink };
}

/** Makes stand-ins for one job's datasets, and runs the map stages that it must measure. The lineage is not changed. */
export class Adapter {
  /** Those that tasks check, and may find to have been too wide. */
  readonly checked: Freedom[] = [];
  private readonly standIns = new Map<Dataset, Dataset>();
  private readonly probe: Prober;
  private readonly cores: number;

  constructor(probe: Prober, cores: number) {
    this.probe = probe;
    this.cores = cores;
  }

  /** The same records, as far as the end of their stage can tell. Only pure operators may see other partitions. */
  stage(dataset: Dataset, freedom: Freedom | undefined): Work<Adapted> {
    return Effect.gen(this, function* () {
      const { compute, dependencies } = dataset;
      if (freedom && dataset.isAdaptable && !dataset.level && isRepeatable(dataset)) {
        const kind = shuffledJoin(dataset);
        if (kind) return yield* this.join(dataset, kind, freedom);
        if (dataset.gathersParts && compute.kind === "coalesce")
          return yield* this.spread(dataset, compute.options.flat());
        if (!compute.code || (compute.kind === "combine" && compute.options.phase === "map")) {
          const below = yield* this.stage(parentOf(dependencies[0]), freedom);
          if (below.form) return { ...below, dataset: reshaped(dataset, partitionwise([below.dataset], compute)) };
          return { dataset: withInputs(dataset, [withParent(dependencies[0], below.dataset)]), form: "" };
        }
      }
      return { dataset: yield* this.exact(dataset), form: "" };
    });
  }

  /** The same records in the same partitions and order. */
  private exact(dataset: Dataset): Work<Dataset> {
    return Effect.gen(this, function* () {
      // The order of a cartesian product follows the size of batches.
      if (!dataset.isAdaptable || dataset.compute.kind === "cartesian") return dataset;
      const known = this.standIns.get(dataset);
      if (known) return known;
      const inputs = yield* Effect.forEach(
        dataset.dependencies,
        (each): Work<Dependency> =>
          each.kind === "shuffle"
            ? this.shuffle(each)
            : Effect.map(this.exact(parentOf(each)), (parent) => withParent(each, parent)),
      );
      const standIn = yield* this.sifted(withInputs(dataset, inputs));
      this.standIns.set(dataset, standIn);
      return standIn;
    });
  }

  private shuffle(shuffle: ShuffleDependency, later?: Freedom): Work<ShuffleDependency> {
    const parent = withBypass(parentOf(shuffle));
    const freedom = parent.isAdaptable ? freedomOfShuffle(shuffle, later) : undefined;
    return Effect.map(this.stage(parent, freedom), ({ dataset, form }) => {
      if (!form || !freedom?.sums?.length) return rewritten(shuffle, { dataset, form });
      this.checked.push(freedom);
      return rewritten(shuffle, { dataset: inner(shuffle, dataset, operator("checkAddends", freedom.sums)), form });
    });
  }

  /** Gives each part of a gathering dataset a task of its own. */
  private spread(dataset: Dataset, parts: readonly number[]): Work<Adapted> {
    const reducers = parentOf(dataset.dependencies[0]);
    if (!isRepeatable(reducers)) return Effect.map(this.exact(dataset), (same) => ({ dataset: same, form: "" }));
    return Effect.map(this.exact(reducers), (parent) => {
      const groups = parts.map((part) => [part]);
      const dependencies = [{ kind: "narrow", parent, parentPartitions: (task: number) => groups[task] } as const];
      const layout = { numPartitions: parts.length, dependencies, compute: operator("coalesce", groups) };
      return { dataset: noted(reshaped(dataset, layout), `spread over ${parts.length} tasks`), form: "spread" };
    });
  }

  private sifted(join: Dataset): Work<Dataset> {
    const [kind, side] = [shuffledJoin(join), smallSideOf(join)];
    if (!kind || side === undefined || !MATCHED_SIDES[kind].includes(1 - side)) return Effect.succeed(join);
    const [small, large] = [side, 1 - side].map((index) => join.dependencies[index] as ShuffleDependency);
    return Effect.map(sift(this.probe, join, small, large), (sifts) =>
      sifts
        ? noted(join, `drops rows of its ${SIDES[1 - side]} side that cannot match, before they are shuffled`)
        : join,
    );
  }

  private join(dataset: Dataset, kind: JoinKind, freedom: Freedom): Work<Adapted> {
    return Effect.gen(this, function* () {
      const own = dataset.dependencies as readonly ShuffleDependency[];
      const shared = freedom.ignores === "order" ? yield* this.broadcast(dataset, kind, freedom) : undefined;
      if (shared) return shared;
      const sides = yield* Effect.forEach(own, (side) => this.shuffle(side, freedom));
      const join = yield* this.sifted(withInputs(dataset, sides));
      const isReordered = freedom.ignores === "order" && sides.some((side, i) => side.shuffleId !== own[i].shuffleId);
      const form = `${freedom.ignores} of ${sides.map(({ shuffleId }) => shuffleId)}`;
      // Rows come in the order of the left side.
      const cuttable = MATCHED_SIDES[kind]
        .map((side) => 1 - side)
        .filter((side) => side === 0 || freedom.ignores === "order");
      const cut = Effect.map(measure(this.probe, join, sides), (all) => all && piecesOf(all, cuttable, this.cores));
      const maySplit = this.cores > 1 && cuttable.some((side) => isLarge(parentOf(own[side])));
      const pieces = maySplit ? yield* remembered(holderOf(sides[0]), form, cut) : undefined;
      if (!pieces) return { dataset: join, form: isReordered ? form : "" };
      const numPartitions = pieces[0].length;
      const dependencies = sides.map((side, index) => ({ ...side, reads: pieces[index] }));
      const split = reshaped(join, { numPartitions, dependencies, compute: join.compute });
      return {
        dataset: noted(split, `skewed, so its ${join.numPartitions} partitions are split into ${numPartitions} tasks`),
        form: `split ${form}`,
      };
    });
  }

  /** Joins the large side where it is, with all of the small side's shuffle. */
  private broadcast(join: Dataset, kind: JoinKind, freedom: Freedom): Work<Adapted | undefined> {
    return Effect.gen(this, function* () {
      const side = smallSideOf(join);
      if (side === undefined || !MATCHED_SIDES[kind].includes(side)) return undefined;
      const [own, large] = [side, 1 - side].map((index) => join.dependencies[index] as ShuffleDependency);
      const isWide = large.parent.numPartitions >= Math.min(join.numPartitions, this.cores);
      // A join that has a second reader is better shuffled, than computed again for each.
      const isFirst = cached(memoryOf(join.original ?? join), "reader", () => freedom.reader) === freedom.reader;
      if (!isWide || !isFirst || whyWrittenOnce(large)) return undefined;
      const small = yield* this.shuffle(own, freedom);
      const measured = Effect.map(measure(this.probe, join, [small]), (all) =>
        all ? bytesIn(all[0].flat()) : Infinity,
      );
      const bytes = yield* remembered(holderOf(small), "bytes", measured);
      if (bytes > join.driver.settings.get("optimizer.broadcastSize")) return undefined;
      const streamed = yield* this.stage(parentOf(large), freedom);
      const whole: ShuffleDependency = { ...small, reads: { reducers: [0, small.numReducers] } };
      const layout = {
        numPartitions: streamed.dataset.numPartitions,
        dependencies: [oneToOne(streamed.dataset), whole],
        compute: operator("joinWhole", { kind, heldIsLeft: side === 0 }),
      };
      const note = `its ${SIDES[side]} side, of ${Math.ceil(bytes / 1024)} KiB, is broadcast, and the other is not shuffled`;
      return {
        dataset: noted(reshaped(join, layout), note),
        form: `broadcast ${small.shuffleId} to (${streamed.form})`,
      };
    });
  }
}
