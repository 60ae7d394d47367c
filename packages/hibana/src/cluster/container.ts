import { readFileSync, rmSync } from "node:fs";
import { type ContainerOrder, runDriver, runExecutor } from "@hibana/cluster";
import * as Effect from "effect/Effect";
import { executorServices } from "../executor-services.ts";
import { exitWith } from "../exit.ts";

// What a worker starts for each executor or driver. Its argument is the path of its order.

function run(order: ContainerOrder): Effect.Effect<number, Error> {
  const { launch } = order.spec;
  switch (launch._tag) {
    case "Executor":
      return Effect.as(runExecutor(order, launch.driver, executorServices), 0);
    case "Driver":
      return Effect.flatMap(
        Effect.promise(() => import("./managers.ts")),
        ({ cli }) => runDriver(order, launch, cli),
      );
    case "Manager":
      return Effect.flatMap(
        Effect.promise(() => import("./managers.ts")),
        ({ runManagerProgram }) => Effect.as(runManagerProgram(order, launch.program), 0),
      );
  }
}

const order: ContainerOrder = JSON.parse(readFileSync(process.argv[2], "utf8"));
rmSync(process.argv[2]);
await exitWith(run(order));
