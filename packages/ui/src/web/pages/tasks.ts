import { bytes, count, duration, naturally } from "../../format.ts";
import type { Failure, StageSummary } from "../../model/run.ts";
import { COLUMNS, type Column, LOCALITIES, type TaskState, type TaskTable } from "../../model/tasks.ts";
import { headline } from "../../terminal/report.ts";
import type { Content, Html } from "../html.ts";
import { badge, clip, link, withQuery } from "../parts.ts";
import { amount, column, figure, optional, type Paged, paged, table } from "../table.ts";
import type { Visit } from "./page.ts";
import { executorLink } from "./shared.ts";

type Coded = "executor" | "status" | "locality" | "speculative" | "failure";

export interface Task extends Record<Exclude<Column, Coded>, number> {
  readonly executor: string;
  readonly status: TaskState;
  readonly locality: string;
  readonly speculative: boolean;
  readonly failure: Failure | undefined;
}

export function taskAt(stage: StageSummary, tasks: TaskTable, row: number): Task {
  const cells = Object.fromEntries(COLUMNS.map((name) => [name, tasks.get(row, name)])) as Record<Column, number>;
  return {
    ...cells,
    executor: stage.executorIds[cells.executor],
    status: tasks.status(row),
    locality: LOCALITIES[cells.locality],
    speculative: cells.speculative === 1,
    failure: stage.failures[cells.taskId === stage.fatal?.task.taskId ? stage.fatal.failure : cells.failure],
  };
}

function orderOf(query: URLSearchParams): { readonly by: Column; readonly isAscending: boolean } {
  return {
    by: COLUMNS.find((name) => name === query.get("sort")) ?? "runMs",
    isAscending: query.get("order") === "asc",
  };
}

/** The slowest come first, unless the query says otherwise. */
export function pageOfTasks(stage: StageSummary, tasks: TaskTable, query: URLSearchParams): Paged<Task> {
  const { by, isAscending } = orderOf(query);
  // A row holds its executor's position, which is the order in which executors joined the stage.
  const sortedIds = stage.executorIds.toSorted(naturally);
  const ranks = stage.executorIds.map((id) => sortedIds.indexOf(id));
  const values = by === "executor" ? tasks.column(by).map((position) => ranks[position]) : tasks.column(by);
  const sign = isAscending ? 1 : -1;
  const rows = Array.from(values.keys()).sort((a, b) => sign * (values[a] - values[b]));
  const page = paged(rows, query);
  return { ...page, rows: page.rows.map((row) => taskAt(stage, tasks, row)) };
}

export function taskTable(visit: Visit, tasks: readonly Task[], isSortable: boolean): Html {
  const { query } = visit;
  const { by, isAscending } = orderOf(query);
  const head = (label: string, name: Column): Content => {
    const href = withQuery(query, { sort: name, order: name === by && !isAscending ? "asc" : null, page: null });
    return isSortable ? link(`${href}#tasks`, name === by ? `${label} ${isAscending ? "↑" : "↓"}` : label) : label;
  };
  const isSortedBy = (name: Column): boolean => isSortable && name === by;
  const metric = (label: string, name: Exclude<Column, Coded>, show = bytes) =>
    isSortedBy(name)
      ? figure<Task>(head(label, name), (task) => show(task[name]))
      : amount<Task>(head(label, name), (task) => task[name], show);
  return table<Task>(
    tasks,
    [
      column(head("Task", "taskId"), ({ taskId }) => link(withQuery(query, { task: taskId }), taskId)),
      figure(head("Partition", "partition"), ({ partition }) => partition),
      figure(head("Attempt", "attempt"), (task) => `${task.attempt + 1}${task.speculative ? " (speculative)" : ""}`),
      column(head("Status", "status"), ({ status }) => badge(status)),
      column(head("Executor", "executor"), ({ executor }) => executorLink(visit, executor)),
      isSortedBy("locality")
        ? column(head("Locality", "locality"), ({ locality }) => locality)
        : optional(head("Locality", "locality"), ({ locality }) => locality !== "none" && locality),
      figure(head("Duration", "runMs"), ({ runMs }) => duration(runMs)),
      metric("Input", "inputBytes"),
      metric("Records in", "inputRecords", count),
      metric("Shuffle read", "shuffleReadBytes"),
      metric("Records read", "shuffleReadRecords", count),
      metric("Fetch wait", "fetchWaitMs", duration),
      metric("Shuffle write", "shuffleWriteBytes"),
      metric("Output", "outputBytes"),
      metric("Spill", "spilledBytes"),
      metric("Peak memory", "peakMemoryBytes"),
      optional("Error", ({ failure }) => failure && clip(headline(failure), "bad")),
    ],
    "No task of this stage is on record.",
  );
}
