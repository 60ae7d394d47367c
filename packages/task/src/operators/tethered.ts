import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { closeSync, mkdirSync, openSync, rmSync, writeSync } from "node:fs";
import { join } from "node:path";
import { orElse } from "@hibana/runtime";
import type { Task } from "../contract/operator.ts";

/** When its input closes, which even a SIGKILL here brings about, kills the group that its output's file names. */
const WATCHER = 'read -r _; read -r group <&1 && kill -s KILL -- "-$group"';

/** A file with no name. A write to a pipe would wait for the event loop, and be lost if this process died first. */
function openNote(task: Task): { writer: number; reader: number } {
  const path = join(task.scratchDir(), "group");
  mkdirSync(task.scratchDir(), { recursive: true });
  const [writer, reader] = ["w", "r"].map((flags) => {
    const file = openSync(path, flags);
    task.defer(() => closeSync(file));
    return file;
  });
  rmSync(path);
  return { writer, reader };
}

/** Starts a command that, with all that it starts in turn, is killed if the task or this process ends first. */
export function spawnTethered(
  task: Task,
  [command, ...args]: readonly string[],
  env: NodeJS.ProcessEnv,
): ChildProcessWithoutNullStreams {
  const note = openNote(task);
  // It has a group of its own, since that of an executor is killed all at once.
  const watcher = spawn("/bin/sh", ["-c", WATCHER], { detached: true, stdio: ["pipe", note.reader, "ignore"] });
  for (const emitter of [watcher, watcher.stdin]) emitter?.on("error", () => {});
  task.defer(() => watcher.kill("SIGKILL"));
  const child = spawn(command, args, { env, detached: true });
  let group = child.pid;
  if (group) writeSync(note.writer, `${group}\n`);
  child.on("close", () => {
    // The id may now be given to another.
    group = undefined;
    watcher.kill("SIGKILL");
  });
  task.defer(() => orElse(() => !!group && process.kill(-group, "SIGKILL"), false));
  return child;
}
