export { consolidatedShuffleLayer } from "./consolidated.ts";
export { readShuffleFiles, shuffleFolder } from "./files.ts";
export { hashShuffleLayer } from "./hash.ts";
export { sortShuffleLayer } from "./sort.ts";
