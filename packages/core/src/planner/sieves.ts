import { cached } from "@hibana/runtime";
import { type JoinKind, operator, type Sieve, sieveOf, sink } from "@hibana/task";
import * as Effect from "effect/Effect";
import type { JobRequest } from "../driver/jobs.ts";
import type { Origin, Work } from "../driver/origin.ts";
import type { ShuffleDependency } from "../graph.ts";
import type { Dataset } from "../lineage/dataset.ts";
import { isRepeatable } from "./plan.ts";

export type RunPlan = <Result>(job: JobRequest<Result>) => Work<Result[]>;

/** The sides whose rows are lost anyway if they have no match. */
const SIFTED_SIDES: Readonly<Record<JoinKind, readonly number[]>> = {
  inner: [0, 1],
  left: [1],
  right: [0],
  subtract: [1],
  full: [],
};

const MAX_KEYS = 2_000_000;

/** A shuffle is read by one join, so its sieve holds for every action. */
const sieves = new WeakMap<object, Sieve>();

const bytesOf = (datasets: readonly Dataset[]): number => datasets.reduce((sum, { bytes = 0 }) => sum + bytes, 0);

function sift(origin: Origin, join: Dataset, side: number, run: RunPlan): Work<unknown> | undefined {
  const [own, other] = [side, 1 - side].map((index) => join.dependencies[index]);
  if (own.kind !== "shuffle" || own.sink.kind !== "shuffleWrite" || other.kind !== "shuffle") return undefined;
  const { options } = own.sink;
  if (!options.isRepeatable || options.by !== "hash") return undefined;
  const use = (sieve: Sieve): unknown => Object.assign(options, { sieve });
  const original = join.original?.dependencies[side] as ShuffleDependency;
  const known = sieves.get(original);
  if (known) return Effect.sync(() => use(known));
  const [large, small] = [own, other].map(({ parent }) => (parent as Dataset).lineage);
  const least = Math.max(join.driver.settings.get("optimizer.joinFilterSize"), 2 * bytesOf(small));
  // The other side must give the same keys if it is ever computed again.
  if (bytesOf(large) < least || !small.every(isRepeatable)) return undefined;
  const dataset = join.standIn({ compute: operator("passThrough"), dependencies: [other], level: undefined });
  const hashes = run({ origin, dataset, sink: sink("keyHashes", Math.ceil(MAX_KEYS / join.numPartitions)) });
  return Effect.map(hashes, (parts) => {
    const words = parts.includes(undefined) ? undefined : sieveOf(parts.flatMap((part) => part ?? []));
    return use(cached(sieves, original, () => ({ words })));
  });
}

/** Computes the smaller side of each join first, so that the larger shuffles only rows that may match. */
export function addSieves(origin: Origin, joins: readonly Dataset[], run: RunPlan): Work<void> {
  const each = (join: Dataset): Work<unknown> => {
    const sides = join.compute.kind === "join" ? SIFTED_SIDES[join.compute.options] : [];
    return (
      sides
        .values()
        .map((side) => sift(origin, join, side, run))
        .find(Boolean) ?? Effect.void
    );
  };
  return Effect.forEach(joins, each, { discard: true });
}
