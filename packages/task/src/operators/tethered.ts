import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { orElse } from "@hibana/runtime";
import type { Task } from "../contract/operator.ts";

/** Reads a process group's id, and kills the group when its input closes, which even a SIGKILL here brings about. */
const WATCHER = 'read -r group && { read -r _; kill -s KILL -- "-$group"; }';

/** Starts a command that, with all that it starts in turn, is killed if the task or this process ends first. */
export function spawnTethered(
  task: Task,
  [command, ...args]: readonly string[],
  env: NodeJS.ProcessEnv,
): ChildProcessWithoutNullStreams {
  // It has a group of its own, since that of an executor is killed all at once.
  const watcher = spawn("/bin/sh", ["-c", WATCHER], { detached: true, stdio: ["pipe", "ignore", "ignore"] });
  for (const emitter of [watcher, watcher.stdin]) emitter.on("error", () => {});
  task.defer(() => watcher.kill("SIGKILL"));
  const child = spawn(command, args, { env, detached: true });
  let group = child.pid;
  if (group) watcher.stdin.write(`${group}\n`);
  child.on("close", () => {
    // The id may now be given to another.
    group = undefined;
    watcher.kill("SIGKILL");
  });
  task.defer(() => orElse(() => !!group && process.kill(-group, "SIGKILL"), false));
  return child;
}
