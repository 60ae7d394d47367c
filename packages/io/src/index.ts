export { type ColumnFacts, couldPass, type Demand, demandOf, type Filter, type Needs } from "@hibana/task";
export { fileFormatsLayer } from "./driver/layer.ts";
export type * from "./format.ts";
export type { OpenSplit } from "./read/split.ts";
