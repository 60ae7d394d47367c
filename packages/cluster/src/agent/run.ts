import type { ClusterError, Config, ConfigError, FileError } from "@hibana/core";
import * as Effect from "effect/Effect";
import type { Messaging } from "../nats/messaging.ts";
import type { ManagerPlugin } from "../plugin.ts";
import { type AgentOptions, makeNodeAgent } from "./agent.ts";

/** A worker daemon. When `stopRequested` succeeds, it drains and then ends. Interrupting it ends its containers at once. */
export function runWorker(
  plugin: ManagerPlugin,
  options: AgentOptions,
  stopRequested: Effect.Effect<unknown>,
): Effect.Effect<void, ClusterError | ConfigError | FileError, Messaging | Config> {
  return Effect.gen(function* () {
    const agent = yield* makeNodeAgent(options);
    const { id, cores, memoryBytes } = options.node;
    yield* Effect.logInfo(`Worker ${id} offers ${cores} cores and ${Math.floor(memoryBytes / 2 ** 20)} MiB.`);
    const drained = stopRequested.pipe(
      Effect.zipRight(Effect.logInfo(`Worker ${id} is draining.`)),
      Effect.zipRight(agent.drain),
    );
    yield* Effect.raceFirst(Effect.scoped(plugin.worker(agent)), drained);
  }).pipe(Effect.scoped);
}
