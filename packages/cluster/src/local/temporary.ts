import { randomUUID } from "node:crypto";
import { type ClusterError, Config, type ConfigError, type FileError } from "@hibana/core";
import { scratchFolder } from "@hibana/executor";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { type Messaging, messagingLayer } from "../nats/messaging.ts";
import type { ManagedProcess } from "../processes.ts";
import { type DaemonOptions, memberConfig, startDaemons, stopDaemons } from "./daemons.ts";

export type LocalClusterOptions = Pick<DaemonOptions, "manager" | "workers" | "cores" | "memoryBytes" | "cli">;

/** Starts a whole cluster on loopback, and joins it. It ends with the layer, or with this process. */
export function localClusterLayer(
  options: LocalClusterOptions,
): Layer.Layer<Messaging, ClusterError | ConfigError | FileError, Config> {
  const start = Effect.gen(function* () {
    const config = yield* Config;
    const folder = yield* scratchFolder(config.get("local.dir"));
    const setup = {
      ...options,
      folder,
      address: "127.0.0.1",
      port: 0,
      secret: randomUUID(),
      masters: 1,
      tethered: true,
    };
    const tiers: ManagedProcess[][] = [];
    yield* Effect.addFinalizer(() => stopDaemons(tiers));
    const cluster = yield* startDaemons(setup, tiers);
    return Layer.provide(messagingLayer(cluster), Config.layer(memberConfig(config, setup)));
  });
  return Layer.unwrapScoped(start);
}
