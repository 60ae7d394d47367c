import { type ShuffleLayer, shuffleLayer } from "./main/manager.ts";

/** One data file and one index for each map task, or no file at all while memory has room. */
export const sortShuffleLayer: ShuffleLayer = shuffleLayer("sort");
