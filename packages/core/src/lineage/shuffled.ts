import {
  type BuiltInCombiner,
  type CombinePhase,
  type Combiner,
  type JoinKind,
  type OperatorCall,
  objectKeys,
  operator,
} from "@hibana/task";
import * as Effect from "effect/Effect";
import { checkBoolean, checkCount, checkPartitionCount, checkSynchronous, checkUnary } from "../driver/checks.ts";
import { collectFrames } from "../driver/jobs.ts";
import { attempt, now, type Origin, snapshot, type Work } from "../driver/origin.ts";
import { Dataset, type Layout } from "./dataset.ts";
import { followsSmallJoin, MATCHED_SIDES, smallerSide } from "./estimates.ts";
import { byKey, exchange, isPlaced } from "./exchange.ts";
import { inner, partitionwise, project } from "./narrow.ts";
import { type Choose, choosePartitioning, type Partitions } from "./partitioning.ts";

/** `describe` runs now, and what it throws fails an action before any keys are sampled. */
function keyed(operation: string, parents: readonly Dataset[], choose: Choose, describe: () => OperatorCall): Dataset {
  const described = now(describe);
  return Dataset.define(parents[0].driver, operation, parents, (origin) => {
    const compute = described();
    return Effect.flatMap(choose(origin, parents), ({ partitioning, inputFor }) =>
      byKey(origin, parents.map(inputFor), partitioning, compute),
    );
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
  return combining(operation, parent, partitions, (phase, settlesKeys = false) =>
    operator("combine", { phase, builtIn, settlesKeys }, args()),
  );
}

export function topByKey(parent: Dataset, count: number, keyOf: unknown, partitions?: Partitions): Dataset {
  const args = now(() => (keyOf === undefined ? undefined : snapshot(checkUnary("topByKey", keyOf, true))));
  return combining("topByKey", parent, partitions, (phase) =>
    operator("topByKey", { phase, count: checkCount("the number of values", count, 0) }, args()),
  );
}

/** Combines before the shuffle and after it, or once if the parent needs none. */
function combining(
  operation: string,
  given: Dataset,
  partitions: Partitions | undefined,
  combine: (phase: CombinePhase, settlesKeys?: boolean) => OperatorCall,
): Dataset {
  const choose = choosePartitioning(partitions);
  return given.derive(operation, (origin) => {
    const whole = combine("whole");
    return Effect.flatMap(choose(origin, [given]), ({ partitioning, inputFor }) => {
      const parent = inputFor(given);
      if (isPlaced(parent, partitioning)) return byKey(origin, [parent], partitioning, whole);
      // A broadcast would change the order in which keys arrive, so they get one that does not depend on it.
      const settlesKeys = followsSmallJoin(parent);
      const combined = attempt(origin, () => inner(origin, parent, combine("map", settlesKeys)));
      const reduced = Effect.flatMap(combined, (maps) => byKey(origin, [maps], partitioning, combine("reduce")));
      if (!settlesKeys) return reduced;
      return Effect.map(reduced, (layout) =>
        partitionwise([Dataset.resolved(parent.driver, origin, layout)], operator("settleKeys")),
      );
    });
  });
}

export function group(operation: string, parents: readonly Dataset[], partitions?: Partitions): Dataset {
  return keyed(operation, parents, choosePartitioning(partitions), () => operator("group"));
}

/** A small left side is held, so that the large one streams past it and can be cut without changing the order. */
export function join(operation: string, kind: JoinKind, parents: readonly Dataset[], partitions?: Partitions): Dataset {
  const choose = choosePartitioning(partitions);
  return Dataset.define(parents[0].driver, operation, parents, (origin) =>
    Effect.flatMap(choose(origin, parents), ({ partitioning, inputFor }) => {
      const sides = parents.map(inputFor);
      const isLeftSmall = smallerSide(sides) === 0 && !isPlaced(sides[1], partitioning);
      const heldIsLeft = isLeftSmall && MATCHED_SIDES[kind].includes(0);
      return byKey(origin, sides, partitioning, operator("join", { kind, heldIsLeft }));
    }),
  );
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
  const dependency = exchange(origin, parent, { numPartitions, routing: { by, numMaps: parent.numPartitions } });
  return { numPartitions, dependencies: [dependency], compute: operator("passThrough") };
}

export function repartition(operation: string, parent: Dataset, count: number): Dataset {
  return parent.derive(operation, (origin) => {
    checkPartitionCount(count);
    const source = count === 1 ? parent : withSettledOrder(origin, parent);
    return dealOut(origin, source, "turns", count);
  });
}
