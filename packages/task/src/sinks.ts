// The built-in sinks, which plans name by export.
export { keyHashes } from "./keyed/sieve.ts";
export { fold } from "./sinks/fold.ts";
export { collect, count, foreach, lookup, runFunction, sampleKeys } from "./sinks/gather.ts";
export { leaders } from "./sinks/leaders.ts";
export { shuffleWrite } from "./sinks/shuffle-write.ts";
export { stage } from "./sinks/stage.ts";
export { distinctSketch, histogram, moments, sum } from "./sinks/statistics.ts";
