import type { Invariant } from "../simulator/observation.ts";
import { correctResults, deliveredOnce, failuresAreJustified, nothingLeaks, progress } from "./jobs.ts";
import { epochRises, goodOutputIsKept, lostOutputIsForgotten, oneCommitter } from "./outputs.ts";
import {
  allocationIsBounded,
  coresDoNotIdle,
  countsAddUp,
  exclusionsHold,
  schedulingOrder,
  speculationIsSparing,
} from "./placement.ts";
import {
  oneLiveAttempt,
  onlyMissingPartitions,
  parentsFirst,
  retriesAreBounded,
  unwantedTasksAreKilled,
} from "./stages.ts";

/** What holds in every run, by name. */
export const invariants = {
  correctResults,
  progress,
  nothingLeaks,
  deliveredOnce,
  failuresAreJustified,
  parentsFirst,
  oneLiveAttempt,
  onlyMissingPartitions,
  unwantedTasksAreKilled,
  retriesAreBounded,
  countsAddUp,
  schedulingOrder,
  coresDoNotIdle,
  speculationIsSparing,
  exclusionsHold,
  allocationIsBounded,
  epochRises,
  lostOutputIsForgotten,
  goodOutputIsKept,
  oneCommitter,
} as const;

export const standardInvariants: readonly Invariant[] = Object.values(invariants);
