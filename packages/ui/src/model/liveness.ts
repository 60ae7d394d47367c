import { hostname } from "node:os";
import { isRunning, processIdScope } from "@hibana/runtime";
import type { AppSummary } from "./run.ts";

/** A driver gives news far more often than this, unless it is in a long synchronous step. */
export const SILENCE_MS = 120_000;

/** A driver on this machine is looked for among its processes. One elsewhere can only be judged by its silence. */
export function hasDied({ host, pid, process, updateTime }: AppSummary): boolean {
  if (process?.scope === processIdScope()) return !isRunning(pid, process.started);
  return Date.now() - updateTime > SILENCE_MS || (!process && host === hostname() && !isRunning(pid));
}
