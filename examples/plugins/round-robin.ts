// A scheduling policy. Whoever has waited longest gets the next core, so jobs take turns.
import type { Policy } from "hibana/core";
import { compareFifo } from "hibana/scheduler";

export const roundRobin: Policy = {
  compare: (a, b) => a.waitingSince - b.waitingSince || compareFifo(a, b),
};
