import type { Shipment } from "@hibana/closure";
import {
  type BuiltInCombiner,
  type CombinePhase,
  type Combiner,
  type Compute,
  type JoinKind,
  objectKeys,
} from "@hibana/task";
import * as Effect from "effect/Effect";
import { collectFrames, sink } from "../driver/jobs.ts";
import {
  attempt,
  checkBoolean,
  checkPartitionCount,
  checkSynchronous,
  now,
  type Origin,
  snapshot,
} from "../driver/origin.ts";
import type { HibanaError } from "../errors.ts";
import { type Dependency, oneToOne, type Partitioning, type ShuffleDependency } from "../graph.ts";
import { Dataset, type Layout, operator } from "./dataset.ts";
import { partitionwise, project } from "./narrow.ts";
import { type Choose, choosePartitioning, type Partitions } from "./partitioning.ts";

function shuffle(origin: Origin, parent: Dataset, numReducers: number, writer: Compute): ShuffleDependency {
  const { driver } = parent;
  const shuffleId = driver.nextId("shuffle");
  const mapSink = { ...writer, options: { ...(writer.options as object), shuffleId } };
  const { operation, callSite } = origin;
  const dependency = { kind: "shuffle", parent, shuffleId, numReducers, sink: mapSink, operation, callSite } as const;
  driver.cleaner.watch(dependency, driver.dropShuffle(shuffleId));
  return dependency;
}

function isPlaced(parent: Dataset, partitioning: Partitioning): boolean {
  return parent.partitioning?.identity === partitioning.identity;
}

/** Reads parents by key: directly from those that are partitioned that way already, and otherwise by a shuffle. */
function byKey(origin: Origin, parents: readonly Dataset[], partitioning: Partitioning, compute: Compute): Layout {
  const { numPartitions, writer } = partitioning;
  const dependencies = parents.map(
    (parent): Dependency =>
      isPlaced(parent, partitioning) ? oneToOne(parent) : shuffle(origin, parent, numPartitions, writer),
  );
  return { numPartitions, dependencies, compute, partitioning };
}

/** Hash tables emit their keys in another order when they spill. */
function hashed(layout: Layout): Layout {
  return { ...layout, determinism: "unordered", isSorted: false };
}

function keyed(
  operation: string,
  [first, ...others]: readonly Dataset[],
  choose: Choose,
  layOut: (origin: Origin, partitioning: Partitioning) => Layout,
  check: () => unknown = () => {},
): Dataset {
  return first.derive(
    operation,
    (origin) => {
      check();
      return Effect.flatMap(choose(origin, [first, ...others]), (partitioning) =>
        attempt(origin, () => layOut(origin, partitioning)),
      );
    },
    ...others,
  );
}

export function partitionBy(parent: Dataset, partitions: Partitions): Dataset {
  return keyed("partitionBy", [parent], choosePartitioning(partitions), (origin, partitioning) =>
    byKey(origin, [parent], partitioning, operator("passThrough")),
  );
}

/** The functions of a `Combiner`, under the types that users give them. */
export type Combining = { readonly [Part in keyof Combiner]: Part extends "zero" ? Combiner[Part] : unknown };

export function combineByKey(
  operation: string,
  parent: Dataset,
  combiner: Combining | BuiltInCombiner,
  partitions?: Partitions,
): Dataset {
  const args = now((): Shipment | undefined => {
    if (typeof combiner === "string") return undefined;
    for (const [part, value] of Object.entries(combiner)) if (part !== "zero") checkSynchronous(operation, value);
    return snapshot(combiner);
  });
  const builtIn = typeof combiner === "string" ? combiner : undefined;
  const phase = (name: CombinePhase): Compute => operator("combine", { phase: name, builtIn }, args());
  const layOut = (origin: Origin, partitioning: Partitioning): Layout => {
    if (isPlaced(parent, partitioning)) return hashed(byKey(origin, [parent], partitioning, phase("whole")));
    const partial = Dataset.resolved(parent.driver, origin, hashed(partitionwise([parent], phase("map"))));
    return hashed(byKey(origin, [partial], partitioning, phase("reduce")));
  };
  return keyed(operation, [parent], choosePartitioning(partitions), layOut, args);
}

/** Pairs of each key and how often it occurs. */
export function countByKey(operation: string, parent: Dataset): Dataset {
  return combineByKey(operation, parent, "count");
}

export function group(operation: string, parents: readonly Dataset[], partitions?: Partitions): Dataset {
  return keyed(operation, parents, choosePartitioning(partitions), (origin, partitioning) =>
    hashed(byKey(origin, parents, partitioning, operator("group"))),
  );
}

export function join(operation: string, kind: JoinKind, parents: readonly Dataset[], partitions?: Partitions): Dataset {
  return keyed(operation, parents, choosePartitioning(partitions), (origin, partitioning) =>
    hashed(byKey(origin, parents, partitioning, operator("join", kind))),
  );
}

export function sortWithin(operation: string, parent: Dataset, choose: Choose, ascending: boolean): Dataset {
  const layOut = (origin: Origin, partitioning: Partitioning): Layout => ({
    ...byKey(origin, [parent], partitioning, operator("sort", { ascending })),
    isSorted: true,
  });
  return keyed(operation, [parent], choose, layOut, () => checkBoolean("ascending", ascending));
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
  const define = (origin: Origin): Effect.Effect<Layout, HibanaError> =>
    Effect.map(collectFrames({ origin, dataset: right }), (frames) => {
      const options = { key: objectKeys.broadcast(driver.nextId("variable")) };
      driver.services.objects.values.set(options.key, frames);
      driver.cleaner.watch(options, driver.dropObject(options.key));
      return { ...partitionwise([left], operator("broadcastJoin", options), true), classes: right.classesInLineage };
    });
  return left.derive("broadcastJoin", define, right);
}

/** The same records, in an order that recomputation cannot change. */
export function withSettledOrder(origin: Origin, parent: Dataset): Dataset {
  if (parent.determinism === "determinate") return parent;
  const settled = Dataset.resolved(parent.driver, origin, partitionwise([parent], operator("settleOrder"), true));
  if (parent.determinism === "unordered") settled.determinism = "determinate";
  return settled;
}

/** Moves records with no regard to keys. */
export function dealOut(
  origin: Origin,
  parent: Dataset,
  by: "turns" | "neighbours",
  numReducers: number,
  compute: Compute,
): Layout {
  const writer = sink("shuffleWrite", { by, numMaps: parent.numPartitions, numReducers });
  return { numPartitions: numReducers, dependencies: [shuffle(origin, parent, numReducers, writer)], compute };
}

export function repartition(operation: string, parent: Dataset, count: number): Dataset {
  return parent.derive(operation, (origin) => {
    checkPartitionCount(count);
    const source = count === 1 ? parent : withSettledOrder(origin, parent);
    return dealOut(origin, source, "turns", count, operator("passThrough"));
  });
}
