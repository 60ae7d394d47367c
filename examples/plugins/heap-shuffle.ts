// A shuffle manager. Map output stays on its executor's heap, outside the memory budget, so it suits small jobs only.
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { DRIVER, ExecutorEnv, GetShuffleBlocks, ShuffleManager, Transport } from "hibana/core";
import { Commit, Fetch, Locate } from "./heap-shuffle-thread.ts";

export const heapShuffleLayer: Layer.Layer<ShuffleManager, never, ExecutorEnv | Transport> = Layer.scoped(
  ShuffleManager,
  Effect.gen(function* () {
    const env = yield* ExecutorEnv;
    const transport = yield* Transport;
    /** Frames by shuffle, map task and reducer. */
    const outputs = new Map<number, Map<number, Uint8Array[][]>>();

    yield* env.serveThreads(Commit, ({ shuffleId, byReducer }, { launch }) =>
      Effect.sync(
        () => void outputs.set(shuffleId, (outputs.get(shuffleId) ?? new Map()).set(launch.taskId, byReducer)),
      ),
    );
    yield* env.serveThreads(Locate, (request) => transport.call(DRIVER, GetShuffleBlocks, request));
    yield* env.serveThreads(Fetch, (block) =>
      Effect.orElseSucceed(transport.call(block.executorId, Fetch, block), () => "unreachable" as const),
    );
    yield* transport.serve(env.info.id, Fetch, ({ shuffleId, mapId, reducer }) => {
      const frames = outputs.get(shuffleId)?.get(mapId)?.[reducer];
      return Effect.succeed(frames?.length ? frames : "missing");
    });

    return {
      threadPart: { module: import.meta.resolve("./heap-shuffle-thread.ts"), export: "heapShuffleClient" },
      removeShuffle: (shuffleId) => Effect.sync(() => void outputs.delete(shuffleId)),
    };
  }),
);
