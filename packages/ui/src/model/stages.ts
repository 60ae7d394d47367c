import type { EventOf, StageInfo, TaskInfo } from "@hibana/core";
import { cached } from "@hibana/runtime";
import { emptyMetrics } from "@hibana/task";
import { Failures } from "./failures.ts";
import { noTasks, type StageSummary, stageKey } from "./run.ts";
import { Tally } from "./tally.ts";
import { TaskTable } from "./tasks.ts";
import { keepLatest, type WatchedTables } from "./watched-tables.ts";

const FIRST_CAPACITY = 16_384;

export interface TaskChunk {
  readonly stage: string;
  readonly rows: Uint8Array;
}

export interface StageLimits {
  readonly stages: number;
  readonly tasks: number;
  /** Live pages need the rows of tasks to stay after the history has taken them. */
  readonly keepsRows: boolean;
}

/** A stage attempt as the driver holds it. */
export class OpenStage {
  readonly summary: StageSummary;
  readonly running = new Map<number, TaskInfo>();
  table: TaskTable | undefined;
  /** How many of the table's rows the history has. */
  taken = 0;
  isStale = false;
  private kinds: Failures | undefined;
  private readonly tallies = new Map<string, Tally>();

  constructor(summary: StageSummary) {
    this.summary = summary;
  }

  tallyOf(executorId: string): Tally {
    return cached(this.tallies, executorId, () => new Tally(executorId, this.summary));
  }

  get failures(): Failures {
    this.kinds ??= new Failures(this.summary);
    return this.kinds;
  }
}

/** The stage attempts of a run and the rows of their tasks, within limits. */
export class Stages {
  private readonly tables: WatchedTables;
  private readonly limits: StageLimits;
  private readonly byKey = new Map<string, OpenStage>();
  private readonly latest = new Map<number, OpenStage>();
  private readonly withRows = new Set<OpenStage>();
  private readonly untaken = new Set<OpenStage>();
  private readonly stale = new Set<OpenStage>();
  private rows = 0;
  private readonly retire: (key: string) => void;

  constructor(tables: WatchedTables, limits: StageLimits, onDrop: (stage: StageSummary) => void) {
    this.tables = tables;
    this.limits = limits;
    this.retire = keepLatest(limits.stages, (key) => {
      const stage = this.byKey.get(key);
      if (stage) onDrop(stage.summary);
      this.forget(key);
    });
  }

  submit({ stageAttempt: attempt, jobIds, pool, numTasks, time }: EventOf<"StageSubmitted">, info: StageInfo): string {
    const key = stageKey(info.stageId, attempt);
    this.forget(key);
    const stage = new OpenStage({
      key,
      info,
      attempt,
      jobIds: [...jobIds],
      pool,
      numTasks,
      status: "running",
      startTime: time,
      endTime: undefined,
      tasks: noTasks(),
      totals: emptyMetrics(),
      executorIds: [],
      failures: [],
      running: [],
      rows: 0,
      reason: undefined,
    });
    this.byKey.set(key, stage);
    this.latest.set(info.stageId, stage);
    this.tables.set("stages", key, stage.summary);
    return key;
  }

  end({ stageId, stageAttempt, status, time }: EventOf<"StageEnded">, reason: string | undefined): void {
    const stage = this.change(stageId, stageAttempt);
    if (!stage) return;
    Object.assign(stage.summary, { status, reason, endTime: time });
    if (status === "failed") stage.failures.blame(reason ?? "");
    this.retire(stage.summary.key);
  }

  runningAttempt(stageId: number): StageSummary | undefined {
    const summary = this.latest.get(stageId)?.summary;
    return summary?.status === "running" ? summary : undefined;
  }

  /** Finds a stage in order to change it. */
  change(stageId: number, attempt: number): OpenStage | undefined {
    const latest = this.latest.get(stageId);
    const stage = latest?.summary.attempt === attempt ? latest : this.byKey.get(stageKey(stageId, attempt));
    if (stage && !stage.isStale) {
      stage.isStale = true;
      this.stale.add(stage);
    }
    return stage;
  }

  addRow(stage: OpenStage, event: EventOf<"TaskEnded">, executor: number, failure: number): void {
    const { keepsRows, tasks } = this.limits;
    const takesRows = this.tables.isWatched;
    if (!(keepsRows || takesRows) || (this.rows >= tasks && !this.makeRoom())) return;
    stage.table ??= new TaskTable(Math.min(stage.summary.numTasks, FIRST_CAPACITY));
    if (takesRows && stage.table.length === stage.taken) this.untaken.add(stage);
    if (stage.summary.rows++ === 0) this.withRows.add(stage);
    stage.table.add(event, executor, failure);
    this.rows++;
  }

  tableOf(key: string): TaskTable {
    return this.byKey.get(key)?.table ?? new TaskTable();
  }

  takeChunks(): TaskChunk[] {
    const chunks = Array.from(this.untaken, (stage) => {
      const table = stage.table as TaskTable;
      const rows = table.bytes(stage.taken);
      if (this.limits.keepsRows) stage.taken = table.length;
      else stage.table = undefined;
      return { stage: stage.summary.key, rows };
    });
    this.untaken.clear();
    return chunks;
  }

  settle(): void {
    for (const stage of this.stale) {
      stage.isStale = false;
      stage.summary.running = [...stage.running.values()];
      this.tables.touch("stages", stage.summary.key);
    }
    this.stale.clear();
  }

  /** The oldest ended stage gives up its rows. Its totals stay. */
  private makeRoom(): boolean {
    const oldest = this.withRows.values().find(({ summary }) => summary.status !== "running");
    if (oldest) this.dropRows(oldest);
    return oldest !== undefined;
  }

  private dropRows(stage: OpenStage): void {
    this.rows -= stage.summary.rows;
    stage.summary.rows = 0;
    stage.table = undefined;
    stage.taken = 0;
    this.withRows.delete(stage);
    this.untaken.delete(stage);
    this.tables.touch("stages", stage.summary.key);
  }

  private forget(key: string): void {
    const stage = this.byKey.get(key);
    if (!stage) return;
    this.dropRows(stage);
    this.byKey.delete(key);
    this.stale.delete(stage);
    if (this.latest.get(stage.summary.info.stageId) === stage) this.latest.delete(stage.summary.info.stageId);
    this.tables.drop("stages", key);
  }
}
