// The built-in operators, which plans name by export.
export { combine } from "./keyed/aggregate.ts";
export { group } from "./keyed/group.ts";
export { broadcastJoin, join } from "./keyed/join.ts";
export { settleOrder, sort } from "./keyed/sort.ts";
export { mapAsync } from "./operators/map-async.ts";
export * from "./operators/partitions.ts";
export { pipe } from "./operators/pipe.ts";
export { sample } from "./operators/sample.ts";
export { collection, custom, lostCheckpoint, range } from "./operators/sources.ts";
export { foldPartition } from "./sinks/fold.ts";
