import { type OperatorCall, operator, type StepKind, sink, stepOperator } from "@hibana/task";
import { checkCount, checkFunction, checkOptions, checkUnary, isAsync } from "../driver/checks.ts";
import { runJobThen } from "../driver/jobs.ts";
import { Misuse, now, type Origin, snapshot } from "../driver/origin.ts";
import { oneToOne } from "../graph.ts";
import { computedOnce } from "./computed-once.ts";
import { Dataset, type Layout } from "./dataset.ts";

/** Each partition is computed from the same partition of every parent. */
export function partitionwise(parents: readonly Dataset[], compute: OperatorCall): Layout {
  const [{ numPartitions }] = parents;
  const other = parents.find((parent) => parent.numPartitions !== numPartitions);
  if (other) {
    throw new Misuse(`the RDDs need equally many partitions, but have ${numPartitions} and ${other.numPartitions}.`);
  }
  return { numPartitions, dependencies: parents.map(oneToOne), compute };
}

/** A dataset that is computed partition by partition. `describe` runs now, but what it throws fails only an action. */
export function narrow(operation: string, parents: readonly Dataset[], describe: () => OperatorCall): Dataset {
  const compute = now(describe);
  return Dataset.define(parents[0].driver, operation, parents, () => partitionwise(parents, compute()), {
    step: compute,
  });
}

/** A part of a larger operator, computed partition by partition from a parent that is resolved already. */
export function inner(origin: Origin, parent: Dataset, compute: OperatorCall): Dataset {
  return Dataset.resolved(parent.driver, origin, partitionwise([parent], compute));
}

/** A step that calls no function of the user's. */
export function project(parent: Dataset, kind: "keys" | "values" | "asKey", operation: string = kind): Dataset {
  return narrow(operation, [parent], () => stepOperator(kind));
}

export function step(parent: Dataset, kind: StepKind, callback: unknown, operation: string = kind): Dataset {
  return narrow(operation, [parent], () => stepOperator(kind, snapshot(checkUnary(operation, callback))));
}

export function keyForSorting(parent: Dataset, key: unknown): Dataset {
  return narrow("sortBy", [parent], () => stepOperator("keyBy", snapshot(checkUnary("sortBy", key, true))));
}

export interface PartitionOptions {
  /** Promises that every pair stays in the partition that its key belongs in. */
  readonly preservesPartitioning?: boolean;
}

export function mapPartitions(
  operation: "mapPartitions" | "mapPartitionsWithIndex" | "zipPartitions",
  parents: readonly Dataset[],
  callback: unknown,
  given: PartitionOptions = {},
): Dataset {
  return narrow(operation, parents, () => {
    const args = snapshot(checkFunction(callback));
    const keepsPartitioning = Boolean(checkOptions(given, ["preservesPartitioning"]).preservesPartitioning);
    const withIndex = operation === "mapPartitionsWithIndex";
    return operator("mapPartitions", { operation, withIndex, keepsPartitioning, isAsync: isAsync(callback) }, args);
  });
}

export function glom(parent: Dataset): Dataset {
  return narrow("glom", [parent], () => operator("glom"));
}

export function batched(parent: Dataset, size: number): Dataset {
  return narrow("batched", [parent], () => operator("batched", checkCount("the size of a batch", size, 1)));
}

export function zip(left: Dataset, right: Dataset): Dataset {
  return narrow("zip", [left, right], () => operator("zip"));
}

/** Where each part starts when they are laid end to end, and then where the last one ends. */
export function startsOf(sizes: readonly number[]): number[] {
  let end = 0;
  return [0, ...sizes.map((size) => (end += size))];
}

function numbered(parent: Dataset, starts: readonly number[] | undefined, stride: number): Layout {
  return partitionwise([parent], operator("zipWithNumbers", { starts, stride }));
}

export function zipWithUniqueId(parent: Dataset): Dataset {
  return parent.derive("zipWithUniqueId", () => numbered(parent, undefined, parent.numPartitions));
}

export function zipWithIndex(parent: Dataset): Dataset {
  return parent.derive("zipWithIndex", (origin) => {
    const partitions = Array.from({ length: Math.max(0, parent.numPartitions - 1) }, (_, index) => index);
    const dataset = partitions.length > 0 ? computedOnce(origin, parent) : parent;
    const job = { origin, dataset, sink: sink("count"), partitions, isRehearsal: true };
    return runJobThen(job, (sizes) => numbered(dataset, startsOf(sizes), 1));
  });
}
