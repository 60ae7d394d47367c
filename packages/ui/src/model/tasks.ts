import type { EventOf, Locality, TaskInfo } from "@hibana/core";
import type { TaskMetrics } from "@hibana/task";

// Tasks are rows of numbers, so that recording one allocates nothing and 100,000 load as a few blocks of bytes.
// The order of columns, statuses and localities is part of the history's format.

export const COLUMNS = [
  ...["taskId", "partition", "attempt", "executor", "status", "locality", "speculative", "failure"],
  ...["startTime", "endTime", "runMs", "inputBytes", "inputRecords", "outputBytes", "outputRecords"],
  ...["shuffleReadBytes", "shuffleReadRecords", "shuffleWriteBytes", "shuffleWriteRecords"],
  ...["fetchWaitMs", "spilledBytes", "peakMemoryBytes"],
] as const;
export const STATUSES = [
  "succeeded",
  "failed",
  "fetchFailed",
  "commitDenied",
  "killed",
  "executorLost",
  "running",
  "lost",
] as const;
export const LOCALITIES: readonly Locality[] = ["process", "node", "none", "rack", "any"];

export type Column = (typeof COLUMNS)[number];
export type TaskState = (typeof STATUSES)[number];

const WIDTH = COLUMNS.length;
const OFFSETS = Object.fromEntries(COLUMNS.map((name, offset) => [name, offset])) as Record<Column, number>;

type Ending = Pick<EventOf<"TaskEnded">, "time" | "metrics"> & { readonly task: TaskInfo; readonly status: TaskState };

export class TaskTable {
  length = 0;
  private cells: Float64Array;

  constructor(capacity = 0) {
    this.cells = new Float64Array(capacity * WIDTH);
  }

  static fromBytes(chunks: readonly Uint8Array[], spare = 0): TaskTable {
    const rows = chunks.reduce((sum, chunk) => sum + chunk.length, 0) / (WIDTH * 8);
    const table = new TaskTable(rows + spare);
    const bytes = new Uint8Array(table.cells.buffer);
    let offset = 0;
    for (const chunk of chunks) {
      bytes.set(chunk, offset);
      offset += chunk.length;
    }
    table.length = rows;
    return table;
  }

  /** A view of the rows from `first` on. */
  bytes(first = 0): Uint8Array {
    return new Uint8Array(this.cells.buffer, first * WIDTH * 8, (this.length - first) * WIDTH * 8);
  }

  get(row: number, column: Column): number {
    return this.cells[row * WIDTH + OFFSETS[column]];
  }

  status(row: number): TaskState {
    return STATUSES[this.get(row, "status")];
  }

  column(column: Column): Float64Array {
    const values = new Float64Array(this.length);
    const offset = OFFSETS[column];
    for (let row = 0; row < values.length; row++) values[row] = this.cells[row * WIDTH + offset];
    return values;
  }

  add({ task, status, time, metrics }: Ending, executor: number, failure: number): void {
    const at = this.length++ * WIDTH;
    if (at === this.cells.length) {
      const larger = new Float64Array(Math.max(4 * WIDTH, at * 2));
      larger.set(this.cells);
      this.cells = larger;
    }
    const { cells } = this;
    cells[at] = task.taskId;
    cells[at + 1] = task.partition;
    cells[at + 2] = task.attemptNumber;
    cells[at + 3] = executor;
    cells[at + 4] = STATUSES.indexOf(status);
    cells[at + 5] = LOCALITIES.indexOf(task.locality);
    cells[at + 6] = Number(task.speculative);
    cells[at + 7] = failure;
    cells[at + 8] = task.startTime;
    cells[at + 9] = time;
    cells[at + 10] = metrics ? metrics.runMs : time - task.startTime;
    if (!metrics) return;
    cells[at + 11] = metrics.inputBytes;
    cells[at + 12] = metrics.inputRecords;
    cells[at + 13] = metrics.outputBytes;
    cells[at + 14] = metrics.outputRecords;
    cells[at + 15] = metrics.shuffleReadBytes;
    cells[at + 16] = metrics.shuffleReadRecords;
    cells[at + 17] = metrics.shuffleWriteBytes;
    cells[at + 18] = metrics.shuffleWriteRecords;
    cells[at + 19] = metrics.fetchWaitMs;
    cells[at + 20] = metrics.spilledBytes;
    cells[at + 21] = metrics.peakMemoryBytes;
  }
}

export function addMetrics(totals: TaskMetrics, metrics: TaskMetrics): void {
  totals.runMs += metrics.runMs;
  totals.inputBytes += metrics.inputBytes;
  totals.inputRecords += metrics.inputRecords;
  totals.skippedRecords += metrics.skippedRecords;
  totals.outputBytes += metrics.outputBytes;
  totals.outputRecords += metrics.outputRecords;
  totals.shuffleReadBytes += metrics.shuffleReadBytes;
  totals.shuffleReadRecords += metrics.shuffleReadRecords;
  totals.shuffleWriteBytes += metrics.shuffleWriteBytes;
  totals.shuffleWriteRecords += metrics.shuffleWriteRecords;
  totals.fetchWaitMs += metrics.fetchWaitMs;
  totals.spilledBytes += metrics.spilledBytes;
  totals.peakMemoryBytes = Math.max(totals.peakMemoryBytes, metrics.peakMemoryBytes);
}
