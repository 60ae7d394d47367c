import { readFileSync, readlinkSync } from "node:fs";
import { orElse } from "./or-else.ts";

/** A process id means something only on one machine, and there only in one namespace. This names both. */
export function processIdScope(): string {
  // Only Linux has such namespaces.
  return process.getBuiltinModule("node:os").hostname() + orElse(() => readlinkSync("/proc/self/ns/pid"), "");
}

/** Tells a process from a later one with the same id. It is empty for one that has ended. */
export function startTimeOf(pid: number): string {
  if (process.platform !== "linux") {
    const { spawnSync } = process.getBuiltinModule("node:child_process");
    return spawnSync("ps", ["-o", "lstart=", "-p", String(pid)], { encoding: "utf8" }).stdout.trim();
  }
  const stat = orElse(() => readFileSync(`/proc/${pid}/stat`, "utf8"), ") Z");
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  return fields[0] === "Z" ? "" : fields[19];
}

/** Given what `startTimeOf` said of it, a later process with the same id does not count. */
export function isRunning(pid: number, started?: string): boolean {
  if (started !== undefined) return started !== "" && startTimeOf(pid) === started;
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== "ESRCH";
  }
}
