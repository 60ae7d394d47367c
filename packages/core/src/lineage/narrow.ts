import { type Compute, STEP_EXPORT, type StepKind } from "@hibana/task";
import * as Effect from "effect/Effect";
import { runJob, sink } from "../driver/jobs.ts";
import { checkFunction, checkOptions, checkUnary, isAsync, Misuse, now, snapshot } from "../driver/origin.ts";
import { type Determinism, oneToOne } from "../graph.ts";
import { type Dataset, type Layout, operator } from "./dataset.ts";

/** Each partition is computed from the same partition of every parent. */
export function partitionwise(parents: readonly Dataset[], compute: Compute, keepsKeys = false): Layout {
  const [{ numPartitions, partitioning }] = parents;
  const other = parents.find((parent) => parent.numPartitions !== numPartitions);
  if (other) {
    throw new Misuse(`the RDDs need equally many partitions, but have ${numPartitions} and ${other.numPartitions}.`);
  }
  const dependencies = parents.map(oneToOne);
  return { numPartitions, dependencies, compute, partitioning: keepsKeys ? partitioning : undefined };
}

/** For an operator whose records depend on the order of its input. */
export function orderSensitive(parents: readonly Dataset[], layout: Layout): Layout {
  const isStable = parents.every((parent) => parent.determinism === "determinate");
  const determinism: Determinism = isStable ? "determinate" : "indeterminate";
  return { ...layout, determinism };
}

const KEEPS_KEYS: readonly StepKind[] = ["filter", "mapValues", "flatMapValues"];

export function stepLayout(parent: Dataset, kind: StepKind, args?: Compute["args"]): Layout {
  const compute = { module: "@hibana/task", export: STEP_EXPORT, options: kind, args };
  return partitionwise([parent], compute, KEEPS_KEYS.includes(kind));
}

/** A step that calls no function of the user's. */
export function project(parent: Dataset, kind: "keys" | "values" | "asKey", operation: string = kind): Dataset {
  return parent.derive(operation, () => stepLayout(parent, kind));
}

export function step(parent: Dataset, kind: StepKind, callback: unknown, operation: string = kind): Dataset {
  const args = now(() => snapshot(checkUnary(operation, callback)));
  return parent.derive(operation, () => stepLayout(parent, kind, args()));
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
  const keepsKeys = now(() => checkOptions(given, ["preservesPartitioning"]).preservesPartitioning);
  const args = now(() => snapshot(checkFunction(callback)));
  const options = { operation, withIndex: operation === "mapPartitionsWithIndex" };
  const waits = isAsync(callback);
  const define = (): Layout => {
    const layout = partitionwise(parents, { ...operator("mapPartitions", options, args()), waits }, keepsKeys());
    return orderSensitive(parents, layout);
  };
  return parents[0].derive(operation, define, ...parents.slice(1));
}

export function glom(parent: Dataset): Dataset {
  return parent.derive("glom", () => orderSensitive([parent], partitionwise([parent], operator("glom"))));
}

export function zip(left: Dataset, right: Dataset): Dataset {
  return left.derive("zip", () => orderSensitive([left, right], partitionwise([left, right], operator("zip"))), right);
}

function numbered(parent: Dataset, starts: readonly number[] | undefined, stride: number): Layout {
  return orderSensitive([parent], partitionwise([parent], operator("zipWithNumbers", { starts, stride })));
}

export function zipWithUniqueId(parent: Dataset): Dataset {
  return parent.derive("zipWithUniqueId", () => numbered(parent, undefined, parent.numPartitions));
}

export function zipWithIndex(parent: Dataset): Dataset {
  return parent.derive("zipWithIndex", (origin) => {
    const partitions = Array.from({ length: Math.max(0, parent.numPartitions - 1) }, (_, index) => index);
    const counts = runJob<number>({ origin, dataset: parent, sink: sink("count"), partitions, isRehearsal: true });
    return Effect.map(counts, (sizes) => {
      const starts = [0];
      for (const size of sizes) starts.push(starts[starts.length - 1] + size);
      return numbered(parent, starts, 1);
    });
  });
}
