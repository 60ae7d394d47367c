import { type Endpoint, endpoint, type TaskLaunch, type TaskReport } from "@hibana/task";

// Served by executors.

/** Tasks beyond the executor's free cores wait there, in order. Every task is reported once, even if killed first. */
export const LaunchTasks: Endpoint<readonly TaskLaunch[]> = endpoint("tasks.launch");

export const KillTasks: Endpoint<readonly number[]> = endpoint("tasks.kill");

/** Like `KillTasks`, but a task that has started is left to finish. */
export const RecallTasks: Endpoint<readonly number[]> = endpoint("tasks.recall");

export interface Garbage {
  readonly shuffleIds: readonly number[];
  readonly objectKeys: readonly string[];
}

/** Drops shuffle output and copies of shared objects. */
export const Forget: Endpoint<Garbage> = endpoint("executor.forget");

// Served by the driver.

export const TasksEnded: Endpoint<{ readonly executorId: string; readonly reports: readonly TaskReport[] }> =
  endpoint("tasks.ended");

export const GetObject: Endpoint<string, unknown> = endpoint("objects.get");

/** One map task's output for one reducer. */
export interface ShuffleBlockLocation {
  readonly executorId: string;
  readonly mapIndex: number;
  /** The id of the task that wrote it. */
  readonly mapId: number;
  /** An estimate, never zero. */
  readonly bytes: number;
}

/** A reducer's non-empty blocks in order of map index, or `null` while any map output is missing. */
export const GetShuffleBlocks: Endpoint<
  { readonly shuffleId: number; readonly reducer: number },
  readonly ShuffleBlockLocation[] | null
> = endpoint("shuffle.locate");
