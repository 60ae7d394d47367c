import type { ModuleRef, Shipment } from "@hibana/closure";
import type { StorageLevel } from "../storage-level.ts";

/** Code that a thread runs: an `Operator` for a dataset, or a `Sink` at the end of a stage. */
export interface Compute extends ModuleRef {
  /** Plain data from the engine. */
  readonly options?: unknown;
  /** The user's functions and values, as they were when the operator was called. */
  readonly args?: Shipment | undefined;
  /** Whether its cursor may yield promises. */
  readonly waits?: boolean | undefined;
}

export type PlanInput =
  { readonly kind: "narrow"; readonly rddId: number } | { readonly kind: "shuffle"; readonly shuffleId: number };

export interface PlanNode {
  readonly rddId: number;
  readonly compute: Compute;
  readonly inputs: readonly PlanInput[];
  readonly level: StorageLevel | undefined;
  /** Whether this node or a narrow ancestor may yield promises. */
  readonly waits: boolean;
  /** Set every so often in a long lineage: the node is computed on a fresh stack. */
  readonly detached: boolean;
}

/** A stage's lineage, back to the nearest shuffles, as a flat table. */
export interface StagePlan {
  /** The stage's own dataset comes first. Ancestors far behind a persisted one are left out until they are needed. */
  readonly nodes: readonly PlanNode[];
  readonly sink: Compute;
  /** How much freed memory a thread may keep for reuse. */
  readonly spareBytes: number;
  /** Everything that the lineage takes by reference, with the part that was left out. */
  readonly modules: readonly ModuleRef[];
}

/** Keys of the driver's shared objects. */
export const objectKeys = {
  /** More of the table: `PlanNode[]`, starting from this dataset. */
  lineage: (planKey: string, rddId: number): string => `${planKey}/${rddId}`,
  partitionData: (rddId: number, partition: number): string => `data:${rddId}/${partition}`,
  broadcast: (id: number): string => `broadcast:${id}`,
  class: (id: string): string => `class/${id}`,
} as const;

/** In place of an export, marks a per-record operator, which is fused with its neighbours. Its options are its kind. */
export const STEP_EXPORT = "#step";
