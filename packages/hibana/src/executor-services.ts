import { Config } from "@hibana/core";
import type { ExecutorServices } from "@hibana/executor";
import { storageLayer } from "@hibana/storage";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";

const shuffleLayers = {
  sort: async () => (await import("@hibana/shuffle/sort")).sortShuffleLayer,
  hash: async () => (await import("@hibana/shuffle/hash")).hashShuffleLayer,
  consolidated: async () => (await import("@hibana/shuffle/consolidated")).consolidatedShuffleLayer,
};

/** What runs on each executor's main thread, in this process or another: storage, and the chosen shuffle. */
export const executorServices: ExecutorServices<never> = Layer.unwrapEffect(
  Effect.gen(function* () {
    const shuffle = yield* Effect.promise(shuffleLayers[(yield* Config).get("shuffle.manager")]);
    return Layer.provideMerge(shuffle, storageLayer);
  }),
);
