import { BlockManagerMaster, DRIVER, Transport } from "@hibana/core";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { BlockDirectory } from "./directory.ts";
import { ChoosePeers, DropRdd, LocateBlock, UpdateBlock } from "./protocol.ts";

export const blockManagerMasterLayer: Layer.Layer<BlockManagerMaster, never, Transport> = Layer.scoped(
  BlockManagerMaster,
  Effect.gen(function* () {
    const transport = yield* Transport;
    const directory = new BlockDirectory();
    yield* transport.serve(DRIVER, UpdateBlock, (update) => Effect.sync(() => void directory.update(update)));
    yield* transport.serve(DRIVER, LocateBlock, ({ block, executorId }) =>
      Effect.sync(() => directory.nearestFirst(block, executorId)),
    );
    yield* transport.serve(DRIVER, ChoosePeers, ({ block, executorId }) =>
      Effect.sync(() => directory.peersFor(block, executorId)),
    );
    return {
      locations: (rddId, partition) => directory.locations({ rddId, partition }),
      addExecutor: ({ id, host }) => directory.addExecutor(id, host),
      removeExecutor: (id) => void directory.removeExecutor(id),
      holdsBlocks: (id) => directory.holdsBlocks(id),
      removeRdd: (rddId) =>
        Effect.suspend(() => {
          directory.removeRdd(rddId);
          const drop = (id: string): Effect.Effect<void> => Effect.ignore(transport.call(id, DropRdd, rddId));
          return Effect.forEach(directory.executorIds(), drop, { concurrency: "unbounded", discard: true });
        }),
    };
  }),
);
