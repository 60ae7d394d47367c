import { type ShuffleLayer, shuffleLayer } from "./main/manager.ts";

/** A file for each map task and reducer. */
export const hashShuffleLayer: ShuffleLayer = shuffleLayer("hash");
