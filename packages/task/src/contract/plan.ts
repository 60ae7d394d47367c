import type { ModuleRef, ThreadSetup } from "@hibana/closure";
import type { OperatorCall } from "../plan/operators.ts";
import type { SinkCall } from "../plan/sinks.ts";
import type { StorageLevel } from "../storage-level.ts";
import { areCounts, type Endpoint, endpoint } from "./host.ts";

/** Code that a thread runs: an `Operator` for a dataset, or a `Sink` at the end of a stage. */
export type Compute = OperatorCall | SinkCall;

/** From the first index, up to the second. */
export type IndexRange = readonly [from: number, to: number];

/** Some reducers' blocks, from all maps or some. */
export interface ShuffleSlice {
  readonly reducers: IndexRange;
  readonly maps?: IndexRange | undefined;
}

/** What the partitions after a shuffle read: all the same slice, or one each. */
export type ShuffleReads = ShuffleSlice | readonly ShuffleSlice[];

export function sliceAt(reads: ShuffleReads | undefined, partition: number): ShuffleSlice {
  if (!reads) return { reducers: [partition, partition + 1] };
  return "reducers" in reads ? reads : reads[partition];
}

export function isInRange(index: number, range: IndexRange | undefined): boolean {
  return !range || (index >= range[0] && index < range[1]);
}

export type PlanInput =
  | { readonly kind: "narrow"; readonly rddId: number }
  | { readonly kind: "shuffle"; readonly shuffleId: number; readonly reads?: ShuffleReads | undefined };

export interface PlanNode {
  readonly rddId: number;
  readonly compute: OperatorCall;
  readonly inputs: readonly PlanInput[];
  readonly level: StorageLevel | undefined;
  /** Whether a partition may hold other records when it is computed again. */
  readonly mayDiffer: boolean;
  /** Whether this node or a narrow ancestor may yield promises. */
  readonly waits: boolean;
  /** Set every so often in a long lineage: the node is computed on a fresh stack. */
  readonly detached: boolean;
}

/** A stage's lineage, back to the nearest shuffles, as a flat table. */
export interface StagePlan {
  /** The stage's own dataset comes first. Ancestors far behind a persisted one are left out until they are needed. */
  readonly nodes: readonly PlanNode[];
  readonly sink: SinkCall;
  /** How much freed memory a thread may keep for reuse. */
  readonly spareBytes: number;
  /** Everything that the lineage takes by reference, with the part that was left out. */
  readonly modules: readonly ModuleRef[];
  readonly setup: ThreadSetup;
}

/** A dataset in a stage that is running. */
interface InPlan {
  readonly planKey: string;
  readonly rddId: number;
}

/** Served by the driver: more of the table, starting from this dataset. */
export const GetLineage: Endpoint<InPlan, readonly PlanNode[] | undefined> = endpoint("plans.lineage");

/** Served by the driver: a source's `partitionData`. */
export const GetPartitionData: Endpoint<InPlan & { readonly index: number }, unknown> = endpoint(
  "plans.data",
  ({ index }) => areCounts(index),
);

/** Keys of the driver's shared objects. */
export const objectKeys = {
  broadcast: (id: number): string => `broadcast:${id}`,
  class: (id: string): string => `class/${id}`,
} as const;
