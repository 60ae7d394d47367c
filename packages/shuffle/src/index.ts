import { type ShuffleLayer, shuffleLayer } from "./main/manager.ts";

export { readShuffleFiles, shuffleFolder } from "./files.ts";

/** One data file and one index for each map task, or no file at all while memory has room. */
export const sortShuffleLayer: ShuffleLayer = shuffleLayer("sort");

/** A file for each map task and reducer. */
export const hashShuffleLayer: ShuffleLayer = shuffleLayer("hash");

/** A file for each core and reducer, which the core's map tasks append to in turn. */
export const consolidatedShuffleLayer: ShuffleLayer = shuffleLayer("consolidated");
