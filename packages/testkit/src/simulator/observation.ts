import type { HibanaError, Job, Policy, RddNode, Settings } from "@hibana/core";
import type { Command, Input, Scheduler } from "@hibana/scheduler";
import type { TaskLaunch } from "@hibana/task";
import type { BlockTable } from "./block-table.ts";
import type { Dataset } from "./datasets.ts";
import type { Fault, Scenario } from "./scenario.ts";

/** One step of the scheduler. */
export interface SchedulerStep {
  readonly _tag: "Step";
  readonly time: number;
  readonly input: Input;
  readonly commands: readonly Command[];
}

export interface CommitAsked {
  readonly _tag: "CommitAsked";
  readonly time: number;
  readonly launch: TaskLaunch;
  readonly granted: boolean;
}

export interface FaultBegan {
  readonly _tag: "FaultBegan";
  readonly time: number;
  readonly fault: Fault;
}

export type Observation = SchedulerStep | CommitAsked | FaultBegan;

export interface SimulatedJob {
  readonly id: number;
  readonly request: Job & { readonly rdd: Dataset };
  readonly saves: boolean;
  /** The job that is run on fresh datasets once every fault is over. */
  readonly isProbe: boolean;
  readonly submittedAt: number;
  endedAt?: number;
  error?: HibanaError | undefined;
  /** Encoded records, by position in the request. */
  readonly results: Uint8Array[];
  /** Committed output files, by partition. */
  readonly files: Map<number, readonly number[]>;
}

/** A simulation, as invariants see it. */
export interface Run {
  readonly scenario: Scenario;
  readonly settings: Settings;
  readonly policy: Policy;
  /** The real state machine. Read it, but do not step it. */
  readonly scheduler: Scheduler;
  readonly blocks: BlockTable;
  /** By job id. */
  readonly jobs: readonly SimulatedJob[];
  /** The plans that have been published and not withdrawn. */
  readonly plans: ReadonlyMap<string, unknown>;
}

/** Watches one run, and throws when it sees something wrong. */
export interface Watcher {
  /** Called in the middle of a step, as a stage attempt that ends with this dataset begins. */
  stageStarting?(rdd: RddNode): void;
  afterStep?(step: SchedulerStep): void;
  commitAsked?(ask: CommitAsked): void;
  faultBegan?(fault: FaultBegan): void;
  /** Called once nothing more can happen, or the run has gone on far longer than it should. */
  atEnd?(): void;
}

export interface Invariant {
  readonly name: string;
  watch(run: Run): Watcher;
}
