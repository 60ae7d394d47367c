// An engine assembled by hand, with no files, history, progress bars or cluster: bun examples/plugins/own-engine.ts
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { applicationLayer, contextFromLayer } from "hibana";
import { Config, EventBus, SchedulingPolicy, SharedObjects, stagePlannerLayer } from "hibana/core";
import { inProcessTransportLayer, localClusterManagerLayer } from "hibana/executor";
import { schedulerLayer } from "hibana/scheduler";
import { blockManagerMasterLayer, storageLayer } from "hibana/storage";
import { heapShuffleLayer } from "./heap-shuffle.ts";
import { roundRobin } from "./round-robin.ts";

// Each layer is given those below it.
const engine = schedulerLayer.pipe(
  Layer.provideMerge(Layer.mergeAll(stagePlannerLayer, Layer.succeed(SchedulingPolicy, roundRobin))),
  Layer.provideMerge(Layer.mergeAll(SharedObjects.layer, blockManagerMasterLayer)),
  Layer.provideMerge(localClusterManagerLayer({ cores: 2, services: Layer.merge(storageLayer, heapShuffleLayer) })),
  Layer.provideMerge(Layer.mergeAll(applicationLayer, EventBus.layer, inProcessTransportLayer)),
  Layer.provideMerge(Config.layer({ "executor.memory": "256m" })),
);

const program = Effect.gen(function* () {
  const sc = yield* contextFromLayer(engine);
  const lengths = sc.parallelize(["one", "two", "three"]).keyBy((word) => word.length);
  console.log(JSON.stringify(yield* lengths.groupByKey().sortByKey().collect()));
  console.log((yield* Effect.flip(sc.textFile("words.txt").count())).message);
});

await Effect.runPromise(Effect.scoped(program));
