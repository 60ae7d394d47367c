import { type OperatorCall, operator, type PrintScope, sink } from "@hibana/task";
import { attempt, attemptAfter, type Origin, type Work } from "../driver/origin.ts";
import { type Dependency, oneToOne, type Partitioning, type ShuffleDependency } from "../graph.ts";
import { Dataset, isSteadyCall, type Layout } from "./dataset.ts";
import { isLarge } from "./estimates.ts";
import { inner } from "./narrow.ts";

// How records get from one partitioning to another.

type Placement = Pick<Partitioning, "numPartitions" | "routing" | "custom">;

/** What a map task must digest, for a second run to be told from the first. */
function printedOf(parent: Dataset, partitioner: Placement["custom"]): PrintScope {
  const { compute, dependencies } = parent;
  const isCombined = (compute.kind === "combine" || compute.kind === "topByKey") && compute.options.phase === "map";
  const { determinism } = isCombined ? dependencies[0].parent : parent;
  if (parent.isSteady && determinism === "determinate" && !partitioner) return "nothing";
  return isCombined && isSteadyCall(compute) ? "input" : "output";
}

export function shuffle(
  origin: Origin,
  parent: Dataset,
  placement: Placement,
  prints = printedOf(parent, placement.custom),
): ShuffleDependency {
  const { numPartitions: numReducers, routing, custom } = placement;
  const { driver } = parent;
  const shuffleId = driver.nextId("shuffle");
  const writer = sink("shuffleWrite", { ...routing, shuffleId, numReducers, prints }, custom);
  const dependency = { kind: "shuffle", parent, shuffleId, numReducers, sink: writer, ...origin } as const;
  driver.cleaner.watch(dependency, driver.dropShuffle(shuffleId));
  return dependency;
}

/** A block costs about as much as moving a few kilobytes once more. */
const SMALL_BLOCK_BYTES = 1024;
const MANY_BLOCKS = 32_768;
const FEW_TASKS = 32;

function hasManySmallBlocks({ numPartitions: maps, estimatedBytes }: Dataset, reducers: number): boolean {
  const blocks = maps * reducers;
  return Math.min(maps, reducers) > FEW_TASKS && blocks >= MANY_BLOCKS && estimatedBytes < blocks * SMALL_BLOCK_BYTES;
}

/**
 * A shuffle in two steps. Each map writes one block for a run of reducers, and a task for each run merges those into one
 * block for each reducer. The records are the same and in the same order.
 */
function merged(origin: Origin, parent: Dataset, { numPartitions, routing }: Placement): Dataset {
  const width = 2 * Math.ceil(Math.sqrt(numPartitions));
  const { driver } = parent;
  const numbered = inner(origin, parent, operator("route", { ...routing, numReducers: numPartitions }));
  const runs = { numPartitions: Math.ceil(numPartitions / width), routing: { by: "number", width } } as const;
  const mergers = Dataset.resolved(driver, origin, {
    numPartitions: runs.numPartitions,
    dependencies: [shuffle(origin, numbered, runs, printedOf(parent, undefined))],
    compute: operator("passThrough"),
  });
  mergers.notes = [`merges the small blocks of ${parent.numPartitions} maps for ${numPartitions} reducers`];
  // If its input changes, the first shuffle's print has it rolled back.
  const dependencies = [shuffle(origin, mergers, { numPartitions, routing: { by: "number", width: 1 } }, "nothing")];
  return Dataset.resolved(driver, origin, { numPartitions, dependencies, compute: operator("unroute") });
}

/** Partition `i` of the child gets the parent's records for reducer `i`. */
export function exchange(origin: Origin, parent: Dataset, placement: Placement): Dependency {
  const merges =
    !placement.custom && placement.routing.by !== "neighbours" && hasManySmallBlocks(parent, placement.numPartitions);
  return merges && parent.driver.settings.get("optimizer.enabled")
    ? oneToOne(merged(origin, parent, placement))
    : shuffle(origin, parent, placement);
}

export function isPlaced(parent: Dataset, partitioning: Partitioning): boolean {
  return parent.partitioning?.identity === partitioning.identity;
}

const PARTS_PER_CORE = 4;
const MAX_DIVIDED_PARTITIONS = 64;

/** Whether it has few partitions only because its files could not be cut. */
function mayDivide(parents: readonly Dataset[], partitioning: Partitioning, { traits }: OperatorCall): boolean {
  const { numPartitions, routing } = partitioning;
  if (routing.by !== "hash" || traits.determinism !== "unordered" || numPartitions > MAX_DIVIDED_PARTITIONS)
    return false;
  const isFew = (parent: Dataset): boolean =>
    parent.readsFiles && isLarge(parent) && parent.numPartitions === numPartitions;
  return parents.some(isFew) && !parents.some((parent) => isPlaced(parent, partitioning));
}

/**
 * Divides each partition's keys into parts, which its task takes in turn, unless the adapter gives each a task of its
 * own. This is done even with the optimizer off, so that the keys come in the same order.
 */
function divided(
  origin: Origin,
  parents: readonly Dataset[],
  partitioning: Partitioning,
  compute: OperatorCall,
  cores: number,
): Layout {
  const { numPartitions, routing } = partitioning;
  const length = Math.ceil((PARTS_PER_CORE * cores) / numPartitions);
  const finer = { numPartitions: numPartitions * length, routing };
  const dependencies = parents.map((parent) => shuffle(origin, parent, finer));
  const parent = Dataset.resolved(parents[0].driver, origin, {
    numPartitions: finer.numPartitions,
    dependencies,
    compute,
  });
  // A hash's remainder by the number of parts has the same remainder by the number of partitions.
  const groups = Array.from({ length: numPartitions }, (_, first) =>
    Array.from({ length }, (_, part) => first + part * numPartitions),
  );
  return {
    numPartitions,
    dependencies: [{ kind: "narrow", parent, parentPartitions: (partition) => groups[partition] }],
    compute: operator("coalesce", groups),
    partitioning,
    gathersParts: true,
  };
}

/** Reads parents by key: directly from those that are partitioned that way already, and otherwise by a shuffle. */
export function byKey(
  origin: Origin,
  parents: readonly Dataset[],
  partitioning: Partitioning,
  compute: OperatorCall,
): Work<Layout> {
  const { numPartitions } = partitioning;
  const whole = (): Layout => {
    const dependencies = parents.map((parent) =>
      isPlaced(parent, partitioning) ? oneToOne(parent) : exchange(origin, parent, partitioning),
    );
    return { numPartitions, dependencies, compute, partitioning };
  };
  if (!mayDivide(parents, partitioning, compute)) return attempt(origin, whole);
  return attemptAfter(origin, parents[0].driver.defaultParallelism, (cores) =>
    numPartitions < cores ? divided(origin, parents, partitioning, compute, cores) : whole(),
  );
}
