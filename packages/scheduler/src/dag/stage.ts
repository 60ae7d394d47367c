import { invariant, type Job, type RddNode, type ShuffleDependency } from "@hibana/core";
import type { SinkCall } from "@hibana/task";
import { CommitPermits } from "../outputs/commit-permits.ts";
import type { Shuffle } from "../outputs/map-outputs.ts";
import type { TaskSet } from "../tasks/task-set.ts";
import type { Lineage } from "./lineage.ts";

function vacancies(slots: ArrayLike<unknown>): number[] {
  const positions: number[] = [];
  for (let position = 0; position < slots.length; position++) if (!slots[position]) positions.push(position);
  return positions;
}

export class ActiveJob {
  readonly id: number;
  readonly request: Job;
  /** The unfinished stages that it needs. */
  readonly stages = new Set<Stage>();
  /** Marks the positions in the request whose results were delivered. */
  readonly delivered: Uint8Array;
  remaining: number;
  resultBytes = 0;
  /** How often it has had to start over because a cached partition came out differently. */
  cacheChanges = 0;

  constructor(id: number, request: Job) {
    this.id = id;
    this.request = request;
    this.remaining = request.partitions.length;
    this.delivered = new Uint8Array(this.remaining);
  }
}

/** A stage exists from when a job finds its output missing until that output is whole, or no job needs it. */
abstract class StageBase {
  readonly rdd: RddNode;
  readonly sink: SinkCall;
  readonly operation: string;
  readonly callSite: string;
  readonly jobs = new Set<ActiveJob>();
  /** The stages that it waits for, and those that wait for it. */
  readonly parents = new Set<MapStage>();
  readonly children = new Set<Stage>();
  /** As it was when the stage was last planned. */
  lineage!: Lineage;
  /** Shuffles that its tasks have failed to read. */
  readonly missedShuffles = new Set<number>();
  /** The attempts whose results still count, oldest first. */
  sets: TaskSet[] = [];
  /** The latest of them, until it ends. */
  live: TaskSet | undefined;
  /** Attempts that ended in a fetch failure. */
  failedAttempts = 0;
  readonly commits = new CommitPermits();

  constructor(rdd: RddNode, end: Pick<Job, "sink" | "operation" | "callSite">) {
    this.rdd = rdd;
    this.sink = end.sink;
    this.operation = end.operation;
    this.callSite = end.callSite;
  }

  get label(): string {
    return `${this.operation} at ${this.callSite}`;
  }

  get isIndeterminate(): boolean {
    return this.rdd.determinism === "indeterminate";
  }

  /** The earliest job that needs it, which lends it a pool and a place in line. */
  get owner(): ActiveJob {
    let owner: ActiveJob | undefined;
    for (const job of this.jobs) if (!owner || job.id < owner.id) owner = job;
    invariant(owner, "a stage runs only for a job");
    return owner;
  }
}

export class MapStage extends StageBase {
  readonly kind = "map";
  readonly shuffle: Shuffle;

  constructor(dependency: ShuffleDependency, shuffle: Shuffle) {
    super(dependency.parent, dependency);
    this.shuffle = shuffle;
  }

  get id(): number {
    return this.shuffle.stageId;
  }

  nextAttempt(): number {
    return this.shuffle.attempts++;
  }

  partitionAt(position: number): number {
    return position;
  }

  missingPositions(): number[] {
    return vacancies(this.shuffle.outputs);
  }
}

export class ResultStage extends StageBase {
  readonly kind = "result";
  readonly job: ActiveJob;
  id = -1;
  private attempts = 0;

  constructor(job: ActiveJob) {
    super(job.request.rdd, job.request);
    this.job = job;
  }

  /** Whether results have left the scheduler's hands, so that the stage cannot start over. */
  get hasEffects(): boolean {
    return this.job.remaining < this.job.request.partitions.length || this.commits.everGranted;
  }

  nextAttempt(): number {
    return this.attempts++;
  }

  partitionAt(position: number): number {
    return this.job.request.partitions[position];
  }

  missingPositions(): number[] {
    return vacancies(this.job.delivered);
  }
}

export type Stage = MapStage | ResultStage;
