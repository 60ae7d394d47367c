import type { SinkCall } from "@hibana/task";
import * as Context from "effect/Context";
import type { RddNode } from "../graph.ts";

export interface PublishedPlan {
  /** Goes into each `TaskLaunch`. */
  readonly key: string;
  /** Call it when the stage attempt's last task has ended. */
  withdraw(): void;
}

/** Turns a stage into the table that threads run, and offers it to executors. */
export class StagePlanner extends Context.Tag("hibana/StagePlanner")<
  StagePlanner,
  { publish(rdd: RddNode, sink: SinkCall, label: string): PublishedPlan }
>() {}
