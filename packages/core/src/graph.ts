import type {
  Comparison,
  Needs,
  OperatorCall,
  Partitioner,
  Routing,
  ShuffleReads,
  SinkCall,
  Snapshot,
  StorageLevel,
} from "@hibana/task";
import type * as Effect from "effect/Effect";
import type { Origin } from "./driver/origin.ts";

/**
 * Whether computing a partition again gives the same records in the same order, the same records in any order, or
 * perhaps other records (as when an order-sensitive operator reads an unordered parent).
 */
export type Determinism = "determinate" | "unordered" | "indeterminate";

export interface Location {
  readonly host: string;
  readonly executorId?: string | undefined;
}

/** Which records are in which partition. Equal identities mean that equal keys share a partition index. */
export interface Partitioning {
  readonly numPartitions: number;
  readonly identity: unknown;
  /** How a shuffle puts other records into the same layout. */
  readonly routing: Routing;
  readonly custom?: Snapshot<Partitioner> | undefined;
  /** `undefined` if only tasks can tell. */
  partitionOf(key: unknown): number | undefined;
}

/** Each partition reads a few known partitions of the parent, in the same task. */
export interface NarrowDependency {
  readonly kind: "narrow";
  readonly parent: RddNode;
  parentPartitions(partition: number): readonly number[];
}

/** Partition `i` reads what every partition of the parent wrote for reducer `i`. Stages are cut here. */
export interface ShuffleDependency extends Origin {
  readonly kind: "shuffle";
  readonly parent: RddNode;
  readonly shuffleId: number;
  readonly numReducers: number;
  /** What the map tasks do with the parent's records. */
  readonly sink: SinkCall;
  /** What each partition reads, if not its own reducer. */
  readonly reads?: ShuffleReads | undefined;
  /** For one job's plan: the shuffle that it stands in for, and what keeps this writing of it alive. */
  readonly original?: ShuffleDependency | undefined;
  readonly version?: object | undefined;
}

export type Dependency = NarrowDependency | ShuffleDependency;

/**
 * A dataset, as the engine sees it: a number of partitions, the parents that they come from, and how to compute one.
 * It may also say how its keys are partitioned and where each partition is best computed. Nothing else is needed to
 * schedule it, or to rebuild any partition that is lost.
 */
export interface RddNode extends Origin, SourceSpec {
  readonly id: number;
  /** From `setName`. */
  readonly name: string | undefined;
  /** A checkpoint empties these, between jobs or during others. */
  readonly dependencies: readonly Dependency[];
  readonly partitioning: Partitioning | undefined;
  /** `undefined` unless it is persisted. */
  readonly level: StorageLevel | undefined;
  /** Each change of level drops what was kept. */
  readonly levelChanges?: number;
  readonly determinism: Determinism;
  /** For a node of one job's plan: the dataset that it stands in for, and what the planner has to say of it. */
  readonly original?: RddNode | undefined;
  readonly notes?: readonly string[] | undefined;
}

export interface NarrowedSource extends Pick<SourceSpec, "compute" | "partitionData"> {
  /** Whether a partition is known to have no records. */
  readonly isEmptyAt?: ((partition: number) => boolean) | undefined;
  /** What it will not open, in words. */
  readonly skipped?: string | undefined;
  /** Looks into files that it is unsure of. Narrowing again after that may skip more, or refuse a comparison. */
  readonly look?: Effect.Effect<void> | undefined;
}

/** A dataset with no parents. */
export interface SourceSpec {
  readonly numPartitions: number;
  readonly compute: OperatorCall;
  /** Its size, roughly. */
  readonly bytes?: number | undefined;
  /** Plain data for one partition, which its task fetches with `partitionData(operation)`. A cluster carries no other. */
  readonly partitionData?: ((partition: number) => Uint8Array | string | readonly object[]) | undefined;
  readonly preferredLocations?: ((partition: number) => readonly Location[]) | undefined;
  /** The folders that its records came from, if they are read from files. */
  readonly folders?: readonly string[] | undefined;
  /** Whether its records are lines of text, and enough of them to repay planning. */
  readonly hasLines?: boolean | undefined;
  /** Whether folders were left unlisted, for the sake of one filter. */
  readonly isPartial?: boolean | undefined;
  /** For a table: the same partitions, with only what a job needs. With `opensAll`, no file is skipped by name. */
  readonly narrow?:
    | ((needs: Needs, comparisons: readonly Comparison[], opensAll?: boolean) => NarrowedSource)
    | undefined;
}

const samePartition = (partition: number): readonly number[] => [partition];

export function oneToOne(parent: RddNode): NarrowDependency {
  return { kind: "narrow", parent, parentPartitions: samePartition };
}

export function isOneToOne(dependency: Dependency): boolean {
  return dependency.kind === "narrow" && dependency.parentPartitions === samePartition;
}

/** The child's partitions from `start` on are the parent's, in order. */
export function rangeDependency(parent: RddNode, start: number): NarrowDependency {
  return {
    kind: "narrow",
    parent,
    parentPartitions: (partition) =>
      partition >= start && partition < start + parent.numPartitions ? [partition - start] : [],
  };
}
