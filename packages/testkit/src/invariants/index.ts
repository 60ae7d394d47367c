import type { Invariant } from "../simulator/observation.ts";
import { jobInvariants } from "./jobs.ts";
import { outputInvariants } from "./outputs.ts";
import { placementInvariants } from "./placement.ts";
import { stageInvariants } from "./stages.ts";

const watches = { ...jobInvariants, ...stageInvariants, ...placementInvariants, ...outputInvariants };

export const standardInvariants: readonly Invariant[] = Object.entries(watches).map(([name, watch]) => ({
  name,
  watch,
}));

/** What holds in every run, by name. */
export const invariants = Object.fromEntries(standardInvariants.map((it) => [it.name, it])) as {
  readonly [Name in keyof typeof watches]: Invariant;
};
