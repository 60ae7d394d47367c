import { join } from "node:path";

/** Where a task spills. The task removes it, or the executor does if the thread dies. */
export function taskScratchDir(localDir: string, taskId: number): string {
  return join(localDir, "spill", String(taskId));
}
