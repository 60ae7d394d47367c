import { type ShuffleLayer, shuffleLayer } from "./main/manager.ts";

/** A file for each core and reducer, which the core's map tasks append to in turn. */
export const consolidatedShuffleLayer: ShuffleLayer = shuffleLayer("consolidated");
