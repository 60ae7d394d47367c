import * as Schema from "effect/Schema";
import type { Network } from "../access.ts";
import { DriverContact } from "../link/registration.ts";
import type { Place } from "../link/sockets.ts";
import type { ClusterAddress } from "../nats/messaging.ts";
import { Count, Environment, Id } from "../schemas.ts";

/** The exit code of an executor that ends itself through no fault of the application. */
export const RESTART_EXIT_CODE = 75;

/** Why a container is stopped after `hibana kill`. */
export const ON_REQUEST = "it was killed on request";

export const ExecutorLaunch = Schema.TaggedStruct("Executor", { driver: DriverContact });

/** Runs a script from the archive that was stored under its driver's id. */
export const DriverLaunch = Schema.TaggedStruct("Driver", {
  /** The script's path on the machine that submitted it, which is also its path in the archive. */
  script: Schema.String,
  args: Schema.Array(Schema.String),
  /** The folder that it was submitted from. It runs there if its worker has that folder too. */
  cwd: Schema.String,
  conf: Schema.Record({ key: Schema.String, value: Schema.Unknown }),
});
export type DriverLaunch = typeof DriverLaunch.Type;

/** What only the manager understands: a program of its own or, without one, a share that is held with no process. */
export const ManagerLaunch = Schema.TaggedStruct("Manager", { program: Schema.optional(Schema.Unknown) });

const share = {
  /** Never reused. */
  id: Id,
  /** The application, or the submitted driver. */
  ownerId: Id,
  cores: Count,
  memoryBytes: Count,
};

/** A process that a node agent is to run, and the share of its node that it gets. */
export const ContainerSpec = Schema.Struct({
  ...share,
  env: Environment,
  launch: Schema.Union(ExecutorLaunch, DriverLaunch, ManagerLaunch),
});
export type ContainerSpec = typeof ContainerSpec.Type;

export const ContainerExit = Schema.Struct({
  /** `failed` blames the process; `stopped` is for an end that was forced on it, as by a kill or the loss of its node. */
  outcome: Schema.Literal("finished", "failed", "stopped"),
  /** Reads well after "was lost: ". */
  reason: Schema.String,
});
export type ContainerExit = typeof ContainerExit.Type;

export const ContainerStatus = Schema.Struct({ ...share, exit: Schema.optional(ContainerExit) });
export type ContainerStatus = typeof ContainerStatus.Type;

/** What a container's process is told, in a private file. */
export interface ContainerOrder {
  readonly spec: ContainerSpec;
  readonly host: string;
  readonly rack?: string | undefined;
  readonly network: Network;
  readonly keeper?: Place | undefined;
  readonly localDir: string;
  readonly offHeapDir: string;
  /** For a container that itself talks to the cluster, as a driver does. */
  readonly membership?: Membership | undefined;
}

export interface Membership {
  readonly cluster: ClusterAddress;
  /** This machine's own settings. */
  readonly conf: Readonly<Record<string, unknown>>;
  /** The worker's own working folder. */
  readonly cwd: string;
}
