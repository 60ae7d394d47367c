import {
  BlockManagerMaster,
  type ClusterManager,
  Config,
  ConfigError,
  DagScheduler,
  DRIVER,
  EventBus,
  GetShuffleBlocks,
  MapOutputTracker,
  SchedulingPolicy,
  type Settings,
  StagePlanner,
  TaskScheduler,
  TasksEnded,
  Transport,
} from "@hibana/core";
import { MayCache, MayCommit } from "@hibana/task";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type { Input, Surroundings } from "../machine.ts";
import { loadPoolLayout } from "../pools/layout.ts";
import { Scheduler } from "../scheduler.ts";
import { driveScheduler } from "./driver.ts";

function checkExecutorLimits(settings: Settings): Effect.Effect<void, ConfigError> {
  const min = settings.get("dynamicAllocation.minExecutors");
  const max = settings.get("dynamicAllocation.maxExecutors") ?? Infinity;
  if (min <= max) return Effect.void;
  return new ConfigError({
    message: `dynamicAllocation.minExecutors (${min}) is above dynamicAllocation.maxExecutors (${max}).`,
  });
}

const makeScheduler = Effect.gen(function* () {
  const [settings, policy, blocks, planner, bus] = yield* Effect.all([
    Config,
    SchedulingPolicy,
    BlockManagerMaster,
    StagePlanner,
    EventBus,
  ]);
  yield* checkExecutorLimits(settings);
  const surroundings: Surroundings = {
    cachedOn: (rddId, partition) => blocks.locations(rddId, partition),
    holdsBlocks: (executorId) => blocks.holdsBlocks(executorId),
    publishPlan: (rdd, sink, label) => planner.publish(rdd, sink, label),
    hasListeners: bus.hasListeners,
  };
  return new Scheduler({ settings, policy, surroundings, pools: yield* loadPoolLayout(settings) });
});

/** The scheduler of one application. */
export const schedulerLayer: Layer.Layer<
  DagScheduler | TaskScheduler | MapOutputTracker,
  ConfigError,
  Config | EventBus | Transport | ClusterManager | StagePlanner | BlockManagerMaster | SchedulingPolicy
> = Layer.scopedContext(
  Effect.gen(function* () {
    const transport = yield* Transport;
    const scheduler = yield* makeScheduler;
    const { outputs, tasks } = scheduler;
    const { dispatch, callers, whenEnded } = yield* driveScheduler(scheduler);
    const send = (input: Input): Effect.Effect<void> => Effect.sync(() => dispatch(input));
    const tracker = MapOutputTracker.of({
      epoch: Effect.sync(() => outputs.epoch),
      blocks: (shuffleId, reducer) => Effect.sync(() => outputs.blocks(shuffleId, reducer)),
    });

    yield* transport.serve(DRIVER, TasksEnded, ({ executorId, reports }) =>
      send({ _tag: "TasksEnded", executorId, reports }),
    );
    yield* transport.serve(DRIVER, GetShuffleBlocks, ({ shuffleId, reducer }) => tracker.blocks(shuffleId, reducer));
    yield* transport.serve(DRIVER, MayCommit, (request) => Effect.sync(() => tasks.mayCommit(request)));
    yield* transport.serve(DRIVER, MayCache, (request) =>
      Effect.map(send({ _tag: "PartitionComputed", request }), () => scheduler.dag.mayCache(request)),
    );

    return Context.make(MapOutputTracker, tracker).pipe(
      Context.add(DagScheduler, {
        runJob: (job) => callers.run(job),
        preferredLocations: (rdd, partition) => Effect.sync(() => scheduler.preferredLocations(rdd, partition)),
        removeShuffle: (shuffleId) => send({ _tag: "ShuffleRemoved", shuffleId }),
      }),
      Context.add(TaskScheduler, {
        executors: Effect.sync(() => Array.from(tasks.executors.byId.values(), (executor) => executor.info)),
        whenEnded,
      }),
    );
  }),
);
