import { cached } from "@hibana/runtime";
import type { Filter, OperatorCall } from "@hibana/task";
import * as Effect from "effect/Effect";
import { attempt, attemptAfter, type Work } from "../driver/origin.ts";
import type { Dataset } from "../lineage/dataset.ts";
import { partitionwise } from "../lineage/narrow.ts";
import { ALWAYS } from "./callbacks/conditions.ts";
import { flowOf } from "./flows.ts";
import { needsOf, type Wanted, wantedOfInputs } from "./wants.ts";

type Step = readonly [dataset: Dataset, compute: OperatorCall];

/** Nothing if a step could notice that its partitions are others. */
function filterOf(steps: readonly Step[]): Filter | undefined {
  if (!steps.every(([dataset, compute]) => flowOf(compute, 1, dataset).isPure)) return undefined;
  const all: Wanted = { use: "", rows: ALWAYS, comparisons: [] };
  return needsOf(steps.reduce((wanted, [dataset, compute]) => wantedOfInputs(compute, 1, dataset, wanted)[0], all))
    .filter;
}

const copies = new WeakMap<Dataset, Dataset>();

/**
 * The same records from a listing that leaves folders out, and so in other partitions. `lineage` is a chain of steps
 * and then their source, none of them resolved. They stay so, for actions that can see partitions.
 */
export function withoutListing(lineage: readonly Dataset[]): Work<Dataset> {
  const [last, source] = [lineage[0], lineage[lineage.length - 1]];
  const known = copies.get(last);
  if (known) return Effect.succeed(known);
  const list = source.definition?.listFiltered;
  const stepsOf = (): Step[] => lineage.slice(0, -1).map((step) => [step, step.definition?.step?.() as OperatorCall]);
  const copied = Effect.gen(function* () {
    const steps = yield* attempt(last, stepsOf);
    const filter = steps.every(([, compute]) => compute && !compute.code) ? filterOf(steps) : undefined;
    if (!filter || !list) return undefined;
    return yield* attemptAfter(source, yield* attempt(source, () => list(filter)), (layout) => {
      if (!layout.isPartial) return void (source.definition && source.adopt(layout));
      const adopt = (parent: Dataset, [step, compute]: Step): Dataset =>
        step.standIn({}).adopt(partitionwise([parent], compute));
      return cached(copies, last, () => steps.reduceRight(adopt, source.standIn({}).adopt(layout)));
    });
  });
  // The ordinary way gives each error its own words.
  return Effect.flatMap(
    Effect.orElseSucceed(copied, () => undefined),
    (copy) => (copy ? Effect.succeed(copy) : last.resolve()),
  );
}
