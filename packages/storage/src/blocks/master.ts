import { BlockManagerMaster, DRIVER, EventBus, Transport } from "@hibana/core";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Runtime from "effect/Runtime";
import { BlockDirectory } from "./directory.ts";
import {
  type BlockQuery,
  type BlockUpdate,
  ChoosePeers,
  CopyRejected,
  DropRdd,
  LocateBlock,
  UpdateBlock,
} from "./protocol.ts";
import { ReplicaRepair } from "./replicas.ts";

export const blockManagerMasterLayer: Layer.Layer<BlockManagerMaster, never, Transport | EventBus> = Layer.scoped(
  BlockManagerMaster,
  Effect.gen(function* () {
    const transport = yield* Transport;
    const directory = new BlockDirectory();
    const bus = yield* EventBus;
    const clock = yield* Effect.clock;
    const fork = Runtime.runFork(yield* Effect.interruptible(Effect.runtime<never>()));
    const repair = new ReplicaRepair(directory, transport);
    const scope = yield* Effect.scope;
    const inBackground = (work: Effect.Effect<void>): void => void fork(work, { scope });
    const announce = ({ block, executorId, tier, bytes }: BlockUpdate): void =>
      bus.publish({ _tag: "BlockUpdated", time: clock.unsafeCurrentTimeMillis(), ...block, executorId, tier, bytes });
    const announceLoss = (copy: BlockQuery): void => announce({ ...copy, tier: null, bytes: 0 });
    yield* transport.serve(DRIVER, UpdateBlock, (update) =>
      Effect.sync(() => {
        if (directory.update(update)) announce(update);
      }),
    );
    yield* transport.serve(DRIVER, LocateBlock, ({ block, executorId }) =>
      Effect.sync(() => directory.nearestFirst(block, executorId)),
    );
    yield* transport.serve(DRIVER, ChoosePeers, ({ block, executorId }) =>
      Effect.sync(() => directory.peersFor(block, executorId)),
    );
    yield* transport.serve(DRIVER, CopyRejected, (block) => Effect.sync(() => inBackground(repair.one(block))));
    const drop = (id: string, rddId: number): Effect.Effect<void> =>
      Effect.ignore(Effect.map(transport.call(id, DropRdd, rddId), () => directory.confirmDropped(id, rddId)));
    return {
      locations: (rddId, partition) => directory.locations({ rddId, partition }),
      addExecutor: ({ id, host }) => {
        directory.addExecutor(id, host);
        for (const rddId of directory.leftoversNear(id)) fork(drop(id, rddId));
        inBackground(repair.all());
      },
      removeExecutor: (executorId) => {
        for (const block of directory.removeExecutor(executorId)) announceLoss({ block, executorId });
        inBackground(repair.all());
      },
      holdsBlocks: (id) => directory.holdsBlocks(id),
      removeRdd: (rddId) =>
        Effect.suspend(() => {
          directory.removeRdd(rddId).forEach(announceLoss);
          const drops = directory.executorIds().map((id) => drop(id, rddId));
          return Effect.zipRight(repair.settled(rddId), Effect.all(drops, { concurrency: "unbounded", discard: true }));
        }),
    };
  }),
);
