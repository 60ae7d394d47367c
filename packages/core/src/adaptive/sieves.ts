import { operator, type Sieve, sieveOf, sink } from "@hibana/task";
import * as Effect from "effect/Effect";
import type { Work } from "../driver/origin.ts";
import type { ShuffleDependency } from "../graph.ts";
import type { Dataset } from "../lineage/dataset.ts";
import { isRepeatable } from "../planner/plan.ts";
import { type Prober, remembered } from "./measures.ts";

const MAX_KEYS = 2_000_000;

/** Has the large side of a join drop the rows that the small cannot match, before they are shuffled. Says if it does. */
export function sift(probe: Prober, join: Dataset, small: ShuffleDependency, large: ShuffleDependency): Work<boolean> {
  const { estimatedBytes } = large.parent as Dataset;
  if (large.sink.kind !== "shuffleWrite" || large.sink.options.by !== "hash") return Effect.succeed(false);
  if (estimatedBytes < join.driver.settings.get("optimizer.joinFilterSize")) return Effect.succeed(false);
  const made = Effect.suspend((): Work<Sieve> => {
    // The small side must give the same keys if it is ever computed again.
    if (!(small.parent as Dataset).lineage.every(isRepeatable)) return Effect.succeed({ words: undefined });
    const layout = { numPartitions: join.numPartitions, compute: operator("passThrough"), dependencies: [small] };
    const ending = sink("keyHashes", Math.ceil(MAX_KEYS / join.numPartitions));
    return Effect.map(probe(join, layout, ending, "gathers one side's keys, to filter the other"), (parts) => ({
      words: parts.includes(undefined) ? undefined : sieveOf(parts.flatMap((part) => part ?? [])),
    }));
  });
  // A shuffle is read by one join, so its sieve holds for every action.
  return Effect.map(remembered(join.original ?? join, "sieve", made), (sieve) => {
    Object.assign(large.sink.options as object, { sieve });
    return sieve.words !== undefined;
  });
}
