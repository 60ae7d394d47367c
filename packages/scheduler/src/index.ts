import "./settings.ts";

export type { Command, Input, SchedulerOptions, Surroundings } from "./machine.ts";
export { MapOutputs } from "./outputs/map-outputs.ts";
export { loadPoolLayout, type PoolDefinition, type PoolLayout } from "./pools/layout.ts";
export { compareFair, compareFifo, defaultPolicy, defaultPolicyLayer } from "./pools/policy.ts";
export { Scheduler } from "./scheduler.ts";
export { schedulerLayer } from "./shell/layer.ts";
