import * as Schema from "effect/Schema";
import { ContainerSpec, ContainerStatus } from "../agent/container.ts";
import type { Channel } from "../nats/channel.ts";
import { Count, Id, Positive } from "../schemas.ts";
import { About, DeadNode, JobStatus, Submission } from "./admin.ts";

// What workers and masters say under every manager. A heartbeat says all that its sender knows, and the reply all that
// the sender should do. A message that is lost or repeated therefore changes nothing, and a new leader learns the whole
// truth from one round.

const { Array: List, optional, Struct, TaggedStruct } = Schema;

export const WorkerInfo = Struct({
  id: Id,
  /** Tells two processes with the same id apart. */
  instance: Id,
  /** Its name for the purpose of locality. */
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

/** An application's last word. Without an `ending`, it has finished or has failed for the given reason. */
const SignOff = TaggedStruct("SignOff", {
  id: Id,
  ending: optional(
    Struct({ status: Schema.Literal("succeeded", "failed", "cancelled", "killed"), reason: Schema.String }),
  ),
  failure: optional(Schema.String),
  /** The context has stopped, but an error may be on its way out of the program. */
  isProvisional: optional(Schema.Boolean),
});
export type SignOff = typeof SignOff.Type;

const CommonRequest = Schema.Union(WorkerBeat, TaggedStruct("WorkerLeft", { worker: WorkerInfo }), SignOff);
export type CommonRequest = typeof CommonRequest.Type;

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

const CommonAnswer = Schema.Union(
  Orders,
  TaggedStruct("Refused", { reason: Schema.String }),
  TaggedStruct("Noted", {}),
);
export type CommonAnswer = typeof CommonAnswer.Type;

export const NOTED: CommonAnswer = { _tag: "Noted" };

export interface MasterReply<Answer> {
  readonly term: number;
  readonly answer: CommonAnswer | Answer;
}

/** Adds a manager's own requests and answers to the common ones. */
export function masterChannel<Request, Answer>(
  request: Schema.Schema<Request>,
  answer: Schema.Schema<Answer>,
): Channel<CommonRequest | Request, MasterReply<Answer>> {
  const reply = Struct({ term: Count, answer: Schema.Union(CommonAnswer, answer) });
  return { subject: "master", request: Schema.Union(CommonRequest, request), reply };
}

export const Placed = Struct({ workerId: Id, containerId: Id });

const DriverRecord = TaggedStruct("Driver", {
  order: Count,
  submission: Submission,
  placed: optional(Placed),
  killed: Schema.Boolean,
});
export type DriverRecord = typeof DriverRecord.Type;

const JobFacts = Struct({
  ...JobStatus.pick("startTime", "workers", "memoryBytes").fields,
  about: optional(About),
  /** For a driver: how its latest application has said that it ended. */
  end: optional(JobStatus.pick("state", "detail")),
});
export type JobFacts = typeof JobFacts.Type;

/** What outlives a leader. Executors are not saved: workers report them. `order` is the order of arrival. */
export const CommonRecord = Schema.Union(
  TaggedStruct("Worker", { info: WorkerInfo }),
  TaggedStruct("Ended", { order: Count, status: JobStatus }),
  DriverRecord,
  TaggedStruct("Facts", { id: Id, facts: JobFacts }),
  TaggedStruct("DeadWorker", { node: DeadNode }),
);
export type CommonRecord = typeof CommonRecord.Type;
