import { count, duration } from "../../format.ts";
import type { Failure, StageSummary } from "../../model/run.ts";
import { COLUMNS, type Column, LOCALITIES, type TaskState, type TaskTable } from "../../model/tasks.ts";
import { type Content, type Html, html } from "../html.ts";
import { badge, link, withQuery } from "../parts.ts";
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
    failure: stage.failures[cells.failure],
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
  const values = tasks.column(by);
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
  const metric = (label: string, name: Exclude<Column, Coded>, show?: (value: number) => string) =>
    amount<Task>(head(label, name), (task) => task[name], show);
  return table<Task>(
    tasks,
    [
      column(head("Task", "taskId"), ({ taskId }) => link(withQuery(query, { task: taskId }), taskId)),
      figure(head("Partition", "partition"), ({ partition }) => partition),
      figure(head("Attempt", "attempt"), (task) => `${task.attempt + 1}${task.speculative ? " (speculative)" : ""}`),
      column(head("Status", "status"), ({ status }) => badge(status)),
      column(head("Executor", "executor"), ({ executor }) => executorLink(visit, executor)),
      optional(head("Locality", "locality"), ({ locality }) => locality !== "none" && locality),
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
      optional(
        "Error",
        ({ failure }) => failure && html`<span class="clip bad">${failure.name}: ${failure.message}</span>`,
      ),
    ],
    "No task of this stage is on record.",
  );
}
