import { currentAttempt } from "../runtime/attempt.ts";

/** The task in which a function is running. */
export interface TaskContext {
  readonly partitionId: number;
  /** 0 for the first attempt. */
  readonly attemptNumber: number;
  readonly stageId: number;
  readonly stageAttemptNumber: number;
  /** Unique in the application. */
  readonly taskAttemptId: number;
  readonly executorId: string;
  /** Aborted when the task is cancelled or fails. */
  readonly signal: AbortSignal;
  /** Runs when the task ends, however it ends. */
  onCompletion(listener: () => unknown): void;
}

export const TaskContext = {
  /** @example rdd.map((x) => [TaskContext.get().partitionId, x]) */
  get(): TaskContext {
    const attempt = currentAttempt();
    if (!attempt) throw new Error("TaskContext.get() works only inside a function that a task is running");
    const { launch } = attempt;
    attempt.context ??= {
      partitionId: launch.partition,
      attemptNumber: launch.attemptNumber,
      stageId: launch.stageId,
      stageAttemptNumber: launch.stageAttempt,
      taskAttemptId: launch.taskId,
      executorId: attempt.host.executorId,
      signal: attempt.signal,
      onCompletion: (listener) => attempt.defer(listener),
    };
    return attempt.context;
  },
};
