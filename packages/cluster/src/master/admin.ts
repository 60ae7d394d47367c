import * as Schema from "effect/Schema";
import { DriverLaunch } from "../agent/container.ts";
import type { Channel } from "../nats/channel.ts";
import { Count, Id, Positive } from "../schemas.ts";

// What the command line asks of a master, whichever manager it is.

export const Submission = Schema.Struct({
  driverId: Id,
  name: Schema.String,
  cores: Positive,
  memoryBytes: Positive,
  /** Whether to start the driver again when it fails or its worker is lost. */
  supervise: Schema.Boolean,
  launch: DriverLaunch,
});
export type Submission = typeof Submission.Type;

export const Verdict = Schema.Struct({ accepted: Schema.Boolean, message: Schema.String });
export type Verdict = typeof Verdict.Type;

/** People are shown `finished` as "succeeded", which is the history's word. */
export const JobState = Schema.Literal("waiting", "running", "finished", "failed", "cancelled", "killed", "lost");
export type JobState = typeof JobState.Type;

export const HistoryPlace = Schema.Struct({
  dir: Schema.String,
  maxRuns: Schema.Number,
  maxAgeMs: Schema.Number,
  maxBytes: Schema.Number,
});

/** Where an application's driver is, and its pages. */
export const About = Schema.Struct({
  applicationId: Id,
  host: Schema.String,
  /** The submitted driver in whose process it runs. */
  driverId: Schema.optional(Id),
  uiUrl: Schema.optional(Schema.String),
  history: Schema.optional(HistoryPlace),
});
export type About = typeof About.Type;

export const JobStatus = Schema.Struct({
  id: Id,
  kind: Schema.Literal("application", "driver"),
  name: Schema.String,
  state: JobState,
  /** Why it waits, or why it ended. */
  detail: Schema.String,
  cores: Count,
  /** What it holds, and where. Once it has ended: the most that it held, and wherever it ran. */
  memoryBytes: Schema.optional(Count),
  workers: Schema.optional(Schema.Array(Id)),
  /** Or its role. */
  queue: Schema.optional(Schema.String),
  /** In milliseconds since 1970. */
  startTime: Schema.optional(Schema.Number),
  endTime: Schema.optional(Schema.Number),
  /** For a driver, that of its latest application. */
  about: Schema.optional(About),
});
export type JobStatus = typeof JobStatus.Type;

export const NodeStatus = Schema.Struct({
  id: Id,
  host: Schema.String,
  state: Schema.Literal("unknown", "alive", "draining"),
  cores: Count,
  coresUsed: Count,
  memoryBytes: Count,
  memoryUsedBytes: Count,
});
export type NodeStatus = typeof NodeStatus.Type;

/** A worker that has gone: `stopped` if it said so itself. */
export const DeadNode = Schema.Struct({
  ...NodeStatus.pick("id", "host", "cores", "memoryBytes").fields,
  state: Schema.Literal("dead", "stopped"),
  endTime: Schema.Number,
  detail: Schema.String,
});
export type DeadNode = typeof DeadNode.Type;

/** What only one kind of manager has, such as queues or offers, ready to show. */
export const StatusTable = Schema.Struct({
  title: Schema.String,
  columns: Schema.Array(Schema.String),
  rows: Schema.Array(Schema.Array(Schema.Union(Schema.String, Schema.Number))),
});
export type StatusTable = typeof StatusTable.Type;

export const ClusterStatus = Schema.Struct({
  masterId: Schema.String,
  state: Schema.Literal("recovering", "alive"),
  nodes: Schema.Array(NodeStatus),
  deadNodes: Schema.optional(Schema.Array(DeadNode)),
  jobs: Schema.Array(JobStatus),
  tables: Schema.optional(Schema.Array(StatusTable)),
});
export type ClusterStatus = typeof ClusterStatus.Type;

export const SubmitDriver: Channel<Submission, Verdict> = { subject: "submit", request: Submission, reply: Verdict };
export const KillJob: Channel<string, Verdict> = { subject: "kill", request: Id, reply: Verdict };
export const GetStatus: Channel<null, ClusterStatus> = {
  subject: "status",
  request: Schema.Null,
  reply: ClusterStatus,
};
