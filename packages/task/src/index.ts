export * from "./contract/host.ts";
export * from "./contract/messages.ts";
export * from "./contract/operator.ts";
export * from "./contract/plan.ts";
export * from "./contract/plugins.ts";
export * from "./failures.ts";
export * from "./storage-level.ts";
