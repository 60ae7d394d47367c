import "../settings.ts";
import {
  Config,
  DRIVER,
  ExecutorEnv,
  FetchShuffle,
  GetShuffleBlocks,
  MemoryManager,
  ShuffleManager,
  storageFailure,
  TaskLeases,
  Transport,
  type TransportError,
} from "@hibana/core";
import { type IndexRange, isInRange } from "@hibana/task";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Schedule from "effect/Schedule";
import { MAX_CHUNK_BYTES, readChunks } from "../files.ts";
import type { Layout } from "../map-index.ts";
import { BeginFiles, CloseReader, CommitEnds, CommitMemory, NextBlocks, type ShuffleOptions } from "../protocol.ts";
import { Fetcher, STEPS_IN_FLIGHT } from "./fetcher.ts";
import { LocalOutputs } from "./outputs.ts";

export type ShuffleLayer = Layer.Layer<ShuffleManager, never, ExecutorEnv | Transport | Config | MemoryManager>;

const serveReaders = Effect.fnUntraced(function* (outputs: LocalOutputs) {
  const env = yield* ExecutorEnv;
  const transport = yield* Transport;
  const config = yield* Config;
  const settings = {
    executorId: env.info.id,
    transport,
    outputs,
    stepBytes: Math.min(MAX_CHUNK_BYTES, Math.floor(config.get("reducer.maxSizeInFlight") / STEPS_IN_FLIGHT)),
    retries: Schedule.exponential(config.get("shuffle.io.retryWait")).pipe(
      Schedule.intersect(Schedule.recurs(config.get("shuffle.io.maxRetries"))),
      Schedule.whileInput((error: TransportError) => error.unreachable),
    ),
  };
  const readers = new TaskLeases<Fetcher | undefined>();
  const openReader = Effect.fnUntraced(function* (shuffleId: number, reducer: number, maps: IndexRange | undefined) {
    const blocks = yield* transport.call(DRIVER, GetShuffleBlocks, { shuffleId, reducer });
    if (!blocks) return undefined;
    const wanted = blocks.filter(({ mapIndex }) => isInRange(mapIndex, maps));
    const fetcher = new Fetcher({ ...settings, shuffleId, reducer, scope: yield* Effect.scope }, wanted);
    yield* Effect.addFinalizer(() => Effect.sync(() => fetcher.unpin()));
    return fetcher;
  });

  yield* env.serveThreads(CloseReader, (readerId, caller) => readers.close(caller, readerId));
  yield* env.serveThreads(NextBlocks, ({ readerId, shuffleId, reducer, maps }, caller) =>
    Effect.gen(function* () {
      const fetcher = yield* readers.open(caller, readerId, openReader(shuffleId, reducer, maps));
      if (!fetcher) return { origin: { shuffleId, unreachable: false }, reason: "some map output has no location" };
      const reply = yield* fetcher.next();
      // The task may have ended while remote blocks were on their way.
      if (readers.get(caller, readerId) !== fetcher) fetcher.unpin();
      return reply;
    }),
  );
});

export function shuffleLayer(layout: Layout): ShuffleLayer {
  return Layer.scoped(
    ShuffleManager,
    Effect.gen(function* () {
      const env = yield* ExecutorEnv;
      const config = yield* Config;
      const outputs = new LocalOutputs(env.localDir, layout, yield* MemoryManager);

      yield* serveReaders(outputs);
      yield* env.serveThreads(BeginFiles, ({ shuffleId, numReducers }, caller) =>
        outputs.beginFiles(caller, shuffleId, numReducers),
      );
      yield* env.serveThreads(CommitEnds, ({ shuffleId, ends }, caller) =>
        Effect.sync(() => outputs.commitEnds(caller, shuffleId, ends)),
      );
      yield* env.serveThreads(CommitMemory, ({ shuffleId, written, indexStart }, caller) =>
        outputs.commitMemory(caller, shuffleId, written, indexStart),
      );
      yield* (yield* Transport).serve(env.info.id, FetchShuffle, (request) =>
        Effect.try({
          try: () =>
            readChunks(request, (mapId) => outputs.open({ shuffleId: request.shuffleId, mapId }, request.reducer)),
          catch: storageFailure,
        }),
      );

      const options: ShuffleOptions = {
        layout,
        compress: config.get("shuffle.compress"),
        durable: config.get("shuffle.service.enabled"),
      };
      return {
        threadPart: { module: "@hibana/shuffle/thread", export: "shuffleClient", options },
        removeShuffle: (shuffleId) => outputs.remove(shuffleId),
      };
    }),
  );
}
