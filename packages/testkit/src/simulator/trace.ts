import type { HibanaEvent } from "@hibana/core";
import type { Command, Input } from "@hibana/scheduler";
import type { TaskLaunch, TaskReport } from "@hibana/task";
import type { Observation } from "./observation.ts";

function describeLaunch({ taskId, stageId, stageAttempt, partition }: TaskLaunch): string {
  return `task ${taskId} (stage ${stageId}.${stageAttempt}, partition ${partition})`;
}

function describeReport({ taskId, outcome }: TaskReport): string {
  const detail = outcome._tag === "Failed" ? outcome.error.message : outcome._tag === "FetchFailed" && outcome.message;
  return `task ${taskId} ${outcome._tag}${detail ? ` (${detail})` : ""}`;
}

function describeInput(input: Input): string {
  switch (input._tag) {
    case "JobSubmitted":
      return `job ${input.jobId} is submitted${input.job.pool ? ` to pool ${input.job.pool}` : ""}`;
    case "JobCancelled":
      return `job ${input.jobId} is cancelled`;
    case "TasksEnded":
      return `${input.executorId} reports ${input.reports.map(describeReport).join(", ")}`;
    case "ExecutorAdded":
      return `${input.executor.id} joins on ${input.executor.host} with ${input.executor.cores} cores`;
    case "ExecutorResized":
      return `${input.executorId} now has ${input.cores} cores`;
    case "ExecutorLost":
      return `${input.executorId} is lost: ${input.reason}`;
    case "Woken":
      return "time passes";
    default:
      return input._tag;
  }
}

function describeEvent(event: HibanaEvent): string | undefined {
  switch (event._tag) {
    case "StageSubmitted":
      return `start stage ${event.stage.stageId}.${event.stageAttempt} (${event.stage.callSite}) with ${event.numTasks} tasks`;
    case "StageEnded":
      return `stage ${event.stageId}.${event.stageAttempt} ${event.status}${event.reason ? `: ${event.reason}` : ""}`;
    case "ExecutorExcluded":
      return `exclude ${event.executorId}${event.stageId === undefined ? "" : ` from stage ${event.stageId}`}`;
    case "ExecutorTargetChanged":
      return `ask for ${event.target} executors`;
    default:
      return undefined;
  }
}

function describeCommand(command: Command): string | undefined {
  switch (command._tag) {
    case "Launch":
      return `launch on ${command.executorId}: ${command.tasks.map(describeLaunch).join(", ")}`;
    case "Kill":
    case "Recall":
      return `${command._tag.toLowerCase()} on ${command.executorId}: tasks ${command.taskIds.join(", ")}`;
    case "EndJob":
      return `job ${command.jobId} ${command.error ? `ends with ${command.error._tag}` : "succeeds"}`;
    case "DropBlocks":
      return `drop the cache of datasets ${command.rddIds.join(", ")}`;
    case "ReleaseExecutors":
      return `release ${command.executorIds.join(", ")}`;
    case "Warn":
      return `warn: ${command.message}`;
    case "Publish":
      return describeEvent(command.event);
    default:
      return undefined;
  }
}

function describe(observation: Observation): string[] {
  if (observation._tag === "FaultBegan") {
    const { at: _, kind, ...details } = observation.fault;
    return [`FAULT ${kind} ${JSON.stringify(details)}`];
  }
  if (observation._tag === "CommitAsked") {
    return [`${describeLaunch(observation.launch)} ${observation.granted ? "may" : "may not"} commit`];
  }
  const decisions = observation.commands.flatMap((command) => describeCommand(command) ?? []);
  if (observation.input._tag === "Woken" && decisions.length === 0) return [];
  return [describeInput(observation.input), ...decisions.map((decision) => `  -> ${decision.replaceAll("\n", " ")}`)];
}

/** A line for each thing that happened, followed by a line for each of the scheduler's decisions. */
export function formatTrace(observations: readonly Observation[]): string[] {
  return observations.flatMap((observation) =>
    describe(observation).map(
      (line, index) => `${(index === 0 ? observation.time.toFixed(1) : "").padStart(9)}  ${line}`,
    ),
  );
}
