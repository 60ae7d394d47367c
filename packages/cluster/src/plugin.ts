import type { ClusterError, Conf, Config, ConfigError, Settings } from "@hibana/core";
import type * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { NodeAgent } from "./agent/agent.ts";
import type { ContainerSpec } from "./agent/container.ts";
import type { Allocator } from "./driver/link.ts";
import type { DriverServices } from "./driver/session.ts";
import type { Messaging } from "./nats/messaging.ts";

type Failure = ClusterError | ConfigError;

/** An allocation protocol: the three parties that differ from one cluster manager to the next. */
export interface ManagerPlugin {
  /** What `hibana master` runs, usually `runMaster` with the manager's state machine. */
  readonly master: Effect.Effect<never, Failure, Messaging | Config>;
  /**
   * What `hibana worker` runs: it reports to the master and carries out its orders. It is interrupted once the agent
   * has drained, and may then sign off.
   */
  worker(agent: NodeAgent): Effect.Effect<never, Failure, Messaging | Config | Scope.Scope>;
  /** What a driver runs: it gets executors started with the link's contact, until its scope closes. */
  readonly application: Effect.Effect<Allocator, Failure, DriverServices>;
  /** What runs in a container that was launched with a program of the manager's own. */
  container?(spec: ContainerSpec, program: unknown): Effect.Effect<unknown, Failure, Messaging | Config>;
  /** What `local-cluster[…]` needs for each worker to run an executor of that size: more memory, or other defaults. */
  fitLocalCluster?(
    size: { readonly workers: number; readonly cores: number; readonly memoryBytes: number },
    config: Settings,
  ): { readonly memoryBytes: number; readonly conf: Conf };
}
