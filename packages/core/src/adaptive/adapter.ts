import { operator } from "@hibana/task";
import * as Effect from "effect/Effect";
import type { Origin, Work } from "../driver/origin.ts";
import type { Dependency, ShuffleDependency } from "../graph.ts";
import { Dataset } from "../lineage/dataset.ts";
import { isLarge, shuffledJoin } from "../lineage/estimates.ts";
import { shuffle } from "../lineage/exchange.ts";
import { inner, partitionwise } from "../lineage/narrow.ts";
import { isRepeatable } from "../planner/plan.ts";
import { startsFromRecord } from "./commuting.ts";
import { type Freedom, freedomOfShuffle } from "./freedom.ts";
import { broadcast, split } from "./joins.ts";
import { measure, type Prober } from "./measures.ts";
import { sifted } from "./sieves.ts";
import { type Adapted, noted, parentOf, reshaped, rewritten, withInputs, withParent } from "./stand-ins.ts";

const combinesForShuffle = ({ compute }: Dataset): boolean =>
  compute.kind === "combine" && compute.options.phase === "map";

/** The reducer then makes some of a map-side combine's calls, which only a pure function cannot tell. */
function withBypass(dataset: Dataset): Dataset {
  if (!combinesForShuffle(dataset) || !isLarge(dataset)) return dataset;
  if (!isRepeatable(dataset) || !startsFromRecord(dataset.compute.args)) return dataset;
  const compute = { ...dataset.compute, options: { ...(dataset.compute.options as object), mayStop: true } };
  return noted(dataset.standIn({ compute } as Dataset), "stops combining if keys prove to be nearly all distinct");
}

/** Makes stand-ins for one job's datasets, and runs the map stages that it must measure. The lineage is not changed. */
export class Adapter {
  readonly probe: Prober;
  readonly cores: number;
  /** Those that tasks check, and may find to have been too wide. */
  readonly checked: Freedom[] = [];
  private readonly standIns = new Map<Dataset, Dataset>();

  constructor(probe: Prober, cores: number) {
    this.probe = probe;
    this.cores = cores;
  }

  /** The same records, as far as the end of their stage can tell. Only pure operators may see other partitions. */
  stage(dataset: Dataset, freedom: Freedom | undefined): Work<Adapted> {
    return Effect.gen(this, function* () {
      const { compute, dependencies } = dataset;
      if (freedom && dataset.isAdaptable && !dataset.level && isRepeatable(dataset)) {
        if (compute.kind === "join") {
          const shared = yield* broadcast(this, dataset, compute.options.kind, freedom);
          if (shared || shuffledJoin(dataset)) return shared ?? (yield* split(this, dataset, compute.options, freedom));
        } else if (compute.kind === "coalesce" && dataset.gathersParts && isRepeatable(parentOf(dependencies[0]))) {
          return yield* this.spread(dataset, compute.options);
        } else if (!compute.code || combinesForShuffle(dataset)) {
          const below = yield* this.stage(parentOf(dependencies[0]), freedom);
          if (below.form) return { ...below, dataset: reshaped(dataset, partitionwise([below.dataset], compute)) };
          return { dataset: withInputs(dataset, [withParent(dependencies[0], below.dataset)]), form: "" };
        }
      }
      return { dataset: yield* this.exact(dataset), form: "" };
    });
  }

  /** For a save, whose parts must stay: pieces are computed apart, and a shuffle puts each partition together again. */
  regrouped(origin: Origin, dataset: Dataset, reader: object): Work<Dataset> {
    return Effect.gen(this, function* () {
      const { dataset: pieces, homes } = yield* this.stage(dataset, { ignores: "cuts", reader, holder: reader });
      if (!homes) return pieces;
      const { driver, numPartitions } = dataset;
      const routing = { by: "neighbours", numMaps: homes.length, homes } as const;
      const dependencies = [shuffle(origin, pieces, { numPartitions, routing })];
      const whole = Dataset.resolved(driver, origin, { numPartitions, dependencies, compute: operator("passThrough") });
      // A format may take what a shuffle cannot carry, such as a function.
      return yield* Effect.catchIf(
        Effect.as(measure(this.probe, whole, dependencies), whole),
        ({ cause }) => (cause as Error | undefined)?.name === "UnsupportedValueError",
        () => this.exact(dataset),
      );
    });
  }

  shuffle(dependency: ShuffleDependency, later?: Freedom): Work<ShuffleDependency> {
    const parent = withBypass(parentOf(dependency));
    const freedom = parent.isAdaptable ? freedomOfShuffle(dependency, later) : undefined;
    return Effect.map(this.stage(parent, freedom), ({ dataset, form }) => {
      if (!form || !freedom?.sums?.length) return rewritten(dependency, { dataset, form });
      this.checked.push(freedom);
      const checking = inner(dependency, dataset, operator("checkAddends", freedom.sums));
      return rewritten(dependency, { dataset: checking, form });
    });
  }

  /** The same records in the same partitions and order. */
  private exact(dataset: Dataset): Work<Dataset> {
    return Effect.gen(this, function* () {
      // The order of a cartesian product follows the size of batches.
      if (!dataset.isAdaptable || dataset.compute.kind === "cartesian") return dataset;
      const known = this.standIns.get(dataset);
      if (known) return known;
      const adapt = (each: Dependency): Work<Dependency> =>
        each.kind === "shuffle"
          ? this.shuffle(each)
          : Effect.map(this.exact(parentOf(each)), (parent) => withParent(each, parent));
      const standIn = yield* sifted(
        this.probe,
        withInputs(dataset, yield* Effect.forEach(dataset.dependencies, adapt)),
      );
      this.standIns.set(dataset, standIn);
      return standIn;
    });
  }

  /** Gives each part of a gathering dataset a task of its own. */
  private spread(dataset: Dataset, partsOfEach: readonly (readonly number[])[]): Work<Adapted> {
    return Effect.map(this.exact(parentOf(dataset.dependencies[0])), (parent) => {
      const groups = partsOfEach.flat().map((part) => [part]);
      const homes = partsOfEach.flatMap((parts, home) => parts.map(() => home));
      const dependencies = [{ kind: "narrow", parent, parentPartitions: (task: number) => groups[task] } as const];
      const layout = { numPartitions: groups.length, dependencies, compute: operator("coalesce", groups) };
      return { dataset: noted(reshaped(dataset, layout), `spread over ${groups.length} tasks`), form: "spread", homes };
    });
  }
}
