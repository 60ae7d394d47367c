import * as Schema from "effect/Schema";
import { ContainerSpec, ContainerStatus } from "../agent/container.ts";
import type { Channel } from "../nats/channel.ts";
import { Count, Id, Positive } from "../schemas.ts";
import { JobStatus, Submission } from "./admin.ts";

// What workers and masters say under every manager. A heartbeat says all that its sender knows, and the reply all that
// the sender should do. A message that is lost or repeated therefore changes nothing, and a new leader learns the whole
// truth from one round.

const { Array: List, optional, Struct, TaggedStruct } = Schema;

export const WorkerInfo = Struct({
  id: Id,
  /** Tells two processes with the same id apart. */
  instance: Id,
  host: Schema.String,
  rack: optional(Schema.String),
  cores: Positive,
  memoryBytes: Positive,
});
export type WorkerInfo = typeof WorkerInfo.Type;

const WorkerBeat = TaggedStruct("WorkerBeat", {
  worker: WorkerInfo,
  /** The highest that it has heard. It obeys no master with a lower one. */
  term: Count,
  sequence: Count,
  draining: Schema.Boolean,
  containers: List(ContainerStatus),
  owners: List(Id),
});
export type WorkerBeat = typeof WorkerBeat.Type;

export const WorkerRequest = Schema.Union(WorkerBeat, TaggedStruct("WorkerLeft", { worker: WorkerInfo }));
export type WorkerRequest = typeof WorkerRequest.Type;

export const Loss = Struct({ containerId: Id, reason: Schema.String });
export type Loss = typeof Loss.Type;

const Orders = TaggedStruct("Orders", {
  launch: List(ContainerSpec),
  kill: List(Loss),
  acknowledge: List(Id),
  /** Owners that have ended. */
  remove: List(Id),
});
export type Orders = typeof Orders.Type;

export const CommonAnswer = Schema.Union(
  Orders,
  TaggedStruct("Refused", { reason: Schema.String }),
  TaggedStruct("Noted", {}),
);
export type CommonAnswer = typeof CommonAnswer.Type;

export const NOTED: CommonAnswer = { _tag: "Noted" };

export interface MasterReply<Answer> {
  readonly term: number;
  readonly answer: Answer;
}

export function masterChannel<Request, Answer>(
  request: Schema.Schema<Request>,
  answer: Schema.Schema<Answer>,
): Channel<Request, MasterReply<Answer>> {
  return { subject: "master", request, reply: Struct({ term: Count, answer }) };
}

/** What outlives a leader. Executors are not saved: workers report them. `order` is the order of arrival. */
export const CommonRecord = Schema.Union(
  TaggedStruct("Worker", { info: WorkerInfo }),
  TaggedStruct("Ended", { order: Count, status: JobStatus }),
);
export type CommonRecord = typeof CommonRecord.Type;

export const Placed = Struct({ workerId: Id, containerId: Id });

export const DriverRecord = TaggedStruct("Driver", {
  order: Count,
  submission: Submission,
  placed: optional(Placed),
  killed: Schema.Boolean,
});
export type DriverRecord = typeof DriverRecord.Type;
