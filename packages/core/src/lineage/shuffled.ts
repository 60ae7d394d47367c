import {
  type BuiltInCombiner,
  type CombinePhase,
  type Combiner,
  type JoinKind,
  type OperatorCall,
  objectKeys,
  operator,
  type PrintScope,
  sink,
} from "@hibana/task";
import * as Effect from "effect/Effect";
import { checkBoolean, checkPartitionCount, checkSynchronous } from "../driver/checks.ts";
import { collectFrames } from "../driver/jobs.ts";
import { attemptAfter, now, type Origin, snapshot, type Work } from "../driver/origin.ts";
import { oneToOne, type Partitioning, type ShuffleDependency } from "../graph.ts";
import { Dataset, isSteadyCall, type Layout } from "./dataset.ts";
import { inner, partitionwise, project } from "./narrow.ts";
import { type Choose, choosePartitioning, type Partitions } from "./partitioning.ts";

type Placement = Pick<Partitioning, "numPartitions" | "routing" | "custom">;

/** What a map task must digest, for a second run to be told from the first. */
function printedOf(parent: Dataset, partitioner: Placement["custom"]): PrintScope {
  const { compute, dependencies } = parent;
  const isCombined = compute.kind === "combine" && compute.options.phase === "map";
  const { determinism } = isCombined ? dependencies[0].parent : parent;
  if (parent.isSteady && determinism === "determinate" && !partitioner) return "nothing";
  return isCombined && isSteadyCall(compute) ? "input" : "output";
}

function shuffle(origin: Origin, parent: Dataset, placement: Placement): ShuffleDependency {
  const { numPartitions: numReducers, routing, custom } = placement;
  const { driver } = parent;
  const shuffleId = driver.nextId("shuffle");
  const writer = sink(
    "shuffleWrite",
    { ...routing, shuffleId, numReducers, prints: printedOf(parent, custom) },
    custom,
  );
  const dependency = { kind: "shuffle", parent, shuffleId, numReducers, sink: writer, ...origin } as const;
  driver.cleaner.watch(dependency, driver.dropShuffle(shuffleId));
  return dependency;
}

function isPlaced(parent: Dataset, partitioning: Partitioning): boolean {
  return parent.partitioning?.identity === partitioning.identity;
}

/** Reads parents by key: directly from those that are partitioned that way already, and otherwise by a shuffle. */
function byKey(origin: Origin, parents: readonly Dataset[], partitioning: Partitioning, compute: OperatorCall): Layout {
  const dependencies = parents.map((parent) =>
    isPlaced(parent, partitioning) ? oneToOne(parent) : shuffle(origin, parent, partitioning),
  );
  return { numPartitions: partitioning.numPartitions, dependencies, compute, partitioning };
}

/** `describe` runs now, and what it throws fails an action before any keys are sampled. */
function keyed(operation: string, parents: readonly Dataset[], choose: Choose, describe: () => OperatorCall): Dataset {
  const described = now(describe);
  return Dataset.define(parents[0].driver, operation, parents, (origin) => {
    const compute = described();
    return Effect.map(choose(origin, parents), (partitioning) => byKey(origin, parents, partitioning, compute));
  });
}

export function partitionBy(parent: Dataset, partitions: Partitions): Dataset {
  return keyed("partitionBy", [parent], choosePartitioning(partitions), () => operator("passThrough"));
}

/** The functions of a `Combiner`, under the types that users give them. */
export type Combining = { readonly [Part in keyof Combiner]: Part extends "zero" ? Combiner[Part] : unknown };

export function combineByKey(
  operation: string,
  parent: Dataset,
  combiner: Combining | BuiltInCombiner,
  partitions?: Partitions,
): Dataset {
  const args = now(() => {
    if (typeof combiner === "string") return undefined;
    for (const [part, value] of Object.entries(combiner)) if (part !== "zero") checkSynchronous(operation, value);
    return snapshot(combiner as Combiner);
  });
  const builtIn = typeof combiner === "string" ? combiner : undefined;
  const choose = choosePartitioning(partitions);
  return parent.derive(operation, (origin) => {
    const functions = args();
    const combine = (phase: CombinePhase): OperatorCall => operator("combine", { phase, builtIn }, functions);
    return attemptAfter(origin, choose(origin, [parent]), (partitioning) =>
      isPlaced(parent, partitioning)
        ? byKey(origin, [parent], partitioning, combine("whole"))
        : byKey(origin, [inner(origin, parent, combine("map"))], partitioning, combine("reduce")),
    );
  });
}

export function group(operation: string, parents: readonly Dataset[], partitions?: Partitions): Dataset {
  return keyed(operation, parents, choosePartitioning(partitions), () => operator("group"));
}

export function join(operation: string, kind: JoinKind, parents: readonly Dataset[], partitions?: Partitions): Dataset {
  return keyed(operation, parents, choosePartitioning(partitions), () => operator("join", kind));
}

export function sortWithin(operation: string, parent: Dataset, choose: Choose, ascending: boolean): Dataset {
  return keyed(operation, [parent], choose, () =>
    operator("sort", { ascending: checkBoolean("ascending", ascending) }),
  );
}

function distinctKeys(operation: string, parent: Dataset, partitions?: Partitions): Dataset {
  return combineByKey(operation, project(parent, "asKey", operation), "keysOnly", partitions);
}

export function distinct(parent: Dataset, partitions?: Partitions): Dataset {
  return project(distinctKeys("distinct", parent, partitions), "keys", "distinct");
}

export function subtract(left: Dataset, right: Dataset, partitions?: Partitions): Dataset {
  const sides = [left, right].map((side) => project(side, "asKey", "subtract"));
  return project(join("subtract", "subtract", sides, partitions), "keys", "subtract");
}

export function intersection(left: Dataset, right: Dataset, partitions?: Partitions): Dataset {
  const sides = [left, right].map((side) => distinctKeys("intersection", side, partitions));
  return project(join("intersection", "inner", sides, partitions), "keys", "intersection");
}

export function broadcastJoin(left: Dataset, right: Dataset): Dataset {
  const { driver } = left;
  const define = (origin: Origin): Work<Layout> =>
    Effect.map(collectFrames({ origin, dataset: right }), (frames) => {
      const options = { key: objectKeys.broadcast(driver.nextId("variable")) };
      driver.services.objects.set(options.key, frames);
      driver.cleaner.watch(options, driver.dropObject(options.key));
      return { ...partitionwise([left], operator("broadcastJoin", options)), classes: right.classesInLineage };
    });
  return left.derive("broadcastJoin", define, right);
}

/** The same records, in an order that recomputation cannot change. */
export function withSettledOrder(origin: Origin, parent: Dataset): Dataset {
  return parent.determinism === "determinate" ? parent : inner(origin, parent, operator("settleOrder"));
}

/** Moves records with no regard to keys. */
export function dealOut(origin: Origin, parent: Dataset, by: "turns" | "neighbours", numPartitions: number): Layout {
  const dependency = shuffle(origin, parent, { numPartitions, routing: { by, numMaps: parent.numPartitions } });
  return { numPartitions, dependencies: [dependency], compute: operator("passThrough") };
}

export function repartition(operation: string, parent: Dataset, count: number): Dataset {
  return parent.derive(operation, (origin) => {
    checkPartitionCount(count);
    const source = count === 1 ? parent : withSettledOrder(origin, parent);
    return dealOut(origin, source, "turns", count);
  });
}
