import {
  type Application,
  ClusterError,
  type ClusterManager,
  type Conf,
  type Config,
  didYouMean,
  type EventBus,
  type HibanaError,
  type Settings,
  type SettingTable,
  type Transport,
} from "@hibana/core";
import type { ExecutorServices } from "@hibana/executor";
import * as Effect from "effect/Effect";
import type * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import type { ClusterStatus, JobStatus, Submission } from "./master/admin.ts";
import type { ManagerPlugin } from "./plugin.ts";

/** A cluster manager comes with the transport that reaches its executors. */
export type ClusterLayer = Layer.Layer<ClusterManager | Transport, HibanaError, Config | Application | EventBus>;

/** All that Hibana knows of one kind of cluster. `master` is always the whole URL. */
export interface ClusterProvider {
  /** What its master URLs have before `://`, and what `--manager` and `localCluster.manager` name. */
  readonly scheme: string;
  /** Accepted and checked as the built-in ones are, whatever the master. */
  readonly settings?: SettingTable;
  /** Other defaults for an application on this kind of cluster, which `sc.conf` then shows. */
  defaults?(settings: Settings): Conf;
  /** Gets a driver its executors. */
  layer(master: string, installation: Installation): ClusterLayer;
  admin?(master: string): Effect.Effect<ClusterAdmin, HibanaError, Config | Scope.Scope>;
  /** What `hibana master`, `worker`, `cluster up` and `local-cluster[…]` run. */
  readonly daemons?: ManagerPlugin;
  /** What `hibana pod` runs, where another system starts the provider's processes. Gives the exit code. */
  pod?(installation: Installation): Effect.Effect<number, Error>;
}

/** What a provider needs of the Hibana that loaded it. */
export interface Installation {
  /** The module of the command line, through which daemons and submitted drivers are started. */
  readonly cli: URL;
  /** The module that runs an executor or a driver. Its argument is the path of a `ContainerOrder`, which it removes. */
  readonly container: URL;
  readonly executorServices: ExecutorServices;
}

/** What `hibana status`, `kill`, `logs` and `run --deploy-mode cluster` ask of a cluster. */
export interface ClusterAdmin {
  readonly status: Effect.Effect<ClusterStatus, HibanaError, Config>;
  /** Gives what to tell the user. */
  kill(job: JobStatus): Effect.Effect<string, HibanaError, Config>;
  /** Logs may outlive a job's place in the status, so the id has not been looked up. */
  printLogs(id: string): Effect.Effect<void, HibanaError, Config>;
  submit?(submission: Submission, archive: Uint8Array): Effect.Effect<void, HibanaError, Config>;
}

export function findJob({ jobs }: ClusterStatus, id: string): Effect.Effect<JobStatus, ClusterError> {
  const ids = jobs.map((job) => job.id);
  // Under some managers, an application that runs in a submitted driver has no row of its own.
  const job = jobs[ids.indexOf(id)] ?? jobs.find(({ about }) => about?.applicationId === id);
  if (job) return Effect.succeed(job);
  return new ClusterError({ message: `The master knows of no ${id}.${didYouMean(id, ids)}` });
}
