import { homedir, totalmem } from "node:os";
import { join } from "node:path";

/** The machine's memory, or its cgroup's limit if that is less. */
export function machineMemoryBytes(): number {
  return Math.min(totalmem(), process.constrainedMemory() || Infinity);
}

/** Everything that Hibana keeps between runs is under `~/.hibana`, or `HIBANA_HOME`. */
export function homeFolder(name: "cluster" | "work" | "history" | "shell"): string {
  return join(process.env.HIBANA_HOME || join(homedir(), ".hibana"), name);
}
