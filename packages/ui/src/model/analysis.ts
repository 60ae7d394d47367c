import { bytes, count, duration, plural, shorten } from "../format.ts";
import { headline } from "../terminal/report.ts";
import { fatalOf } from "./failures.ts";
import type { Run, StageSummary } from "./run.ts";
import { type Column, STATUSES, TaskTable } from "./tasks.ts";

/** Something that a stage's owner should know, in words. */
export interface Finding {
  readonly kind: "failure" | "retry" | "skew" | "straggler" | "spill" | "fetchWait" | "tinyTasks";
  readonly stage: string;
  readonly text: string;
  readonly advice: string;
  /** The task that shows it best. */
  readonly taskId?: number;
}

export interface Distribution {
  readonly column: Column;
  /** The least, the quartiles and the most. */
  readonly quantiles: readonly number[];
  /** How many tasks fall in each of equal steps from 0 to the most. */
  readonly histogram: readonly number[];
}

const BINS = 30;
/** A task stands out when it is this many times the median. */
const OUTLIER = 3;
/** Less than this may be no more than a thread warming up. */
const NOTICEABLE_MS = 500;
const NOTICEABLE_RECORDS = 10_000;
const SUCCEEDED = STATUSES.indexOf("succeeded");

/** The stage's tasks, with those that are still running as they stand now, or stood when the run ended. */
export async function allTasks(run: Run, stage: StageSummary): Promise<TaskTable> {
  const running = stage.running;
  const ended = await run.tasksOf(stage);
  if (running.length === 0) return ended;
  const table = TaskTable.fromBytes([ended.bytes()], running.length);
  const status = run.app.status === "running" ? "running" : run.app.status === "lost" ? "lost" : "killed";
  for (const task of running) {
    const time = Math.max(task.startTime, run.app.updateTime);
    table.add({ task, status, time, metrics: undefined }, stage.executorIds.indexOf(task.executorId), -1);
  }
  return table;
}

function sortedSuccesses(tasks: TaskTable, column: Column): Float64Array {
  const statuses = tasks.column("status");
  return tasks
    .column(column)
    .filter((_, row) => statuses[row] === SUCCEEDED)
    .sort();
}

function quantile(sorted: Float64Array, fraction: number): number {
  return sorted[Math.max(0, Math.ceil(sorted.length * fraction) - 1)] ?? 0;
}

export function distributionOf(tasks: TaskTable, column: Column): Distribution {
  const sorted = sortedSuccesses(tasks, column);
  const most = quantile(sorted, 1);
  const histogram = new Array<number>(BINS).fill(0);
  for (const value of sorted) histogram[most > 0 ? Math.min(BINS - 1, Math.floor((value / most) * BINS)) : 0]++;
  return { column, quantiles: [0, 0.25, 0.5, 0.75, 1].map((fraction) => quantile(sorted, fraction)), histogram };
}

function against(value: number, median: number, show: (value: number) => string): string {
  if (median <= 0) return "while the median task read none";
  return `${count(value / median)} times the median of ${show(median)}`;
}

function highest(values: Float64Array, isEligible: (row: number) => boolean): number {
  let best = -1;
  for (let row = 0; row < values.length; row++) {
    if ((best < 0 || values[row] > values[best]) && isEligible(row)) best = row;
  }
  return best;
}

type Found = Omit<Finding, "stage"> | undefined;

function adviceOnKeys({ rdds }: StageSummary["info"]): string {
  const cause = "A few keys hold most of the records.";
  if (!rdds.some(({ operation }) => /join$|^subtract/i.test(operation)))
    return `${cause} Combine before the shuffle, with reduceByKey or aggregateByKey.`;
  return `${cause} A join's partition is split if those keys are on its larger side, the functions after it are pure, and nothing in the stage depends on its partitions.`;
}

function skew({ totals, info }: StageSummary, tasks: TaskTable): Found {
  const isShuffled = totals.shuffleReadRecords >= totals.inputRecords;
  const column = isShuffled ? "shuffleReadRecords" : "inputRecords";
  const sorted = sortedSuccesses(tasks, column);
  const [median, most] = [quantile(sorted, 0.5), quantile(sorted, 1)];
  if (most < OUTLIER * median || most - median < NOTICEABLE_RECORDS) return undefined;
  const row = highest(tasks.column(column), (row) => tasks.status(row) === "succeeded");
  const took = duration(tasks.get(row, "runMs"));
  return {
    kind: "skew",
    taskId: tasks.get(row, "taskId"),
    text: `Partition ${tasks.get(row, "partition")} is skewed: it read ${plural(most, "record")}, ${against(most, median, count)}, and took ${took}.`,
    advice: isShuffled
      ? adviceOnKeys(info)
      : info.rdds.some(({ cached }) => cached)
        ? "The cached partitions are uneven. Call repartition before cache or persist."
        : "The input is uneven, as when a large compressed file cannot be split. Call repartition after reading it.",
  };
}

function straggler(stage: StageSummary, tasks: TaskTable, skewedTaskId: number | undefined): Found {
  const successes = sortedSuccesses(tasks, "runMs");
  const median = quantile(successes, 0.5);
  const threshold = Math.max(OUTLIER * median, median + NOTICEABLE_MS);
  const times = tasks.column("runMs");
  const isSlow = (row: number): boolean =>
    times[row] >= threshold && tasks.get(row, "taskId") !== skewedTaskId && tasks.status(row) !== "failed";
  const row = highest(times, isSlow);
  if (row < 0 || successes.length === 0) return undefined;
  const slow = [...times.keys().filter(isSlow)];
  const executor = tasks.get(row, "executor");
  const name = stage.executorIds[executor];
  const isOneExecutor =
    slow.length > 2 && stage.executorIds.length > 1 && slow.every((other) => tasks.get(other, "executor") === executor);
  const took = { running: "has run for", succeeded: "took" }[tasks.status(row) as string] ?? "was stopped after";
  const others = slow.length > 1 ? ` In all, ${plural(slow.length, "task")} took over ${duration(threshold)}.` : "";
  return {
    kind: "straggler",
    taskId: tasks.get(row, "taskId"),
    text: `Partition ${tasks.get(row, "partition")} is a straggler: it ${took} ${duration(times[row])} on executor ${name}, against a median of ${duration(median)}.${others}`,
    advice: isOneExecutor
      ? `All the slow tasks ran on executor ${name}. Check its machine, or set speculation to true.`
      : "Look in it for records that are costly to process, or for a slow call to another service.",
  };
}

function failure(stage: StageSummary): Found {
  const fatal = fatalOf(stage);
  const shown = fatal ?? stage.failures[0];
  if (!shown) return undefined;
  const [{ task, site }, attempts] = [shown, plural(stage.tasks.failed, "attempt")];
  const error = shorten(headline(shown).split("\n")[0], 300);
  const fate = fatal ? `In all, ${attempts} failed.` : stage.status === "succeeded" && "Retries got past it.";
  return {
    kind: fatal ? "failure" : "retry",
    taskId: task.taskId,
    text: fatal
      ? `Partition ${task.partition} ended the stage: ${error}`
      : `${attempts} failed, the first in partition ${task.partition}: ${error}`,
    advice: [site && `It was thrown at ${site}.`, fate].filter(Boolean).join(" "),
  };
}

function fromTotals({ totals, tasks }: StageSummary): Array<Found | false> {
  return [
    totals.spilledBytes > 0 && {
      kind: "spill",
      text: `Tasks ran short of memory and spilled ${bytes(totals.spilledBytes)} to disk.`,
      advice: "Use more partitions, or raise executor.memory.",
    },
    totals.fetchWaitMs > Math.max(NOTICEABLE_MS, totals.runMs / 3) && {
      kind: "fetchWait",
      text: `Tasks spent ${count((100 * totals.fetchWaitMs) / totals.runMs)}% of their time waiting for shuffle data.`,
      advice: "Shuffle less by filtering or combining first, or set shuffle.compress to true.",
    },
    tasks.succeeded >= 5000 &&
      totals.runMs < tasks.succeeded && {
        kind: "tinyTasks",
        text: `The ${count(tasks.succeeded)} tasks took under a millisecond each on average, so starting them cost more than their work.`,
        advice: "Use fewer partitions, or coalesce.",
      },
  ];
}

export function findingsOf(stage: StageSummary, tasks: TaskTable): Finding[] {
  const skewed = skew(stage, tasks);
  return [failure(stage), skewed, straggler(stage, tasks, skewed?.taskId), ...fromTotals(stage)].flatMap((found) =>
    found ? [{ ...found, stage: stage.key }] : [],
  );
}
