import type { AppSummary, Tables, TaskCounts, Timed } from "./run.ts";

// A process that ends in mid-job leaves things on record as running. These end them with it.

function endTasks(tasks: TaskCounts): void {
  tasks.killed += tasks.running;
  tasks.running = 0;
}

function endSpan(span: Timed, app: AppSummary): void {
  if (span.status !== "running") return;
  Object.assign(span, { status: app.status === "lost" ? "lost" : "cancelled", endTime: app.endTime });
}

export function closeSummary(app: AppSummary): AppSummary {
  if (app.status === "running") return app;
  endTasks(app.tasks);
  app.jobs.cancelled += app.jobs.running;
  app.jobs.running = 0;
  app.waiting = undefined;
  return app;
}

export function closeTables({ jobs, stages, executors }: Tables, app: AppSummary): void {
  if (app.status === "running") return;
  for (const span of [...jobs.values(), ...stages.values()]) endSpan(span, app);
  for (const { tasks } of [...stages.values(), ...executors.values()]) endTasks(tasks);
}
