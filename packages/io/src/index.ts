export { fileFormatsLayer } from "./driver/layer.ts";
export type * from "./format.ts";
export type { OpenSplit } from "./read/split.ts";
