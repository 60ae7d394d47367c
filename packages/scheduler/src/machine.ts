import type {
  ClusterEvent,
  HibanaError,
  HibanaEvent,
  Job,
  Policy,
  PublishedPlan,
  RddNode,
  Settings,
} from "@hibana/core";
import type { CacheRequest, SinkCall, TaskLaunch, TaskReport } from "@hibana/task";
import { MapOutputs } from "./outputs/map-outputs.ts";
import type { PoolLayout } from "./pools/layout.ts";
import { Executors } from "./tasks/executors.ts";

/** Everything that can happen to the scheduler. */
export type Input =
  | ClusterEvent
  /** Ids rise in order of submission. */
  | { readonly _tag: "JobSubmitted"; readonly jobId: number; readonly job: Job }
  | { readonly _tag: "JobCancelled"; readonly jobId: number; readonly error: HibanaError }
  | { readonly _tag: "TasksEnded"; readonly executorId: string; readonly reports: readonly TaskReport[] }
  /** A task has computed a persisted partition that may differ from one run to the next. */
  | { readonly _tag: "PartitionComputed"; readonly request: CacheRequest }
  | { readonly _tag: "ShuffleRemoved"; readonly shuffleId: number }
  /** The answer to `DropBlocks`. */
  | { readonly _tag: "BlocksDropped" }
  /** The time has reached `wakeAt`. */
  | { readonly _tag: "Woken" }
  | { readonly _tag: "Stopped" };

/** Everything that the scheduler asks for. Commands are carried out in order. */
export type Command =
  | { readonly _tag: "Launch"; readonly executorId: string; readonly tasks: readonly TaskLaunch[] }
  | { readonly _tag: "Kill"; readonly executorId: string; readonly taskIds: readonly number[] }
  /** Like `Kill`, but only for those tasks that have not started. */
  | { readonly _tag: "Recall"; readonly executorId: string; readonly taskIds: readonly number[] }
  | { readonly _tag: "DeliverResult"; readonly jobId: number; readonly index: number; readonly result: Uint8Array }
  | {
      readonly _tag: "DeliverAccumulators";
      readonly jobId: number;
      readonly updates: Uint8Array;
      readonly stage: "map" | "result";
    }
  | { readonly _tag: "EndJob"; readonly jobId: number; readonly error: HibanaError | undefined }
  | { readonly _tag: "DropBlocks"; readonly rddIds: readonly number[] }
  | { readonly _tag: "ReleaseExecutors"; readonly executorIds: readonly string[] }
  | { readonly _tag: "Warn"; readonly message: string }
  | { readonly _tag: "Publish"; readonly event: HibanaEvent };

/** Tables on the driver that the scheduler uses directly. None of these calls waits or does I/O. */
export interface Surroundings {
  cachedOn(rddId: number, partition: number): readonly string[];
  holdsBlocks(executorId: string): boolean;
  publishPlan(rdd: RddNode, sink: SinkCall, label: string): PublishedPlan;
  hasListeners(): boolean;
}

export interface SchedulerOptions {
  readonly settings: Settings;
  readonly pools: PoolLayout;
  readonly policy: Policy;
  readonly surroundings: Surroundings;
}

type Untimed<Event> = Event extends unknown ? Omit<Event, "time"> : never;

/** What the scheduler's parts share: its options, executors and map outputs, and the step's time and commands. */
export class SchedulerContext {
  readonly settings: Settings;
  readonly surroundings: Surroundings;
  readonly executors = new Executors();
  readonly outputs = new MapOutputs();
  now = 0;
  listening = false;
  private readonly commands: Command[] = [];

  constructor(options: SchedulerOptions) {
    this.settings = options.settings;
    this.surroundings = options.surroundings;
  }

  begin(now: number): void {
    this.now = now;
    this.listening = this.surroundings.hasListeners();
  }

  command(command: Command): void {
    this.commands.push(command);
  }

  /** Check `listening` first where the event is costly or frequent. The event is given its time, not copied. */
  publish(event: Untimed<HibanaEvent>): void {
    if (this.listening) this.command({ _tag: "Publish", event: Object.assign(event, { time: this.now }) });
  }

  end(): Command[] {
    return this.commands.splice(0);
  }
}
