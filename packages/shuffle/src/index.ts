export { consolidatedShuffleLayer } from "./consolidated.ts";
export { readShuffleFiles } from "./files.ts";
export { hashShuffleLayer } from "./hash.ts";
export { sortShuffleLayer } from "./sort.ts";
