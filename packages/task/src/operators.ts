// The built-in operators, which plans name by export.
export { checkAddends } from "./keyed/addends.ts";
export { combine } from "./keyed/aggregate.ts";
export { group } from "./keyed/group.ts";
export { broadcastJoin, join, joinWhole } from "./keyed/join.ts";
export { route, unroute } from "./keyed/routing.ts";
export { settleKeys, settleOrder, sort } from "./keyed/sort.ts";
export { topByKey } from "./keyed/top.ts";
export { mapAsync } from "./operators/map-async.ts";
export * from "./operators/partitions.ts";
export { pipe } from "./operators/pipe.ts";
export { sample } from "./operators/sample.ts";
export { collection, custom, lostCheckpoint, range } from "./operators/sources.ts";
export { foldPartition } from "./sinks/fold.ts";
