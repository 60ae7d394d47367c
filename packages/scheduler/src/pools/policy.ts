import { type Contender, type Policy, SchedulingPolicy } from "@hibana/core";
import * as Layer from "effect/Layer";

/** The earlier job, then the earlier stage. */
export function compareFifo(a: Pick<Contender, "jobId" | "stageId">, b: Pick<Contender, "jobId" | "stageId">): number {
  return a.jobId - b.jobId || a.stageId - b.stageId;
}

/** Those below their minimum share first, and then by running tasks for each unit of weight. */
export function compareFair(a: Contender, b: Contender): number {
  const aIsNeedy = a.running < a.minShare;
  if (aIsNeedy !== b.running < b.minShare) return aIsNeedy ? -1 : 1;
  const difference = aIsNeedy
    ? a.running / a.minShare - b.running / b.minShare
    : a.running / a.weight - b.running / b.weight;
  if (difference !== 0) return difference;
  if (a.kind === "stage" && b.kind === "stage") return compareFifo(a, b);
  return a.name < b.name ? -1 : Number(a.name > b.name);
}

export const defaultPolicy: Policy = {
  compare: (a, b, mode) => (mode === "FAIR" ? compareFair(a, b) : compareFifo(a, b)),
};

export const defaultPolicyLayer: Layer.Layer<SchedulingPolicy> = Layer.succeed(SchedulingPolicy, defaultPolicy);
