import {
  About,
  type Channel,
  CommonRecord,
  ContainerExit,
  ContainerSpec,
  Count,
  DriverContact,
  DriverLaunch,
  Environment,
  Id,
  Loss,
  ManagerLaunch,
  masterChannel,
  Placed,
  Positive,
  wakeChannel,
} from "@hibana/cluster";
import * as Schema from "effect/Schema";

// Requests state what their sender holds and wants in all, never a difference, and replies repeat what has not been
// acknowledged. Any message may therefore be lost or repeated.

const { Array: List, optional, Struct, TaggedStruct, Tuple } = Schema;

const Size = Struct({ cores: Count, memoryBytes: Positive });

/** Tells a driver that it runs in its application master's container. It holds both their ids. */
export const ATTEMPT_VARIABLE = "HIBANA_YARN_ATTEMPT";

/** What a client submits. With a driver's launch, the application master hosts the driver. */
export const Description = Struct({
  id: Id,
  name: Schema.String,
  about: optional(About),
  queue: Schema.String,
  user: Schema.String,
  master: Size,
  executor: Size,
  /** Without it, there is no limit. */
  maxAttempts: optional(Positive),
  launch: Schema.Union(DriverLaunch, ManagerLaunch),
});
export type Description = typeof Description.Type;

/** What an application master needs in order to start executors. */
export const ExecutorPlan = Struct({
  driver: DriverContact,
  env: Environment,
  executor: Size,
  /** The executor and its overhead. */
  container: Size,
  maxFailures: optional(Positive),
});
export type ExecutorPlan = typeof ExecutorPlan.Type;

const HostCounts = List(Tuple(Schema.String, Positive));
export type HostCounts = typeof HostCounts.Type;

/** An application master's heartbeat. The first one registers it. */
export const Allocate = TaggedStruct("Allocate", {
  applicationId: Id,
  /** The id of its own container. */
  attemptId: Id,
  /** The id of the driver's context, under which nodes keep the executors' files and logs. */
  ownerId: Id,
  /** From a master that hosts its driver. */
  about: optional(About),
  sequence: Count,
  size: Size,
  /** The further containers that it wants: on given hosts if possible, and anywhere. */
  hosts: HostCounts,
  anywhere: Count,
  held: List(Id),
  released: List(Id),
  /** The completed containers that the last reply told of. */
  heard: List(Id),
});
export type Allocate = typeof Allocate.Type;

export const Request = Schema.Union(
  /** A client's submission, which it repeats to hear how the application is doing. */
  TaggedStruct("Submit", { description: Description }),
  Allocate,
  TaggedStruct("Unregister", { applicationId: Id, attemptId: Id, failure: optional(Schema.String) }),
);
export type Request = typeof Request.Type;

export const ApplicationStanding = Struct({
  executors: Count,
  /** Whether it has all the containers that it can get for now. */
  settled: Schema.Boolean,
  /** Why it has no executor. */
  waiting: optional(Schema.String),
});
export type ApplicationStanding = typeof ApplicationStanding.Type;

const Grant = Struct({ id: Id, nodeId: Id, host: Schema.String, rack: optional(Schema.String) });
export type Grant = typeof Grant.Type;

/** `lost` means that its node has gone. */
const Completion = Struct({ containerId: Id, exit: ContainerExit, lost: Schema.Boolean });
export type Completion = typeof Completion.Type;

export const Allocation = TaggedStruct("Allocation", {
  granted: List(Grant),
  completed: List(Completion),
  /** Containers that will be killed after the grace period. */
  preempting: List(Id),
  /** The racks of the hosts that were asked for. */
  racks: List(Tuple(Schema.String, Schema.String)),
  standing: ApplicationStanding,
});
export type Allocation = typeof Allocation.Type;

const Answer = Schema.Union(Allocation, TaggedStruct("Report", { standing: ApplicationStanding }));
export type Answer = typeof Answer.Type;

export const Manager = masterChannel(Request, Answer);

/** An application master asks a node manager to run an executor in a granted container. */
export function startChannel(nodeId: string): Channel<ContainerSpec, boolean> {
  return { subject: `node.${nodeId}.start`, request: ContainerSpec, reply: Schema.Boolean };
}

/** What an application master tells its driver before each heartbeat. */
const DriverBriefing = Struct({ lost: List(Loss), preempting: List(Id), standing: optional(ApplicationStanding) });
export type DriverBriefing = typeof DriverBriefing.Type;

/** And what it hears back. */
const ExecutorDemand = Struct({
  executors: Count,
  /** Pending tasks by the host that they prefer. */
  hosts: HostCounts,
  /** Executors that are connected to the driver now, and that ever were. */
  connected: Count,
  registered: Count,
});
export type ExecutorDemand = typeof ExecutorDemand.Type;

export function driverChannel(applicationId: string): Channel<DriverBriefing, ExecutorDemand> {
  return { subject: `driver.${applicationId}`, request: DriverBriefing, reply: ExecutorDemand };
}

/** A driver asks its application master to call now, because its demand has changed. */
export function nudgeChannel(applicationId: string): Channel<null> {
  return wakeChannel(`${applicationId}-master`);
}

const ApplicationRecord = TaggedStruct("Application", {
  order: Count,
  description: Description,
  failedAttempts: Count,
  placed: optional(Placed),
  ownerId: optional(Id),
  killed: Schema.Boolean,
});
export type ApplicationRecord = typeof ApplicationRecord.Type;

export const Saved = Schema.Union(CommonRecord, ApplicationRecord);
export type Saved = typeof Saved.Type;
