import { About, CommonRecord, Count, DriverContact, Environment, Id, masterChannel, Positive } from "@hibana/cluster";
import * as Schema from "effect/Schema";

// Offers and status updates repeat until they are answered, and every call reconciles the framework's tasks. A lost
// message therefore costs only time.

const { Array: List, optional, Struct, TaggedStruct } = Schema;

export const FrameworkInfo = Struct({
  id: Id,
  name: Schema.String,
  about: optional(About),
  role: Schema.String,
  driver: DriverContact,
  env: Environment,
  /** The least that it can do anything with on an agent where it has no executor. */
  least: Struct({ cores: Positive, memoryBytes: Positive }),
  /** Whether it gives cores back when it is asked to. */
  yields: Schema.Boolean,
});
export type FrameworkInfo = typeof FrameworkInfo.Type;

const Offer = Struct({ id: Id, agentId: Id, host: Schema.String, cores: Positive, memoryBytes: Count });
export type Offer = typeof Offer.Type;

/** A task with memory is an executor. One without is a core for the executor that is on the same agent. */
const TaskInfo = Struct({ id: Id, cores: Count, memoryBytes: Count });
export type TaskInfo = typeof TaskInfo.Type;

/** With no tasks, it declines. Whatever the tasks leave stays hidden from the framework for `refuseMs`. */
const Response = Struct({ offerId: Id, tasks: List(TaskInfo), refuseMs: Count });
export type Response = typeof Response.Type;

/** `dropped` is for a task that the master does not know, and `lost` for one whose agent has gone. */
const TaskState = Schema.Literal("running", "finished", "failed", "stopped", "dropped", "lost");

const Update = Struct({ taskId: Id, state: TaskState, reason: Schema.String });
export type Update = typeof Update.Type;

/** The first call subscribes. */
export const Call = TaggedStruct("Call", {
  info: FrameworkInfo,
  sequence: Count,
  /** Clears its filters, before the responses set new ones. */
  revive: Schema.Boolean,
  /** Whether it wants no offers for now. */
  suppress: Schema.Boolean,
  responses: List(Response),
  /** The tasks that should go on. Any other is killed. */
  tasks: List(Id),
  acknowledged: List(Struct({ taskId: Id, state: TaskState })),
});
export type Call = typeof Call.Type;

export const Events = TaggedStruct("Events", {
  /** All that stand. One that is no longer listed has been rescinded. */
  offers: List(Offer),
  updates: List(Update),
  /** Inverse offers: agents on which a framework with a smaller share waits for one of this one's cores. */
  contested: List(Id),
  agents: Count,
  clusterCores: Count,
  /** Why it has nothing. */
  waiting: optional(Schema.String),
});
export type Events = typeof Events.Type;

export const Master = masterChannel(Call, Events);

export const Saved = Schema.Union(CommonRecord, TaggedStruct("Framework", { order: Count, info: FrameworkInfo }));
export type Saved = typeof Saved.Type;
