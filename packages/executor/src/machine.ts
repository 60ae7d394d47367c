import { totalmem } from "node:os";

/** The machine's memory, or its cgroup's limit if that is less. */
export function machineMemoryBytes(): number {
  return Math.min(totalmem(), process.constrainedMemory() || Infinity);
}
