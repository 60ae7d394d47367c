import { describeError, type EventError, type Locality, type TaskInfo, type TaskStatus } from "@hibana/core";
import { reviveError, type TaskLaunch, type TaskOutcome } from "@hibana/task";
import type { Executor } from "./executors.ts";
import type { TaskSet } from "./task-set.ts";

/** Where one of a set's tasks can go. */
export interface Placement {
  /** The task's position in its set. */
  readonly index: number;
  readonly executor: Executor;
  readonly locality: Locality;
  readonly speculative: boolean;
}

/** A task that was launched and has not ended. */
export interface Attempt extends Placement {
  readonly launch: TaskLaunch;
  readonly set: TaskSet;
  readonly launchedAt: number;
  /** `undefined` while it queues. */
  startedAt: number | undefined;
  /** What listeners were told when it started. */
  info: TaskInfo | undefined;
  /** The room that it takes while it queues. */
  readonly queueUnits: number;
  killed: boolean;
  recalled: boolean;
}

export type Ending = TaskOutcome | { readonly _tag: "ExecutorLost"; readonly reason: string; readonly blamed: boolean };

export const statusOf: Readonly<Record<Ending["_tag"], TaskStatus>> = {
  Succeeded: "succeeded",
  Failed: "failed",
  FetchFailed: "fetchFailed",
  CommitDenied: "commitDenied",
  Killed: "killed",
  ExecutorLost: "executorLost",
};

export function errorOf(ending: Ending): EventError | undefined {
  switch (ending._tag) {
    case "Failed": {
      const { name, message, stack } = ending.error;
      return { ...describeError(reviveError(ending.error)), name, message, stack };
    }
    case "FetchFailed":
      return { name: "FetchFailure", message: ending.message };
    case "ExecutorLost":
      return { name: "ExecutorLost", message: ending.reason };
    default:
      return undefined;
  }
}

export function describeTask(attempt: Attempt): TaskInfo {
  const { taskId, stageId, stageAttempt, partition, attemptNumber } = attempt.launch;
  return {
    taskId,
    stageId,
    stageAttempt,
    partition,
    attemptNumber,
    executorId: attempt.executor.id,
    host: attempt.executor.host,
    locality: attempt.locality,
    speculative: attempt.speculative,
    launchTime: attempt.launchedAt,
    startTime: attempt.startedAt ?? attempt.launchedAt,
  };
}
