import type { JoinKind } from "@hibana/task";
import type { Dependency, ShuffleDependency } from "../graph.ts";
import type { Dataset, Layout } from "./dataset.ts";

// Guesses at sizes, from the lineage alone. They only choose what is worth measuring or trying.

/** For a source that does not say. */
const PARTITION_BYTES = 64 << 20;
const FILTERED_SHARE = 0.25;

/** An operator that makes many records of one, and is given no more than this, is taken to generate a partition's data. */
const SEED_BYTES = 64;
const GENERATED_BYTES = 1 << 20;
const GENERATORS: ReadonlySet<string> = new Set(["flatMap", "flatMapValues", "mapPartitions", "pipe"]);

export function estimateOf({ bytes, numPartitions, compute, dependencies = [] }: Layout): number {
  if (dependencies.length === 0) return bytes ?? numPartitions * PARTITION_BYTES;
  const inputs = dependencies.map(({ parent }) => (parent as Dataset).estimatedBytes);
  if (compute.kind === "union") return inputs.reduce((sum, each) => sum + each, 0);
  if (GENERATORS.has(compute.kind) && inputs[0] <= numPartitions * SEED_BYTES) return numPartitions * GENERATED_BYTES;
  const isReduced = compute.kind === "combine" && compute.options.phase !== "map";
  const share = isReduced || compute.kind === "filter" || compute.kind === "sample" ? FILTERED_SHARE : 1;
  return share * inputs.reduce((most, each) => Math.max(most, each), 0);
}

export const isLarge = (dataset: Dataset): boolean =>
  dataset.estimatedBytes >= dataset.driver.settings.get("optimizer.adaptSize");

export const SIDES = ["left", "right"] as const;

/** The sides whose rows count only where they match. The other may be cut into parts, each joined with all of it. */
export const MATCHED_SIDES: Readonly<Record<JoinKind, readonly number[]>> = {
  inner: [1, 0],
  left: [1],
  right: [0],
  subtract: [1],
  full: [],
};

/** The side that looks less than half as large as the other, which is large. */
export function smallerSide(sides: readonly Dataset[]): number | undefined {
  return [1, 0].find(
    (side) => isLarge(sides[1 - side]) && 2 * sides[side].estimatedBytes <= sides[1 - side].estimatedBytes,
  );
}

/** The kind of a join that shuffles both its sides. */
export function shuffledJoin({ compute, dependencies }: Dataset): JoinKind | undefined {
  const isShuffled = dependencies.every(({ kind }) => kind === "shuffle");
  return compute.kind === "join" && isShuffled ? compute.options.kind : undefined;
}

/** The shuffle that a dependency stands for, as if its blocks were not merged. */
export function shuffleUnder(dependency: Dependency): ShuffleDependency | undefined {
  if (dependency.kind === "shuffle") return dependency;
  const { compute, dependencies } = dependency.parent as Dataset;
  if (compute.kind !== "unroute") return undefined;
  const first = dependencies[0].parent.dependencies[0] as ShuffleDependency;
  return { ...first, parent: first.parent.dependencies[0].parent };
}

/** For a join that shuffles its large side. The optimizer must not change it, as the order of keys follows it. */
export function smallSideOf({ compute, dependencies }: Dataset): number | undefined {
  const side = compute.kind === "join" ? smallerSide(dependencies.map(({ parent }) => parent as Dataset)) : undefined;
  return side !== undefined && shuffleUnder(dependencies[1 - side]) ? side : undefined;
}

/** Whether only per-record operators lie between it and a join that may be broadcast. */
export function followsSmallJoin(dataset: Dataset): boolean {
  let source = dataset;
  while (!source.compute.code) source = source.dependencies[0].parent as Dataset;
  return smallSideOf(source) !== undefined;
}

/** For `explain`: what jobs have done with it, or else what the first will try. */
export function adaptationsOf(dataset: Dataset): readonly string[] {
  const { adaptations, driver } = dataset.original ?? dataset;
  const side = driver.settings.get("optimizer.enabled") ? smallSideOf(dataset) : undefined;
  if (adaptations.length > 0 || side === undefined) return adaptations;
  return [`its ${SIDES[side]} side looks small, and may be broadcast or used to filter the other`];
}
