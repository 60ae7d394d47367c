import type { Ending, EndStatus, EventError, EventOf, ExecutorInfo, StageInfo, TaskInfo } from "@hibana/core";
import type { TaskMetrics } from "@hibana/task";
import type { TaskTable } from "./tasks.ts";

// What is known about one run of an application. It is plain data, the same for a live run and for a recorded one.

/** `lost` is for what was still running when its driver died. */
export type Status = "running" | "lost" | Ending["status"];

export interface Timed {
  status: Status;
  readonly startTime: number;
  endTime: number | undefined;
}

export interface AppSummary extends Timed {
  readonly id: string;
  readonly name: string;
  readonly master: string;
  readonly runtime: string;
  readonly host: string;
  readonly pid: number;
  /** What tells its process from any other with that id. 0.1.0 did not record it. */
  readonly process?: { readonly scope: string; readonly started: string | undefined };
  /** Why it ended, unless it succeeded. */
  reason?: string | undefined;
  /** The time that all this is as of. */
  updateTime: number;
  /** When the driver last gave news, for a run that is read from the history while it runs. */
  readonly heardTime?: number;
  readonly jobs: Record<"running" | EndStatus, number>;
  readonly tasks: TaskCounts;
  readonly totals: TaskMetrics;
  /** Why tasks have no core, while that is so. */
  waiting: string | undefined;
  targetExecutors: number | undefined;
}

export type TaskCounts = Record<"running" | "succeeded" | "failed" | "killed", number>;

export interface JobSummary extends Timed {
  readonly id: number;
  readonly operation: string;
  readonly callSite: string;
  readonly pool: string | undefined;
  readonly group: string | undefined;
  readonly plan: StageInfo[];
  /** The keys of the stage attempts that ran for it. */
  readonly stages: string[];
  /** The tasks of those attempts that have since been dropped. */
  dropped?: { readonly tasks: TaskCounts; unfinished: number };
  error: EventError | undefined;
  /** The error as the terminal would give it. */
  report?: string;
}

/** An action that failed, or was cancelled, outside any job: as its input was listed, say, or its output committed. */
export interface ActionSummary {
  readonly id: number;
  readonly operation: string;
  readonly callSite: string;
  readonly group: string | undefined;
  readonly status: "failed" | "cancelled";
  readonly time: number;
  readonly report: string;
}

/** One way in which a stage's tasks failed, with the first task that did. */
export interface Failure extends EventError {
  readonly task: TaskInfo;
  /** The line of the user's that threw it. */
  readonly site: string | undefined;
  count: number;
}

/** One attempt at a stage. */
export interface StageSummary extends Timed {
  readonly key: string;
  readonly info: StageInfo;
  readonly attempt: number;
  readonly jobIds: number[];
  readonly pool: string;
  readonly numTasks: number;
  readonly tasks: TaskCounts;
  readonly totals: TaskMetrics;
  /** Task rows refer to these two by position. */
  readonly executorIds: string[];
  readonly failures: Failure[];
  /** The position of the failure that ended the stage, and the task that had it last. */
  fatal?: { readonly failure: number; readonly task: TaskInfo };
  running: TaskInfo[];
  /** How many of its tasks are remembered one by one. */
  rows: number;
  reason: string | undefined;
}

export interface ExecutorSummary extends Omit<ExecutorInfo, "cores"> {
  cores: number;
  /** The most that it has ever had. */
  mostCores: number;
  readonly startTime: number;
  endTime: number | undefined;
  reason: string | undefined;
  excludedUntil: number | undefined;
  readonly tasks: TaskCounts;
  readonly totals: TaskMetrics;
}

export type Tier = "memory" | "disk" | "offHeap";

export interface DatasetSummary {
  readonly id: number;
  readonly name: string;
  readonly callSite: string;
  readonly level: string;
  readonly numPartitions: number;
  readonly cachedPartitions: number;
  readonly copies: ReadonlyArray<{ readonly executorId: string; blocks: number } & Record<Tier, number>>;
}

export interface Entries {
  jobs: JobSummary;
  actions: ActionSummary;
  stages: StageSummary;
  executors: ExecutorSummary;
  datasets: DatasetSummary;
  pools: Omit<EventOf<"PoolActivated">, "_tag" | "time">;
  /** Each setting as it was written. A secret's value is never kept. */
  settings: string;
  /** Under "", every default that was in force. Under "meanings", what plugins' settings mean. */
  defaults: Readonly<Record<string, string>>;
  /** The text of the user's code, by call site. */
  sources: string;
  /** The end of what each executor printed. */
  logs: string;
}

export type Kind = keyof Entries;
export type Tables = { readonly [Name in Kind]: Map<string, Entries[Name]> };

export interface Run extends Tables {
  readonly app: AppSummary;
  /** The stage's ended tasks. */
  tasksOf(stage: StageSummary): Promise<TaskTable>;
}

/** Where pages get their runs: from the running application, or from the history. */
export interface Runs {
  list(): Promise<AppSummary[]>;
  open(id: string): Promise<Run | undefined>;
}

export function emptyTables(): Tables {
  return {
    jobs: new Map(),
    actions: new Map(),
    stages: new Map(),
    executors: new Map(),
    datasets: new Map(),
    pools: new Map(),
    settings: new Map(),
    defaults: new Map(),
    sources: new Map(),
    logs: new Map(),
  };
}

export function noTasks(): TaskCounts {
  return { running: 0, succeeded: 0, failed: 0, killed: 0 };
}

export function stageKey(stageId: number, attempt: number): string {
  return `${stageId}.${attempt}`;
}

export function stageName({ info, attempt }: StageSummary): string {
  return `Stage ${info.stageId}${attempt > 0 ? `, retry ${attempt}` : ""}`;
}

/** So far, if it has not ended. */
export function elapsed(span: Pick<Timed, "startTime" | "endTime">, app: AppSummary): number {
  return Math.max(0, (span.endTime ?? app.updateTime) - span.startTime);
}

export function stagesOf(run: Run, job: JobSummary): StageSummary[] {
  return job.stages.flatMap((key) => run.stages.get(key) ?? []);
}
