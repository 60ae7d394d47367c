import {
  type Channel,
  ContainerSpec,
  ContainerStatus,
  Count,
  DriverContact,
  Environment,
  Id,
  JobStatus,
  Positive,
  Submission,
} from "@hibana/cluster";
import * as Schema from "effect/Schema";

// A heartbeat says all that its sender knows, and the reply all that the sender should do. A message that is lost or
// repeated therefore changes nothing, and a new leader learns the whole truth from one round.

const { Array: List, optional, Struct, TaggedStruct } = Schema;

export const WorkerInfo = Struct({
  id: Id,
  /** Tells two processes with the same id apart. */
  instance: Id,
  host: Schema.String,
  cores: Positive,
  memoryBytes: Positive,
});
export type WorkerInfo = typeof WorkerInfo.Type;

export const Description = Struct({
  id: Id,
  name: Schema.String,
  driver: DriverContact,
  env: Environment,
  maxCores: optional(Positive),
  maxExecutors: optional(Positive),
  /** Without it, an executor takes as many of its worker's cores as the application is given there. */
  executorCores: optional(Positive),
  executorMemoryBytes: Positive,
});
export type Description = typeof Description.Type;

export const WorkerBeat = TaggedStruct("WorkerBeat", {
  worker: WorkerInfo,
  /** The highest that it has heard. It obeys no master with a lower one. */
  term: Count,
  sequence: Count,
  draining: Schema.Boolean,
  containers: List(ContainerStatus),
  owners: List(Id),
});
export type WorkerBeat = typeof WorkerBeat.Type;

export const ApplicationBeat = TaggedStruct("ApplicationBeat", {
  description: Description,
  /** Executors that are connected to the driver now, and that ever were. */
  connected: Count,
  registered: Count,
  targetExecutors: optional(Count),
  /** The losses that the last reply told of. */
  heard: List(Id),
});
export type ApplicationBeat = typeof ApplicationBeat.Type;

export const Request = Schema.Union(
  WorkerBeat,
  TaggedStruct("WorkerLeft", { worker: WorkerInfo }),
  ApplicationBeat,
  TaggedStruct("ApplicationFinished", { id: Id }),
);
export type Request = typeof Request.Type;

const Loss = Struct({ containerId: Id, reason: Schema.String });
export type Loss = typeof Loss.Type;

export const Orders = TaggedStruct("Orders", {
  launch: List(ContainerSpec),
  kill: List(Loss),
  acknowledge: List(Id),
  /** Owners that have ended. */
  remove: List(Id),
});
export type Orders = typeof Orders.Type;

export const News = TaggedStruct("News", {
  executors: Count,
  cores: Count,
  /** Executors whose workers are lost. */
  lost: List(Loss),
  /** Why it has no executor. */
  waiting: optional(Schema.String),
});
export type News = typeof News.Type;

const Answer = Schema.Union(
  Orders,
  News,
  TaggedStruct("Refused", { reason: Schema.String }),
  TaggedStruct("Noted", {}),
);
export type Answer = typeof Answer.Type;

export const Reply = Struct({ term: Count, answer: Answer });
export type Reply = typeof Reply.Type;

export const Master: Channel<Request, Reply> = { subject: "master", request: Request, reply: Reply };

/** What outlives a leader. Executors are not saved: workers report them. `order` is the order of arrival. */
export const Saved = Schema.Union(
  TaggedStruct("Worker", { info: WorkerInfo }),
  TaggedStruct("Application", { order: Count, description: Description }),
  TaggedStruct("Driver", {
    order: Count,
    submission: Submission,
    placed: optional(Struct({ workerId: Id, containerId: Id })),
    killed: Schema.Boolean,
  }),
  TaggedStruct("Ended", { order: Count, status: JobStatus }),
);
export type Saved = typeof Saved.Type;
