import type { EventOf, HibanaEvent } from "@hibana/core";
import type { Command } from "@hibana/scheduler";
import type { TaskLaunch } from "@hibana/task";
import type { SchedulerStep } from "../simulator/observation.ts";

export function ensure(condition: unknown, complaint: () => string): asserts condition {
  if (!condition) throw new Error(complaint());
}

export function commandsOf<Tag extends Command["_tag"]>(
  step: SchedulerStep,
  tag: Tag,
): Extract<Command, { _tag: Tag }>[] {
  return step.commands.filter((command): command is Extract<Command, { _tag: Tag }> => command._tag === tag);
}

export function eventsOf(step: SchedulerStep): HibanaEvent[];
export function eventsOf<Tag extends HibanaEvent["_tag"]>(step: SchedulerStep, tag: Tag): EventOf<Tag>[];
export function eventsOf(step: SchedulerStep, tag?: string): HibanaEvent[] {
  const events = commandsOf(step, "Publish").map(({ event }) => event);
  return tag === undefined ? events : events.filter((event) => event._tag === tag);
}

export interface Launched extends TaskLaunch {
  readonly executorId: string;
}

export function launchesOf(step: SchedulerStep): Launched[] {
  return commandsOf(step, "Launch").flatMap(({ executorId, tasks }) => tasks.map((task) => ({ ...task, executorId })));
}

type TaskName = Pick<TaskLaunch, "stageId" | "stageAttempt" | "partition">;

/** The same for all of one task's attempts. */
export function nameOf({ stageId, stageAttempt, partition }: TaskName): string {
  return `partition ${partition} of stage ${stageId}.${stageAttempt}`;
}

/** The tasks that were launched and have not ended, worked out from the messages alone. */
export class InFlight extends Map<number, Launched> {
  update(step: SchedulerStep): void {
    const { input } = step;
    if (input._tag === "TasksEnded") for (const { taskId } of input.reports) this.delete(taskId);
    if (input._tag === "ExecutorLost") {
      for (const { taskId, executorId } of this.values()) if (executorId === input.executorId) this.delete(taskId);
    }
    for (const launch of launchesOf(step)) this.set(launch.taskId, launch);
  }
}
