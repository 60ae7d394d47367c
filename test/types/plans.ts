import type { RddNode } from "hibana/core";
import { type Callback, operator, type SinkCall, type Snapshot, sink } from "hibana/task";

declare const callback: Snapshot<Callback>;
declare const node: RddNode;

operator("glom");
operator("join", { kind: "left", heldIsLeft: false });
operator("mapPartitions", { operation: "f", withIndex: false, isAsync: false, keepsPartitioning: true }, callback);
// @ts-expect-error: there is no such operator
operator("mapp");
// @ts-expect-error: it takes no options
operator("glom", { size: 1 });
// @ts-expect-error: its options are missing
operator("sort");
// @ts-expect-error: there is no such join
operator("join", { kind: "outer", heldIsLeft: false });
// @ts-expect-error: its function is missing
sink("foreach", undefined);
// @ts-expect-error: a fold needs more than a function
sink("fold", undefined, callback);

sink("count") satisfies SinkCall<number>;
// @ts-expect-error: a count is no string
sink("count") satisfies SinkCall<string>;

// A node's kind tells the types of its options and arguments.
if (node.compute.kind === "sort") node.compute.options.ascending satisfies boolean;
if (node.compute.kind === "filter") node.compute.args satisfies Snapshot<Callback> | undefined;
// @ts-expect-error: only a sort has this option
if (node.compute.kind === "range") node.compute.options.ascending;
