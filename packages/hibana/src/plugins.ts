import type {
  Application,
  ClusterManager,
  Config,
  EventBus,
  FileSystem,
  HibanaError,
  SchedulingPolicy,
  Transport,
} from "@hibana/core";
import type * as Layer from "effect/Layer";

export type Basics = Config | Application | EventBus;

/** A cluster manager comes with the transport that reaches its executors. */
export type ClusterLayer = Layer.Layer<ClusterManager | Transport, HibanaError, Basics>;

/** Services to use in place of the built-in ones. */
export interface Plugins {
  /** Replaces whatever `master` names. */
  readonly clusterManager?: ClusterLayer | undefined;
  readonly schedulingPolicy?: Layer.Layer<SchedulingPolicy, HibanaError, Basics> | undefined;
  readonly fileSystem?: Layer.Layer<FileSystem, HibanaError, Basics> | undefined;
}
