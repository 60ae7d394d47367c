import { readFileSync, rmSync } from "node:fs";
import { type ContainerOrder, type Membership, messagingLayer, runDriver, runExecutor, urlOf } from "@hibana/cluster";
import { type Conf, Config } from "@hibana/core";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { executorServices } from "../executor-services.ts";
import { exitWith } from "../exit.ts";
import { readConfigFile } from "../options.ts";
import { installation, providerOf } from "./providers.ts";

// What a worker starts for each executor or driver. Its argument is the path of its order.

function run(order: ContainerOrder): Effect.Effect<number, Error> {
  const { launch } = order.spec;
  if (launch._tag === "Executor") return Effect.as(runExecutor(order, launch.driver, executorServices), 0);
  if (launch._tag === "Driver") return runDriver(order, launch, installation.cli);
  // A manager's own program has its worker's plugins, and is a member of its cluster.
  const { cluster, conf, cwd } = order.membership as Membership;
  return readConfigFile(cwd).pipe(
    Effect.flatMap(({ plugins = {} }) => providerOf(urlOf(cluster), plugins)),
    Effect.flatMap(({ daemons }) => daemons?.container?.(order.spec, launch.program) ?? Effect.void),
    Effect.provide(Layer.provideMerge(messagingLayer(cluster), Config.layer(conf as Conf))),
    Effect.as(0),
  );
}

const order: ContainerOrder = JSON.parse(readFileSync(process.argv[2], "utf8"));
rmSync(process.argv[2]);
await exitWith(run(order));
