import { operator, type Sieve, sieveOf, sink } from "@hibana/task";
import * as Effect from "effect/Effect";
import type { Work } from "../driver/origin.ts";
import type { ShuffleDependency } from "../graph.ts";
import type { Dataset } from "../lineage/dataset.ts";
import { MATCHED_SIDES, SIDES, shuffledJoin, smallSideOf } from "../lineage/estimates.ts";
import { isRepeatable } from "../planner/plan.ts";
import { type Prober, remembered } from "./measures.ts";
import { noted, parentOf } from "./stand-ins.ts";

const MAX_KEYS = 2_000_000;

function sieveFor(probe: Prober, join: Dataset, small: ShuffleDependency): Work<Sieve> {
  // The small side must give the same keys if it is ever computed again.
  if (!parentOf(small).lineage.every(isRepeatable)) return Effect.succeed({ words: undefined });
  const layout = { numPartitions: join.numPartitions, compute: operator("passThrough"), dependencies: [small] };
  const ending = sink("keyHashes", Math.ceil(MAX_KEYS / join.numPartitions));
  return Effect.map(probe(join, layout, ending, "gathers one side's keys, to filter the other"), (parts) => ({
    words: parts.includes(undefined) ? undefined : sieveOf(parts.flatMap((part) => part ?? [])),
  }));
}

/** If it is a join with a small side, has the large side drop the rows that cannot match before they are shuffled. */
export function sifted(probe: Prober, join: Dataset): Work<Dataset> {
  const [kind, side] = [shuffledJoin(join), smallSideOf(join)];
  if (!kind || side === undefined || !MATCHED_SIDES[kind].includes(1 - side)) return Effect.succeed(join);
  const [small, large] = [side, 1 - side].map((index) => join.dependencies[index] as ShuffleDependency);
  const isWorthIt = parentOf(large).estimatedBytes >= join.driver.settings.get("optimizer.joinFilterSize");
  if (!isWorthIt || large.sink.kind !== "shuffleWrite" || large.sink.options.by !== "hash") return Effect.succeed(join);
  const made = Effect.suspend(() => sieveFor(probe, join, small));
  // A shuffle is read by one join, so its sieve holds for every action.
  return Effect.map(remembered(join.original ?? join, "sieve", made), (sieve) => {
    if (!sieve.words) return join;
    Object.assign(large.sink.options as object, { sieve });
    return noted(join, `drops rows of its ${SIDES[1 - side]} side that cannot match, before they are shuffled`);
  });
}
